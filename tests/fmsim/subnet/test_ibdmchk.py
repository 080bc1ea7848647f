"""fm's unicast and multicast routes on InfiniBand, judged by ibdmchk."""
import pytest

from harness import ibdmchk
from harness.daemon import Daemon
from harness.processes import wait_until

LFT, MFT = 0x19, 0x1b
GROUPS = 3  # that each host joins, one of them only to send


def under_fm(serve, shape):
    sim = serve(shape, "--hosts")
    Daemon(sim).wait_until_master()
    hosts = sim.wait_sound()["hosts"]
    wait_until(lambda: sim.wait_sound()["memberships"] == GROUPS * hosts, "the hosts to join")
    return sim


@pytest.mark.parametrize("shape, hosts, switches", [("ft2:8", 32, 12), ("torus:5,5", 50, 25)])
def test_it_finds_no_fault_in_fm_s_routes(serve, shape, hosts, switches):
    verdict = ibdmchk.judge(under_fm(serve, shape))
    assert verdict.errors == []
    assert verdict.host_pairs == hosts * (hosts - 1)
    assert verdict.pairs == (hosts + switches) * (hosts + switches - 1)
    assert verdict.receivers == [0, hosts, hosts] and verdict.multicast_dependencies > 0


def test_it_finds_opensm_s_credit_loop_on_the_torus(serve):
    sim = serve("torus:5,5", "--clean")
    sim.start_opensm()
    wait_until(lambda: list(sim.check()["problems"]) == ["credit-loop"], "OpenSM's first sweep")
    verdict = ibdmchk.judge(sim)
    assert verdict.has_credit_loop and verdict.host_pairs == 50 * 49


@pytest.mark.parametrize("table, error", [(LFT, "Dead end"), (MFT, "Disconnected HCA")])
def test_it_finds_tables_that_could_not_be_written(serve, table, error):
    sim = under_fm(serve, "ft2:4")
    for switch in ["leaf000", "leaf001", "leaf002", "leaf003", "spine000", "spine001"]:
        sim.ctl("refuse", switch, table, 1000000)
    # Whichever spine a group's tree has at its top, it loses a leaf.
    sim.ctl("unlink", "leaf001:3")
    sim.ctl("unlink", "leaf002:4")
    wait_until(lambda: error in "".join(ibdmchk.judge(sim).errors), error)
