"""A takeover from OpenSM, beside a switch that forwards but does not answer."""
import signal

import pytest

from harness.daemon import Daemon
from harness.processes import stop, wait_until

LOOPS = {"credit-looped", "multicast-looped"}


def take_over(serve, shape, engine, mute):
    sim = serve(shape, "--hosts")
    opensm = sim.start_opensm("-R", engine)
    wait_until(lambda: sim.counts()["hosts_joined"] == sim.check("--paths", 0)["hosts"]
               and not sim.check("--paths", 0)["problems"], "OpenSM's bring-up")
    stop(opensm)
    sim.ctl("mute", mute)
    sim.ctl("forgive")
    sim.ctl("watch", "on")
    fm = Daemon(sim)
    fm.wait_for(state="master")
    return sim, fm


def judge(sim, fm, mute):
    """The judge leaves out what is silent, and fm must not hear the switch meanwhile."""
    fm.process.send_signal(signal.SIGSTOP)
    sim.ctl("unmute", mute)
    verdict = sim.check("--paths", 0)
    sim.ctl("mute", mute)
    fm.process.send_signal(signal.SIGCONT)
    assert not LOOPS & set(verdict["rules_broken"])
    return set(verdict["problems"])


def assert_delivers(sim, fm, mute):
    wait_until(lambda: not {"unreachable", "multicast", "credit-loop"} & judge(sim, fm, mute),
               "every packet to arrive")


@pytest.mark.parametrize("engine", ["minhop", "ftree", "updn"])
@pytest.mark.parametrize("mute", ["leaf03-00", "spine03-02", "core00-00"])
def test_no_route_between_hosts_moves_or_pauses(serve, engine, mute):
    sim, fm = take_over(serve, "ft3:6", engine, mute)
    assert "Base version" in sim.output("saquery", "-c", host="node00004")
    counters = fm.ask("counters")["counters"]
    assert counters["route.healthy_moved"] == counters["route.paused"] == 0
    assert_delivers(sim, fm, mute)
    fm.stop()


def test_hosts_behind_it_stay_reachable_through_a_drain_and_a_cut(serve):
    sim, fm = take_over(serve, "ft2:12", "minhop", "leaf002")
    assert fm.fmctl("drain", "leaf001:12").returncode == 0
    for port in range(9, 12):
        sim.ctl("unlink", f"leaf001:{port}")
        assert_delivers(sim, fm, "leaf002")
    fm.stop()
