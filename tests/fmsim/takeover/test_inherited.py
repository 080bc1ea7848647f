"""Taking over from an SM that has left state in the hardware, as an administrator sees it."""
import pytest

from harness.daemon import Daemon
from harness.processes import stop, wait_until

ON = "adaptive routing is on in"

STILL_ON = ("adaptive-routing-on", "is still on")
# What `fmsim ctl` is told after `adaptive-routing on`, and the fault that a takeover ends with:
# its code, and a detail of its text.
FIRMWARES = {
    "usual": ([], None),
    "static routes in the LFT": ([("ar-hides-lft", "off")], None),
    "stays on": ([("lft-set-ends-ar", "off")], STILL_ON),
    "drops writes": ([("lft-set-ends-ar", "off"), ("ar-drops-lft-sets", "on")], STILL_ON),
    "private LFTs": ([("adaptive-routing", "private-lfts")],
                     ("adaptive-routing-on", "(private LFTs) is still on")),
    "no ARInfo": ([("ar-info-readable", "off")], ("adaptive-routing-unread", "ARInfo")),
    "no GeneralInfo": ([("general-info", "off")], None),
}


def under_opensm(serve, fabric="ft2:4"):
    sim = serve(fabric)
    opensm = sim.start_opensm("-R", "updn,minhop", "-p", 14)
    wait_until(lambda: "unreachable" not in sim.check()["problems"], "OpenSM's routes")
    wait_until(lambda: "inactive-port" not in sim.check()["problems"], "Active links")
    return sim, opensm


def observe(sim):
    observer = Daemon(sim, "--observe")
    observer.wait_for(state="not-active", health="healthy")
    return observer


@pytest.mark.parametrize("firmware", FIRMWARES)
def test_a_plan_names_adaptive_routing_and_a_takeover_is_sound_or_says_why(serve, firmware):
    commands, fault = FIRMWARES[firmware]
    sim, opensm = under_opensm(serve)
    sim.ctl("adaptive-routing", "on")
    for command in commands:
        sim.ctl(*command)

    observer = observe(sim)
    first, second = observer.fmctl("plan").stdout.splitlines()[:2]
    assert "adaptive routing" in first and "ar_mode 0" in second
    observer.stop()

    stop(opensm)
    daemon = Daemon(sim)
    status = daemon.wait_for(state="master", health="degraded" if fault else "healthy")
    if fault:
        problem = status["problems"][0]
        assert problem["code"] == fault[0] and fault[1] in problem["text"]
        assert daemon.fmctl("drain", "leaf001:3").returncode == 1
    else:
        sim.wait_sound()
    daemon.stop()


def assert_routes_unknown(daemon):
    explained = daemon.fmctl("explain", "node00002", "node00000")
    assert explained.returncode == 1 and "may or may not reach" in explained.stdout
    assert explained.stdout.count("\nfault") == explained.stdout.count("may route adaptively") == 2
    assert "not known: " in daemon.fmctl("path", "node00002", "node00000").stdout


def test_a_standby_finds_virtual_ports_that_came_after_it(serve):
    sim, opensm = under_opensm(serve)
    daemon = Daemon(sim, host="node00006")
    daemon.wait_for(state="standby")
    sim.ctl("virtual-ports", "node00004:1", 4)
    stop(opensm)
    status = daemon.wait_for(state="master", health="degraded")
    assert status["problems"][0]["code"] == "virtual-ports-live"
    daemon.stop()


def test_status_and_health_say_it_first_and_an_order_ends_it(serve):
    sim, opensm = under_opensm(serve)
    sim.ctl("lft-set-ends-ar", "off")
    sim.ctl("adaptive-routing", "on")
    sim.ctl("virtual-ports", "node00004:1", 4)
    observer = observe(sim)

    lines = observer.fmctl("status").stdout.splitlines()
    assert f"{ON} 6 switches" in lines[1] and "routing_engine updn" in lines[2]
    assert "virtual ports are live" in lines[3] and "node00004" in lines[3]
    health = observer.ask("health")
    assert not health["healthy"]
    assert [(finding["severity"], finding["kind"]) for finding in health["findings"][:2]] == [
        ("warning", "inherited")] * 2
    assert observer.fmctl("adaptive-routing", "off").returncode != 0
    assert "all routes of the 6 switches" in observer.fmctl("plan").stdout
    assert_routes_unknown(observer)
    observer.stop()

    stop(opensm)
    sim.ctl("virtual-ports", "node00004:1", 0)
    daemon = Daemon(sim)
    daemon.wait_for(state="master", health="degraded")
    assert "adaptive-routing" in sim.check()["problems"]
    assert_routes_unknown(daemon)
    standby = Daemon(sim, host="node00006")
    assert "on the master" in standby.wait_for(state="standby")["problems"][0]["advice"]
    standby.stop()
    assert daemon.fmctl("adaptive-routing", "off").stdout == "adaptive routing is off\n"
    daemon.wait_until_master()
    sim.wait_sound()
    daemon.stop()


def test_a_real_cluster_with_aggregation_nodes_is_taken_over(serve):
    sim, opensm = under_opensm(serve, "real:topograph-ndr")
    sim.ctl("adaptive-routing", "on")
    stop(opensm)
    sim.ctl("forgive")
    sim.ctl("service-time", "1ms")
    daemon = Daemon(sim).wait_until_master()
    sim.wait_sound()
    daemon.stop()


def test_fm_leaves_a_fabric_with_planes_to_the_other_sm(serve):
    sim, opensm = under_opensm(serve)
    sim.ctl("planes", "spine000", 4)
    daemon = Daemon(sim, host="node00005")
    daemon.wait_for(state="standby", health="degraded")
    stop(opensm)
    sets = sim.counts()["sets"]

    def has_swept_alone():
        status = daemon.ask("status")
        return not status["other_master"] and status["last_sweep"]["reason"].startswith("retry")

    wait_until(has_swept_alone, "a second look at the fabric with no master")
    result = daemon.fmctl("status")
    assert result.returncode == 2 and "multi-plane" in result.stdout.splitlines()[1]
    assert sim.counts()["sets"] == sets
    daemon.stop()
