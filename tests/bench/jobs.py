"""What routing for jobs gains, beside fm without jobs and OpenSM, and what `job add` costs.

The shares are judged from the tables of fmsim's switches. Exits 1 if a target is missed.
"""
import argparse
import contextlib
import random
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Iterator

from harness.daemon import Daemon
from harness.fmsim import Simulator
from harness.jobs import Cabling, Job, Routes, Schedule, mean_of, play

# With the turnovers of the whole cluster.
FABRICS = {"rails:256": 8, "ft3:16": 3}
SIZES = (8, 64)
ENGINES: dict[str, list[str]] = {"ftree": ["-R", "ftree,no_fallback"], "minhop": []}
ALL_TO_ALL_MOMENTS = 4
RING_IN_NAME_ORDER = 0.95
RING_GAIN_AT_RANDOM = 1.8

# A small fabric, a large one, and how many times as long `job add` may take there; 0 for no target.
COSTS = [("rails:256", "ft3:36", 2), ("ft3:20", "ft3:36", 0)]
TIMED_SERVERS = 64
RUNS = 15

WITH_JOBS, WITHOUT = "fm, jobs", "fm, no jobs"
Figures = dict[str, float]


@contextlib.contextmanager
def simulated(shape: str) -> Iterator[Simulator]:
    with tempfile.TemporaryDirectory() as scratch, Simulator(shape, Path(scratch)) as sim:
        yield sim


def routes_of_opensm(shape: str, options: list[str]) -> Routes:
    with simulated(shape) as sim:
        sim.start_opensm(*options)
        sim.wait_sound()
        return Routes(sim)


def judge(moments: list[tuple[list[Job], Routes]]) -> Figures:
    some = moments[::-(len(moments) // ALL_TO_ALL_MOMENTS or 1)][:ALL_TO_ALL_MOMENTS]
    rings = mean_of(routes.rings(jobs) for jobs, routes in moments)
    together = mean_of(routes.all_to_all(jobs) for jobs, routes in some)
    alone = mean_of(routes.all_to_all_alone(jobs) for jobs, routes in some)
    return {"ring, slowest flow": rings.slowest, "ring, mean": rings.mean,
            "all-to-all, slowest flow": together.slowest, "all-to-all, mean": together.mean,
            "all-to-all alone, slowest flow": alone.slowest, "all-to-all alone, mean": alone.mean}


def target_of(figure: str, without: float, schedule: Schedule) -> float:
    if figure == "ring, slowest flow":
        return RING_IN_NAME_ORDER if schedule.in_name_order else RING_GAIN_AT_RANDOM * without
    return without


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def compare(sim: Simulator, fm: Daemon, schedule: Schedule, rivals: dict[str, Routes]) -> bool:
    before = Routes(sim)
    outcome = play(schedule, sim, fm, before)
    columns = {WITH_JOBS: judge(outcome.moments)} | {
        name: judge([(jobs, routes) for jobs, _ in outcome.moments])
        for name, routes in ({WITHOUT: before} | rivals).items()}
    order = "name order" if schedule.in_name_order else "random order"
    title = f"{sim.fabric}, {'first free servers' if schedule.takes_first_free else order}"
    print(f"{title:34}{''.join(f'{name:>15}' for name in columns)}{'target':>9}")
    results = []
    for figure, ours in columns[WITH_JOBS].items():
        target = target_of(figure, columns[WITHOUT][figure], schedule)
        results.append(ours >= target)
        print(f"  {figure:32}{''.join(f'{column[figure]:15.4f}' for column in columns.values())}"
              f"{target:9.4f}  {verdict(results[-1])}")
    results.append(not outcome.others_moved and outcome.is_restored and sim.check()["passed"])
    busy = statistics.fmean(sum(map(len, jobs)) for jobs, _ in outcome.moments)
    print(f"  {busy / len(before.cabling.servers):.0%} full; {outcome.changes} changes moved"
          f" {outcome.others_moved} routes of other jobs;"
          f" the tables are {'' if outcome.is_restored else 'NOT '}as before"
          f"  {verdict(results[-1])}\n", flush=True)
    return all(results)


def bench_shares(shape: str, seed: int) -> bool:
    turnovers = FABRICS.get(shape, 1)
    rivals = {f"OpenSM {name}": routes_of_opensm(shape, options)
              for name, options in ENGINES.items()}
    with simulated(shape) as sim:
        fm = Daemon(sim).wait_until_master()
        return all([compare(sim, fm, Schedule(SIZES, by_name, turnovers, seed=seed,
                                              takes_first_free=first_free), rivals)
                    for by_name, first_free in [(True, False), (False, False), (True, True)]])


def bench_costs(seed: int) -> bool:
    """The fabrics take turns, so that a busy moment of the machine hits them alike."""
    chance = random.Random(seed)
    shapes = dict.fromkeys(shape for row in COSTS for shape in row[:2])
    times: dict[str, list[float]] = {shape: [] for shape in shapes}
    with contextlib.ExitStack() as stack:
        sims = {shape: stack.enter_context(simulated(shape)) for shape in shapes}
        fms = {shape: Daemon(sim).wait_until_master() for shape, sim in sims.items()}
        servers = {shape: list(Cabling(sim).servers) for shape, sim in sims.items()}
        for _ in range(RUNS):
            for shape, fm in fms.items():
                job = sorted(chance.sample(servers[shape], TIMED_SERVERS))
                added = fm.ask("job", "add", 1, ",".join(job))
                times[shape].append(added["total_ms"] - added["write_ms"])
                assert fm.fmctl("job", "remove", 1).returncode == 0
    print(f"`job add` for {TIMED_SERVERS} servers, apart from its writes")
    results = []
    for small, large, most in COSTS:
        quick, slow = statistics.median(times[small]), statistics.median(times[large])
        results.append(not most or slow <= most * quick)
        print(f"  {small:10}{quick:7.1f} ms   {large:7}{slow:7.1f} ms{slow / quick:7.2f}x"
              + (f"   at most {most}x  {verdict(results[-1])}" if most else ""))
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="shapes of fmsim, or `costs`")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    parts = options.parts or [*FABRICS, "costs"]
    print(f"the share of a link that a flow gets, in jobs of {SIZES[0]} to {SIZES[1]} servers")
    return 0 if all([bench_costs(options.seed) if part == "costs"
                     else bench_shares(part, options.seed) for part in parts]) else 1


if __name__ == "__main__":
    sys.exit(main())
