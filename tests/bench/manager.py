"""fm beside OpenSM on ibsim, measured from outside in one run. Exits 1 if a target is missed."""
import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness.daemon import FMCTL, Daemon
from harness.ibsim import Ibsim, generate
from harness.processes import wait_until
from harness.race import Figures, fm_command, opensm_command, race

ROUNDS = 3
IDLE_SECONDS = 20
WIRE_SAMPLE = "3000"
NEAR_THE_WIRE = 1.2
PHASES = ["bring-up", "link-down", "restart"]


@dataclass(frozen=True)
class Target:
    phase: str
    key: str
    factor: float | None = None  # by which fm must be lower
    most: float | None = None


def targets(bring_up: float, memory: float | None, link_down: float,
            load: float | None) -> list[Target]:
    return [
        Target("bring-up", "seconds", bring_up), Target("bring-up", "smps", 1),
        Target("bring-up", "peak_mib", memory), Target("bring-up", "paths_per_s"),
        Target("link-down", "seconds", link_down), Target("link-down", "smps", 50),
        Target("link-down", "max_link_load", most=load),
        Target("link-down", "healthy_routes_moved", most=0),
        Target("restart", "lft_sets", most=0), Target("restart", "healthy_routes_moved", most=0),
    ]


SHAPES = {"ft3:24": targets(3, None, 300, 4200), "ft3:36": targets(5, 4, 1000, None)}

Runs = list[dict[str, Figures]]


def run(fabric: Path, command: list[str], with_restart: bool) -> dict[str, Figures]:
    rows = race(fabric, command, "--unlink", "1", "--sa", WIRE_SAMPLE,
                *["--restart"] * with_restart)
    if not all(row["sound"] for row in rows):
        raise RuntimeError(f"{command[0]} left a fabric that is not sound")
    return dict(zip(PHASES, rows))


def median(runs: Runs, phase: str, key: str) -> float:
    return statistics.median(phases[phase][key] for phases in runs if phase in phases)


def judge(target: Target, ours: float, theirs: float, wire_seconds: float) -> tuple[bool, str]:
    if target.most is not None:
        return ours <= target.most, f"at most {target.most:g}"
    if target.factor is None:
        return True, ""
    met = theirs >= target.factor * ours
    if (target.phase, target.key) != ("bring-up", "seconds"):
        return met, f"{target.factor:g}x"
    return (met or ours <= NEAR_THE_WIRE * wire_seconds,
            f"{target.factor:g}x, or {NEAR_THE_WIRE} of the wire's {wire_seconds:.2f}")


def compare(shape: str, fabric: Path) -> tuple[bool, float]:
    """Also returns OpenSM's time for a link that goes down. A restart's counts repeat."""
    ours: Runs = []
    theirs: Runs = []
    for number in range(ROUNDS):
        ours.append(run(fabric, fm_command(), number == 0))
        theirs.append(run(fabric, opensm_command("-R", "ftree"), number == 0))
    wire_seconds = median(ours, "bring-up", "smps") / median(ours, "bring-up", "smps_per_s")
    all_met = True
    print(f"{shape + ' on ibsim, medians of ' + str(ROUNDS):32}"
          f"{'fm':>10}{'OpenSM':>11}{'OpenSM/fm':>11}")
    for target in SHAPES[shape]:
        our, their = (median(runs, target.phase, target.key) for runs in (ours, theirs))
        met, wanted = judge(target, our, their, wire_seconds)
        verdict = f"  target {wanted}: {'met' if met else 'MISSED'}" if wanted else ""
        print(f"{target.phase + ' ' + target.key:32}{our:>10.10g}{their:>11.10g}"
              f"{f'{their / our:.1f}' if our else '-':>11}{verdict}", flush=True)
        all_met &= met
    return all_met, median(theirs, "link-down", "seconds")


def route_offline(fabric: Path) -> tuple[float, float]:
    """Seconds, and peak memory in MiB."""
    start = time.monotonic()
    with subprocess.Popen([FMCTL, "--json", "route", fabric], stdout=subprocess.PIPE) as process:
        assert process.stdout
        answer = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    if not answer["sound"]:
        raise RuntimeError(f"fmctl route found no sound routes: {answer}")
    return time.monotonic() - start, usage.ru_maxrss / 1024


def measure_offline(scratch: Path, opensm_seconds: float) -> bool:
    fabrics = [generate(shape, scratch / shape) for shape in ("ft3:36", "ft3:56")]
    rounds = [[route_offline(fabric) for fabric in fabrics] for _ in range(ROUNDS)]
    small, large = (statistics.median(times[i][0] for times in rounds) for i in range(2))
    mib = max(times[1][1] for times in rounds)
    print(f"fmctl route ft3:36: {small:.2f} s, {opensm_seconds / small:.0f}x faster than OpenSM's "
          f"link-down (target: 40x)")
    print(f"fmctl route ft3:56: {large:.2f} s, {large / small:.1f}x as long (target: at most 12x), "
          f"{mib:.0f} MiB (target: under 1024)", flush=True)
    return opensm_seconds >= 40 * small and large <= 12 * small and mib < 1024


def seconds_to_stop(fabric: Ibsim, stage: str) -> float:
    fm = Daemon(fabric)
    wait_until(lambda: bool(fm.ask("status").get("sweeping") == stage), stage)
    start = time.monotonic()
    fm.stop()
    return time.monotonic() - start


def idle_percent(fabric: Ibsim, settings: str) -> float:
    fm = Daemon(fabric, settings=settings).wait_until_master()
    before = fm.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    return 100 * (fm.cpu_seconds() - before) / IDLE_SECONDS


def measure_manners(fabric_file: Path, scratch: Path) -> bool:
    with Ibsim(fabric_file, scratch) as fabric:
        slowest = max(seconds_to_stop(fabric, stage) for stage in ("discover", "lft", "arm"))
        idle = idle_percent(fabric, "<Health><Interval>0</Interval></Health>")
        polling = idle_percent(fabric, "")
    print(f"SIGTERM in mid-sweep: exit after at most {slowest:.2f} s (target: 1 s)")
    print(f"idle, with light sweeps: {idle:.2f}% of one core (target: under 1%)")
    print(f"the same while it polls port counters, as it does by default: {polling:.2f}%")
    return slowest < 1 and idle < 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SHAPES)
    only = parser.parse_args().only
    results = []
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        for shape in [only] if only else SHAPES:
            fabric = generate(shape, scratch / shape)
            met, opensm_seconds = compare(shape, fabric)
            results.append(met)
            results.append(measure_manners(fabric, scratch) if shape == "ft3:24"
                           else measure_offline(scratch, opensm_seconds))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
