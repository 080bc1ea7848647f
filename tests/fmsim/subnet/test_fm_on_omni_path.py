"""fm on Omni-Path, judged by the vendor's unmodified tools and beside the vendor's manager."""
import re
import sys

import pytest

from harness.daemon import FMCTL, Daemon
from harness.fmsim import PROBES
from harness.marks import needs_tools
from harness.omni_path import PACKAGES, Judges, OpaFm
from harness.processes import wait_until

LFT, MFT = 0x19, 0x1b
LIMITED_MANAGEMENT_INDEX = 1

POLICY = ("<Partitions>"
          "<Partition><Name>default</Name><PKey>0x7fff</PKey><Full>all</Full></Partition>"
          "<Partition><Name>io</Name><PKey>7</PKey><Full>hosts</Full></Partition></Partitions>"
          "<QoS><Class><Name>io</Name><SL>3</SL><Partition>io</Partition></Class></QoS>")

# opa-fm gives this fabric SL 3 and the next free SC, which is not 3.
STORAGE_ON_SL_3 = {"VirtualFabrics+": "<VirtualFabric><Name>io</Name><Enable>1</Enable>"
                   "<PKey>7</PKey><QOS>1</QOS><Bandwidth>25%</Bandwidth><BaseSL>3</BaseSL>"
                   "<Member>All</Member><Application>Storage</Application></VirtualFabric>"}


def vls_of_host(judges):
    """The VLs that have an MTU, and those that have credits."""
    port = judges.run("opasmaquery", "-g", "-o", "portinfo")
    mtus = re.findall(r"MTUActive\[(\d+)\]\S*VL(\d)_to_MTU\S* : (\w+)", port)
    buffers = judges.run("opasmaquery", "-g", "-o", "bfrctrl")
    credits = re.findall(r"VL\[(\d+)\]\.Tx(?:Dedicated|Shared)Limit\S* : (\w+)", buffers)
    assert len(mtus) == 32 and len(credits) == 64
    return ({2 * int(pair) + int(half) for pair, half, mtu in mtus if int(mtu, 0)},
            {int(vl) for vl, limit in credits if int(limit, 0)})


def test_fm_brings_up_a_fat_tree_of_48_port_switches(serve):
    sim = serve("ft2:48", "--omni-path", "--managing-hosts", 20)
    daemon = Daemon(sim).wait_until_master()
    verdict = sim.wait_sound("--switch-lids", "--paths", 200)
    assert (verdict["hosts"], verdict["left_out"]) == (1152, 0) and verdict["paths_checked"] > 0
    assert daemon.ask("status")["port"]["family"] == "Omni-Path"
    if PACKAGES.exists():
        assert len(Judges(sim).links()) == 2 * 1152
        assert vls_of_host(Judges(sim, "node01151")) == ({0, 15}, {0, 15})
    daemon.stop()


@needs_tools
def test_a_takeover_from_opa_fm_restarts_no_link_and_stops_no_host(serve):
    sim = serve("ft2:48", "--omni-path", "--drain-drops-link", "on")
    vendor = OpaFm(sim)
    vendor.wait_for_sweep()
    sim.wait_sound()
    daemon = Daemon(sim, host="node00006")
    daemon.wait_for(state="standby")
    assert vendor.complaints() == []
    before = sim.counts()

    vendor.stop()
    daemon.wait_until_master()
    daemon.wait_for(health="healthy")
    assert sim.wait_sound("--switch-lids", "--paths", 200)["hosts"] == 1152
    for count in "lid_changes", "link_resets", "host_drains":
        assert sim.counts()[count] == before[count], count
    assert vls_of_host(Judges(sim, "node01151")) == ({0, 15}, {0, 15})
    daemon.stop()


@needs_tools
def test_a_class_keeps_the_vl_that_opa_fm_gave_it(serve):
    sim = serve("ft2:4", "--omni-path", "--hosts")
    vendor = OpaFm(sim, settings=STORAGE_ON_SL_3)
    vendor.wait_for_sweep()
    sim.wait_sound()
    judges = Judges(sim, "node00003")
    assert vls_of_host(judges) == ({0, 1, 15}, {0, 1, 15})
    sl_to_sc = judges.run("opasmaquery", "-o", "slsc")
    daemon = Daemon(sim, host="node00006", settings=POLICY)
    daemon.wait_for(state="standby")

    vendor.stop()
    daemon.wait_until_master()
    daemon.wait_for(health="healthy")
    sim.wait_sound()
    judges.assert_routes()
    assert sim.counts()["link_resets"] == 0
    sim.ctl("reboot", "node00003")
    sim.wait_sound()
    assert vls_of_host(judges) == ({0, 1, 15}, {0, 1, 15})
    assert judges.run("opasmaquery", "-o", "slsc") == sl_to_sc
    assert [vl for each in daemon.ask("qos")["classes"] for vl in each["vls"]] == [0, 1]
    daemon.stop()


