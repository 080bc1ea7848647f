"""The CPU time and the quality of routing and balancing, beside release 0.1.0.

Exits 1 if a target is missed.
"""
import argparse
import json
import random
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import baseline
from harness.daemon import FMCTL, Daemon
from harness.fmsim import Simulator
from harness.ibsim import generate
from harness.processes import wait_until

PATIENCE = 1800
RUNS = 3
# For the routes of rows without a target, as in routes.py. The others must be no worse at all.
TOLERANCE = 0.02
# A fabric with topogen's options, its routing lanes, and how many times less CPU it must take.
COLD = [("torus:10,10,10", 1, 4), ("torus:6,6,6", 8, 0), ("dragonfly:8,4,3", 1, 0),
        ("hyperx:12,8", 8, 0), ("random:500,10,6", 1, 0), ("ft3:24 --cut 5", 1, 0)]
# A fabric, the links that return, and the same.
REBALANCE = ("ft3:36", 300, 10)
DRIFT = ("ft3:24", 90, 10)


@dataclass(frozen=True)
class Result:
    cpu: float
    load: int
    shift: float
    random: float

    def __str__(self) -> str:
        return f"{self.cpu:6.2f} s {self.load:>7,} / {self.shift:.3f} / {self.random:.3f}"


def result_of(cpu: float, quality: Any) -> Result:
    return Result(cpu, quality["max_link_load"], quality["shift_bw"], quality["random_bw"])


def output_of(*words: str | Path) -> Any:
    result = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 0, result.stderr + result.stdout[-1000:]
    return json.loads(result.stdout)


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def route_cold(programs: Path, fabric: Path, lanes: int, runs: int) -> Result:
    times = []
    for _ in range(runs):
        before = children_cpu()
        answer = output_of(programs / "fmctl", "--json", "route", fabric, "--lanes", str(lanes))
        times.append(children_cpu() - before)
    assert answer["sound"]
    return result_of(statistics.median(times), answer)


def await_quiet(sim: Simulator) -> None:
    def is_quiet() -> bool:
        time.sleep(0.2)
        counts = sim.counts()
        return bool(counts["sets"] and counts["time"] - counts["last_set"] > 2)
    wait_until(is_quiet, "the last Set", PATIENCE)


def balance(programs: Path, scratch: Path, shape: str, links: int, by_drift: bool) -> Result:
    """Links are lost and come back. Counts from the end of the sweep that brings them up."""
    with Simulator(shape, Path(tempfile.mkdtemp(dir=scratch)), "--clean") as sim:
        # Polling would add CPU time that has nothing to do with balancing.
        fm = Daemon(sim, program=programs / "fm",
                    settings="<Health><Interval>0s</Interval></Health>" + (
                        "" if by_drift else "<Routing><RebalanceRate>0</RebalanceRate></Routing>"))

        def ask(*words: str) -> Any:
            return output_of(programs / "fmctl", "--run-dir", fm.dir, "--json", *words)

        def is_up() -> bool:
            assert fm.process.poll() is None, fm.log
            return bool(fm.ask("status").get("health") == "healthy")

        def is_balanced() -> bool:
            time.sleep(1)
            return not ask("status")["drifting"]

        wait_until(is_up, "the bring-up", PATIENCE)
        await_quiet(sim)
        trunks = sorted(f"{link['from_guid']}:{link['from_port']}" for link in ask("links")["links"]
                        if not link["to"].startswith("node"))
        lost = random.Random(1).sample(trunks, links)
        for action in ("unlink", "relink"):
            # So that both releases see all the links change at once.
            fm.process.send_signal(signal.SIGSTOP)
            for link in lost:
                sim.ctl(action, link)
            fm.process.send_signal(signal.SIGCONT)
            ask("sweep")
            if action == "unlink" or not by_drift:
                await_quiet(sim)
        before = fm.cpu_seconds()
        if by_drift:
            assert ask("status")["drifting"]
            wait_until(is_balanced, "balance", PATIENCE)
        else:
            assert ask("rebalance")["lft_blocks_written"]
        cpu = fm.cpu_seconds() - before
        sim.wait_sound(timeout=PATIENCE)
        return result_of(cpu, ask("rebalance", "--dry-run")["before"])


def report(what: str, ours: Result, theirs: Result, target: float) -> bool:
    slack = 0 if target else TOLERANCE
    met = (theirs.cpu >= target * ours.cpu and ours.load <= (1 + slack) * theirs.load
           and ours.shift >= (1 - slack) * theirs.shift
           and ours.random >= (1 - slack) * theirs.random)
    print(f"{what:36}{ours!s:>34}{theirs!s:>34}{theirs.cpu / ours.cpu:7.1f}x"
          f"{f'{target}x' if target else '':>7}  {'met' if met else 'MISSED'}", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="only these of cold, rebalance and drift")
    parts = parser.parse_args().parts or ["cold", "rebalance", "drift"]
    ours, theirs = FMCTL.parent, baseline.programs()
    results = []
    print("CPU time, and host pairs on the busiest link / shift bandwidth / random bandwidth")
    print(f"{'fm':>70}{'release 0.1.0':>34}{'ratio':>8}{'target':>7}")
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        for name, lanes, target in COLD if "cold" in parts else []:
            shape, *options = name.split()
            fabric = generate(shape, scratch / "fabric", *options)
            results.append(report(f"route {name}, lanes {lanes}",
                                  route_cold(ours, fabric, lanes, RUNS),
                                  route_cold(theirs, fabric, lanes, RUNS if target else 1), target))
        for part, (shape, links, target) in (("rebalance", REBALANCE), ("drift", DRIFT)):
            if part in parts:
                new, old = (balance(programs, scratch, shape, links, part == "drift")
                            for programs in (ours, theirs))
                results.append(report(f"{part} {shape}, {links} links back", new, old, target))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
