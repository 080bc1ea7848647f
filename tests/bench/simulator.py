"""fmsim's speed beside ibsim's, and its memory with the largest three-level fat tree.

Exits 1 if a target is missed.
"""
import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.daemon import Daemon
from harness.fmsim import Simulator, build_judge, fmsim
from harness.processes import ROOT, wait_until

SMPS = 30000
ROUNDS = 3
MIB = 1024


def rate_on_ibsim(fabric: Path) -> float:
    race = subprocess.check_output([sys.executable, ROOT / "tests/yardstick/race", fabric,
                                    "--quiet", "0.5", "--sa", str(SMPS), "--", "opensm", "-f",
                                    "{dir}/log"])
    return float(json.loads(race)["smps_per_s"])


def rate_on_fmsim(fabric: Path, judge: Path) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        with Simulator(fabric, Path(scratch), "--clean") as sim:
            sim.start_opensm()
            sim.wait_sound()
            return float(json.loads(sim.output(judge, "--sa", SMPS))["smps_per_s"])


def compare_rates(scratch: Path) -> bool:
    """The same client keeps 8 SMPs in flight on each simulator, in alternate rounds."""
    judge = build_judge(scratch)
    fabric = scratch / "fabric"
    fabric.write_text(fmsim("gen", "ft2:36").stdout)
    rounds = [(rate_on_fmsim(fabric, judge), rate_on_ibsim(fabric)) for _ in range(ROUNDS)]
    ours = statistics.median(rate for rate, _ in rounds)
    theirs = statistics.median(rate for _, rate in rounds)
    print(f"ft2:36  SMPs a second: fmsim {ours:,.0f}, ibsim {theirs:,.0f}, "
          f"ratio {ours / theirs:.2f} (target: at least 1)", flush=True)
    return ours >= theirs


def peak_mib(sim: Simulator) -> int:
    status = Path(f"/proc/{sim.server.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) // MIB


def measure_memory(shape: str, scratch: Path) -> bool:
    """Tables take memory only once they are written, so fm brings the fabric up first."""
    with Simulator(shape, scratch) as sim:
        loaded = peak_mib(sim)
        daemon = Daemon(sim)
        wait_until(lambda: "links Active" in daemon.log, "fm's first sweep", timeout=1200)
        hosts = sim.wait_sound()["hosts"]
        print(f"{shape}  {hosts:,} hosts in fmsim: {loaded} MiB loaded, {peak_mib(sim)} MiB "
              f"routed and judged (target: under 1024)", flush=True)
        return peak_mib(sim) < 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", default="ft3:56", metavar="SHAPE")
    large = parser.parse_args().large
    with tempfile.TemporaryDirectory() as scratch:
        results = [compare_rates(Path(scratch)), measure_memory(large, Path(scratch))]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
