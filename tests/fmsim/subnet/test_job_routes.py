"""The routes for jobs, as the switches hold them; and the judge that reads them."""
import pytest

from harness.daemon import Daemon
from harness.jobs import Routes, Schedule, mean_of, play
from harness.rivals import routes as routes_by_diagnostics


@pytest.mark.parametrize("shape, in_name_order, least", [
    ("rails:64,2,8+aggregation", True, 0.9), ("rails:64,2,8+aggregation", False, 0),
    ("ft3:8", True, 0), ("ft3:8", False, 0)])
def test_jobs_gain_and_leave_each_other_alone(serve, shape, in_name_order, least):
    sim = serve(shape)
    fm = Daemon(sim).wait_until_master()
    before = Routes(sim)
    outcome = play(Schedule((4, 20), in_name_order, turnovers=1), sim, fm, before)
    ours = mean_of(routes.rings(jobs) for jobs, routes in outcome.moments)
    without = mean_of(before.rings(jobs) for jobs, _ in outcome.moments)
    assert ours.slowest >= max(1.25 * without.slowest, least)
    assert (outcome.others_moved, outcome.is_restored) == (0, True)
    sim.wait_sound()


def test_the_judge_sees_collisions_and_moves(serve):
    sim = serve("ft2:4")
    fm = Daemon(sim).wait_until_master()
    whole = Routes(sim)
    jobs = [["node00000", "node00002"], ["node00001", "node00003"]]
    assert routes_by_diagnostics(sim, "node00000") == {
        (f"0x{guid}", f"0x{lid:04x}", f"{port:03}")
        for guid, lft in zip(whole.cabling.index, whole.lfts)
        for lid, port in enumerate(lft) if port != 255}
    assert whole.rings(jobs) == whole.all_to_all(jobs) == (1, 1)

    assert fm.fmctl("drain", "spine000").returncode == 0
    halved = Routes(sim)
    assert halved.rings(jobs) == halved.all_to_all(jobs) == (0.5, 0.5)
    assert halved.all_to_all_alone(jobs) == (1, 1)
    assert halved.moved_since(whole, jobs) == 2
    assert halved.moved_since(whole, [["node00000", "node00001"]]) == 0