def test_fm_brings_it_up_over_a_lossy_wire(serve):
    sim = serve("ft2:8", "--omni-path", "--loss", 10)
    daemon = Daemon(sim)
    assert sim.wait_sound(timeout=180)["hosts"] == 32
    daemon.stop()


@needs_tools
def test_the_tools_find_no_fault_after_cuts_a_reload_and_a_failover(serve):
    sim = serve("ft2:8", "--omni-path", "--hosts", "--watch", "on")
    judges = Judges(sim, "node00001")

    def assert_judged_sound(queries=False):
        assert sim.wait_sound()["memberships"] == 32 * 3
        judges.assert_routes()
        if queries:
            judges.assert_queries()

    master = Daemon(sim, "--priority", 5).wait_until_master()
    standby = Daemon(sim, host="node00020", settings=POLICY)
    links = standby.wait_for(state="standby")["links"]
    assert_judged_sound(queries=True)

    for action, port, missing in [("unlink", "leaf001:6", 1), ("unlink", "leaf002:5", 2),
                                  ("relink", "leaf001:6", 1)]:
        sim.ctl(action, port)
        master.wait_for(active_links=links - missing, health="healthy")
    assert_judged_sound()

    master.config.write_text(f"<Config>{POLICY}</Config>")
    assert master.ask("reload")["applied"]
    assert_judged_sound()
    assert "0x8007" in judges.run("opasmaquery", "-o", "pkey")

    master.process.kill()
    standby.wait_until_master()
    assert_judged_sound(queries=True)
    assert (sim.counts()["lid_changes"], sim.counts()["link_resets"]) == (0, 0)
    standby.stop()


@needs_tools
def test_the_tools_list_a_service_and_a_subscription(serve):
    sim = serve("ft2:4", "--omni-path")
    daemon = Daemon(sim).wait_until_master()
    judges = Judges(sim)
    sim.output(FMCTL, "--run-dir", sim.scratch, "service", "register", "ledger", host="node00003")
    sim.output(sys.executable, PROBES / "subscriber.py", daemon.lid("node00000"),
               65, LIMITED_MANAGEMENT_INDEX, host="node00005")
    assert "Name: ledger" in judges.run("opasaquery", "-o", "service")
    assert re.search(f"SubLID: {daemon.lid('node00005'):#010x} .* Trap: +65 ",
                     judges.run("opasaquery", "-o", "inform"), re.S)


@needs_tools
def test_the_tools_do_find_tables_that_could_not_be_written(serve):
    sim = serve("ft2:4", "--omni-path", "--hosts")
    Daemon(sim).wait_until_master()
    sim.wait_sound()
    judges = Judges(sim)
    judges.assert_tables()

    sim.ctl("refuse", "leaf002", MFT, 1000000)
    sim.ctl("unlink", "leaf002:1")
    wait_until(judges.bad_multicast_paths, "a bad multicast path")

    sim.ctl("refuse", "leaf001", LFT, 1000000)
    sim.ctl("unlink", "leaf001:3")
    wait_until(judges.incomplete_routes, "an incomplete route")


@needs_tools
@pytest.mark.parametrize("lanes", [1, 3])
def test_the_tools_find_no_credit_loop_on_a_torus(serve, lanes):
    sim = serve("torus:5,5", "--omni-path", "--hosts")
    Daemon(sim, "--lanes", lanes).wait_until_master()
    sim.wait_sound()
    judges = Judges(sim)
    for source in [], ["-m"]:
        assert judges.incomplete_routes(*source) == 0
        assert not judges.has_credit_loop(*source, by_lane=True)
        assert judges.has_credit_loop(*source) == (lanes > 1), "the lanes were not needed"


@needs_tools
def test_fm_stands_by_under_opa_fm_takes_over_and_is_stood_by(serve):
    sim = serve("ft2:4", "--omni-path", "--hosts")
    vendor = OpaFm(sim)
    vendor.wait_for_sweep()
    sim.wait_sound()
    daemon = Daemon(sim, "--priority", 9, host="node00006", settings=POLICY)
    daemon.wait_for(state="standby")
    sim.wait_sound()
    assert sim.counts()["reregistrations"] == 0
    wait_until(lambda: daemon.ask("counters")["counters"]["shadow.tables"] >= 1, "its groups")

    vendor.stop()
    daemon.wait_until_master()
    assert sim.wait_sound()["memberships"] == 8 * 3
    Judges(sim).assert_routes()
    assert (sim.counts()["lid_changes"], sim.counts()["link_resets"]) == (0, 0)

    vendor = OpaFm(sim)
    wait_until(lambda: re.search("DISCOVERING to (STANDBY|MASTER)", vendor.log()), "a decision")
    assert "DISCOVERING to STANDBY" in vendor.log()
    assert daemon.ask("status")["state"] == "master"
    daemon.stop()
