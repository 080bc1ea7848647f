"""The quality of fm's routes beside OpenSM's best, on ibsim. Exits 1 if a target is missed.

These figures repeat from run to run.
"""
import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness.fmsim import REAL_FABRICS
from harness.ibsim import generate
from harness.race import Figures, fm_command, opensm_command, race

TOLERANCE = 0.02
# OpenSM's options, by the name that is shown.
ENGINES = {
    "minhop": ["-R", "minhop"],
    "ftree": ["-R", "ftree"],
    "dfsssp": ["-R", "dfsssp"],
    "nue": ["-R", "nue"],
    "dfsssp8": ["-R", "dfsssp", "-Q"],
    "nue8": ["-R", "nue", "-Q", "--nue_max_num_vls", "8"],
}


@dataclass(frozen=True)
class Quality:
    load: float
    shift: float
    random: float

    def __str__(self) -> str:
        return f"{self.load:>7,.0f} / {self.shift:.3f} / {self.random:.3f}"


@dataclass(frozen=True)
class Row:
    fabric: str  # a dump's file name, or a shape with topogen's options
    lanes: int
    engines: str
    known_best: Quality  # of OpenSM 3.3.23, each figure from its best engine, in a wider search
    load_factor: float = 1 + TOLERANCE


ROWS = [
    Row("ft2:36", 1, "ftree", Quality(630, 1.000, 0.664)),
    Row("ft3:24", 1, "ftree", Quality(3444, 0.995, 0.512)),
    Row("ft3:36", 1, "ftree", Quality(11646, 0.999, 0.499)),
    Row("ft2:36 --cut 5", 1, "minhop dfsssp", Quality(1134, 0.764, 0.571), 0.9),
    Row("ft3:24 --cut 5", 1, "dfsssp", Quality(6780, 0.509, 0.423), 0.9),
    Row("topograph-ndr.ibsim", 1, "nue", Quality(1038, 0.606, 0.590)),
    Row("topograph-ndr.ibsim", 8, "dfsssp8", Quality(985, 0.675, 0.604)),
    Row("psmn-x5.ibnetdiscover", 1, "dfsssp nue", Quality(170, 0.588, 0.623)),
    Row("stage-qdr-2014.ibnetdiscover", 1, "minhop dfsssp", Quality(472, 0.408, 0.421)),
    Row("torus:6,6,6", 1, "nue", Quality(6708, 0.182, 0.269), 0.9),
    Row("torus:6,6,6", 8, "nue8", Quality(4048, 0.209, 0.269)),
    Row("hyperx:12,8", 1, "nue", Quality(1127, 0.183, 0.595), 0.9),
    Row("hyperx:12,8", 8, "dfsssp8", Quality(658, 0.188, 0.618)),
    Row("dragonfly:8,4,3", 1, "nue", Quality(3261, 0.216, 0.454), 0.9),
    Row("dragonfly:8,4,3", 8, "dfsssp8", Quality(792, 0.216, 0.542)),
    Row("random:64,8,8", 1, "nue", Quality(5616, 0.198, 0.270), 0.9),
    Row("random:64,8,8", 8, "dfsssp8", Quality(1624, 0.230, 0.311)),
]


def quality_of(figures: Figures) -> Quality:
    return Quality(figures["max_link_load"], figures["shift_bw"], figures["random_bw"])


def best_of(qualities: list[Quality]) -> Quality:
    return Quality(min(quality.load for quality in qualities),
                   max(quality.shift for quality in qualities),
                   max(quality.random for quality in qualities))


def compare(row: Row, fabric: Path) -> bool:
    options = ["--sl"] if row.lanes > 1 else []
    ours = race(fabric, fm_command("--lanes", str(row.lanes)), *options)[0]
    runs = [race(fabric, opensm_command(*ENGINES[engine]), *options)[0]
            for engine in row.engines.split()]
    sound = [quality_of(run) for run in runs if run["sound"]]
    best, quality = best_of([row.known_best, *sound]), quality_of(ours)
    met = bool(ours["sound"] and not ours.get("asymmetric_sl_pairs")
               and quality.load <= row.load_factor * best.load
               and quality.shift >= (1 - TOLERANCE) * best.shift
               and quality.random >= (1 - TOLERANCE) * best.random)
    print(f"{row.fabric.partition('.')[0]:16}{row.lanes:>3}{quality!s:>25}"
          f"{best_of(sound) if sound else 'not sound'!s:>25}{row.known_best!s:>25}"
          f"  {'met' if met else 'MISSED'}", flush=True)
    return met


def run_row(row: Row, scratch: Path) -> bool:
    shape, *options = row.fabric.split()
    if ":" in shape:
        return compare(row, generate(shape, scratch / "fabric", *options))
    if (REAL_FABRICS / shape).exists():
        return compare(row, REAL_FABRICS / shape)
    print(f"{shape}: skipped, as this dump of a real cluster is not part of the project")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the fabrics whose names start so")
    names = tuple(parser.parse_args().names or [""])
    print("host pairs on the busiest link / shift bandwidth / random bandwidth")
    print(f"{'lanes':>19}{'fm':>25}{'OpenSM, this run':>25}{'OpenSM, best known':>25}")
    with tempfile.TemporaryDirectory() as scratch:
        results = [run_row(row, Path(scratch)) for row in ROWS if row.fabric.startswith(names)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
