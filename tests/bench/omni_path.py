"""fm beside opa-fm on fmsim, by the simulator's clock, in one run. Exits 1 if a target is missed.

A bring-up lasts from the first SMP that leaves the manager's port to its last Set, so the seconds
for which opa-fm probes its own port do not count against it. Healing lasts from the cut.
"""
import argparse
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness.daemon import Daemon
from harness.fmsim import Json, Simulator
from harness.omni_path import PACKAGES, OpaFm
from harness.processes import wait_until

ROUNDS = 3
# Longer than opa-fm waits between a trap and its sweep.
QUIET_SECONDS = 3

Figures = dict[str, float]
# By how much fm must be lower.
TARGETS: dict[str, float | None] = {
    "bring-up seconds": 2, "bring-up smps": None, "link-down seconds": 20, "link-down smps": None,
    "peak MiB": 4,
}


def start_fm(sim: Simulator) -> int:
    return Daemon(sim).process.pid


def start_opa_fm(sim: Simulator) -> int:
    return OpaFm(sim).process.pid


def settle(sim: Simulator, sets_before: int) -> Json:
    """The counts once the manager has written, and stopped writing, and the fabric is sound.

    The simulator is left alone meanwhile, since a question to it delays the manager.
    """
    def counts_if_quiet() -> Json | None:
        time.sleep(QUIET_SECONDS / 2)
        counts = sim.counts()
        is_quiet = counts["time"] - counts["last_set"] > QUIET_SECONDS
        return counts if counts["sets"] > sets_before and is_quiet else None

    counts: Json = wait_until(counts_if_quiet, "the last Set")
    sim.wait_sound("--paths", 200)
    return counts


def smps(counts: Json) -> int:
    return int(counts["gets"] + counts["sets"])


def peak_mib(pid: int) -> float:
    found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) / 1024


def measure(shape: str, cut: str, start: Callable[[Simulator], int]) -> Figures:
    with tempfile.TemporaryDirectory() as scratch, \
            Simulator(shape, Path(scratch), "--omni-path") as sim:
        pid = start(sim)
        up = settle(sim, 0)
        before = sim.counts()
        sim.ctl("unlink", cut)
        healed = settle(sim, before["sets"])
        return {"bring-up seconds": up["last_set"] - up["first_remote_smp"],
                "bring-up smps": smps(up),
                "link-down seconds": healed["last_set"] - healed["last_unlink"],
                "link-down smps": smps(healed) - smps(before),
                "peak MiB": peak_mib(pid)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", default="ft2:48")
    parser.add_argument("--cut", default="leaf001:30", help="a port between two switches")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    options = parser.parse_args()
    if not PACKAGES.exists():
        print("opa-fm is not unpacked, so there is nothing to compare fm with on Omni-Path")
        return 0

    runs = [[measure(options.shape, options.cut, start) for start in (start_fm, start_opa_fm)]
            for _ in range(options.rounds)]
    all_met = True
    print(f"{f'{options.shape} on fmsim, medians of {options.rounds}':32}"
          f"{'fm':>10}{'opa-fm':>11}{'opa-fm/fm':>11}")
    for name, factor in TARGETS.items():
        ours, theirs = (statistics.median(pair[side][name] for pair in runs) for side in range(2))
        met = factor is None or theirs >= factor * ours
        verdict = f"  target {factor:g}x: {'met' if met else 'MISSED'}" if factor else ""
        print(f"{name:32}{ours:>10.5g}{theirs:>11.5g}{theirs / ours:>11.1f}{verdict}")
        all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
