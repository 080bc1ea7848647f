"""fm itself on fmsim, through the real libibumad and by the real clock."""
import pytest

from harness.daemon import Daemon
from harness.fmsim import REAL_CLUSTERS
from harness.processes import wait_until

CONDITIONS = {
    "clean-wire": [],
    "loss": ["--loss", 10],
    "delay": ["--delay", "1ms", "--deviation", "0.5ms"],
}


@pytest.mark.parametrize("conditions", CONDITIONS)
@pytest.mark.parametrize("fabric", ["ft2:36", *REAL_CLUSTERS])
def test_fm_brings_it_up_with_no_rule_broken(serve, fabric, conditions):
    sim = serve(fabric, *CONDITIONS[conditions])
    daemon = Daemon(sim)
    verdict = sim.wait_sound("--paths", 200, timeout=180)
    assert verdict["left_out"] == 0 and verdict["paths_checked"] > 0
    daemon.stop()


def test_fm_copes_with_a_node_that_takes_500_ms(serve):
    sim = serve("ft2:4")
    sim.ctl("slow", "node00003", "500ms")
    Daemon(sim)
    assert sim.wait_sound(timeout=180)["hosts"] == 8


@pytest.mark.parametrize("fault", [["unlink", "leaf001:5"], ["reboot", "spine001"],
                                   ["reboot", "leaf000"], ["flap", "leaf002:6", 3, "30ms"]])
def test_fm_heals(serve, fault):
    sim = serve("ft2:8")
    Daemon(sim)
    sim.wait_sound()
    sim.ctl(*fault)
    assert sim.wait_sound()["hosts"] == 32


def test_fm_breaks_no_working_route_as_links_go_and_return(serve):
    sim = serve("ft3:8", "--watch", "on")
    daemon = Daemon(sim)
    links = daemon.wait_for(health="healthy")["links"]
    for action, port, missing in [("unlink", "leaf00-00:5", 1), ("unlink", "spine01-01:5", 2),
                                  ("relink", "leaf00-00:5", 1), ("relink", "spine01-01:5", 0)]:
        sim.ctl(action, port)
        daemon.wait_for(active_links=links - missing, health="healthy")
        sim.wait_sound()


def test_fm_keeps_lanes_partitions_and_groups_through_a_cut_and_a_restart(serve):
    settings = ("<Partitions><Partition><Name>storage</Name><PKey>7</PKey><Full>hosts</Full>"
                "<Enforce>yes</Enforce></Partition></Partitions><QoS><Class><Name>storage</Name>"
                "<SL>3</SL><Partition>storage</Partition></Class></QoS>")
    sim = serve("torus:4,4", "--hosts", "--watch", "on")
    daemon = Daemon(sim, "--lanes", 4, settings=settings)
    links = daemon.wait_for(health="healthy")["links"]
    sim.ctl("unlink", "sw01-01:4")
    daemon.wait_for(active_links=links - 1, health="healthy")
    assert sim.wait_sound()["memberships"] >= 32
    daemon.stop()

    daemon = Daemon(sim, "--lanes", 4, settings=settings)
    assert daemon.wait_for(health="healthy")["last_sweep"]["lft_blocks_written"] == 0
    wait_until(lambda: sim.wait_sound()["memberships"] >= 32, "the hosts to join again")


def test_fm_reacts_to_a_port_event(serve):
    """Its own port is told of another SM, which no trap reports."""
    sim = serve("ft2:4", "--clean")
    daemon = Daemon(sim)
    sim.wait_sound()
    before = daemon.ask("counters")["counters"]["port.events"]
    sim.output("ibportstate", "-D", 0, 1, "smlid", 77)
    wait_until(lambda: daemon.ask("counters")["counters"]["port.events"] > before, "the event")
    sim.wait_sound()


@pytest.mark.parametrize("settings", [
    ["--busy", 10], ["--vanish", 1], ["--reorder", 20], ["--vl15-depth", 1],
    ["--reset-loses-reply", "on", "--traps-repeat", "off", "--armed-turns-active", "off"]])
def test_fm_copes_with_awkward_hardware(serve, settings):
    sim = serve("ft2:4", *settings)
    Daemon(sim)
    assert sim.wait_sound("--switch-lids")["hosts"] == 8


def test_fm_runs_on_a_switch(serve):
    sim = serve("ft2:4")
    Daemon(sim, host="spine000")
    assert sim.wait_sound()["hosts"] == 8


def test_fm_outlives_its_device(serve):
    sim = serve("ft2:4")
    sim.ctl("add-roce", "node00000")
    daemon = Daemon(sim)
    sim.wait_sound()
    sim.ctl("remove-device", "node00000")
    wait_until(lambda: daemon.ask("status").get("state") != "master", "fm to notice")
    sim.ctl("restore-device", "node00000")
    wait_until(lambda: sim.check()["managers"] == 1, "fm to open the port again")
    sim.wait_sound()


def test_hosts_can_begin_one_after_the_other(serve):
    sim = serve("ft2:4")
    Daemon(sim).wait_until_master()
    sim.ctl("hosts", "800s")
    assert wait_until(lambda: sim.counts()["hosts_joined"], "the first host") == 1
    assert sim.counts()["hosts_joined"] == 1


def test_hosts_that_have_to_wait_for_their_turn_all_get_it(serve):
    sim = serve("ft2:24")
    Daemon(sim).wait_until_master()
    sim.ctl("hosts", "1us")
    wait_until(lambda: sim.counts()["hosts_joined"] == 288, "all hosts")
