"""fm beside OpenSM on ibsim, measured from outside in one run. Exits 1 if a target is missed."""
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.daemon import FM, Daemon
from harness.ibsim import YARDSTICK, Ibsim, generate
from harness.processes import wait_until

SHAPE = "ft3:24"
ROUNDS = 3
IDLE_SECONDS = 20
# The phase, the judge's key, and by what factor fm must be lower.
FIGURES = [
    ("bring-up", "seconds", 2), ("bring-up", "smps", None), ("bring-up", "peak_mib", None),
    ("bring-up", "max_link_load", None), ("bring-up", "paths_per_s", None),
    ("link-down", "seconds", None), ("link-down", "smps", None),
    ("link-down", "max_link_load", None), ("link-down", "healthy_routes_moved", None),
    ("restart", "lft_sets", None), ("restart", "healthy_routes_moved", None),
]

Phases = dict[str, dict[str, float]]


def race(fabric: Path, command: list[str]) -> Phases:
    """Fails unless every phase leaves a sound fabric."""
    output = subprocess.run(
        [sys.executable, str(YARDSTICK / "race"), str(fabric), "--unlink", "1", "--restart",
         "--sa", "10000", "--", *command], check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = [json.loads(line) for line in output.splitlines()]
    return {row["phase"]: row | {"smps": row["gets"] + row["sets"]} for row in rows}


def compare(fabric: Path, config: Path) -> bool:
    commands = {
        "fm": [str(FM), "--config", str(config), "--state-dir", "{dir}", "--run-dir", "{dir}"],
        "opensm": ["opensm", "-R", "ftree", "-f", "{dir}/log"],
    }
    rounds = [{name: race(fabric, command) for name, command in commands.items()}
              for _ in range(ROUNDS)]
    all_met = True
    print(f"{SHAPE} on ibsim, medians of {ROUNDS}")
    print(f"{'':32}{'fm':>10}{'OpenSM':>10}{'OpenSM/fm':>11}")
    for phase, key, target in FIGURES:
        ours, theirs = (statistics.median(run[name][phase][key] for run in rounds)
                        for name in commands)
        ratio = f"{theirs / ours:.2f}" if ours else "-"
        met = not target or theirs >= target * ours
        verdict = f"  target {target}: {'met' if met else 'MISSED'}" if target else ""
        print(f"{phase + ' ' + key:32}{ours:>10g}{theirs:>10g}{ratio:>11}{verdict}")
        all_met &= met
    return all_met


def seconds_to_stop(fabric: Ibsim, stage: str) -> float:
    fm = Daemon(fabric)
    wait_until(lambda: bool(fm.ask("status").get("sweeping") == stage), stage)
    start = time.monotonic()
    fm.stop()
    return time.monotonic() - start


def idle_percent(fabric: Ibsim) -> float:
    fm = Daemon(fabric).wait_until_master()
    before = fm.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    return 100 * (fm.cpu_seconds() - before) / IDLE_SECONDS


def measure_manners(fabric_file: Path, scratch: Path) -> bool:
    with Ibsim(fabric_file, scratch) as fabric:
        slowest = max(seconds_to_stop(fabric, stage) for stage in ("discover", "tables", "arm"))
        idle = idle_percent(fabric)
    print(f"SIGTERM in mid-sweep: exit after at most {slowest:.2f} s (target: 1 s)")
    print(f"idle, with light sweeps: {idle:.2f}% of one core (target: under 1%)")
    return slowest < 1 and idle < 1


def main() -> int:
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        fabric = generate(SHAPE, scratch / "fabric")
        config = scratch / "fm.xml"
        config.write_text("<Config/>")
        results = [compare(fabric, config), measure_manners(fabric, scratch)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
