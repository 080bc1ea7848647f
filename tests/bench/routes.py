"""The quality of fm's routes beside OpenSM's best, on ibsim. Exits 1 if a target is missed.

These figures repeat from run to run. On the dumps of real clusters, none may be worse than that of
any sound engine, on however many VLs.
"""
import argparse
import json
import sys
import tempfile
from dataclasses import astuple, dataclass
from pathlib import Path

from harness.fmsim import REAL_FABRICS, Simulator, build_judge
from harness.ibsim import generate
from harness.race import Figures, fm_command, opensm_command, race

TOLERANCE = 0.02
# On the dumps. With so many permutations, two routings that are equally good for random traffic
# still differ by that much.
SAMPLES = "2000"
CHANCE = 0.002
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
    shift_slowest: float = 0
    random_slowest: float = 0

    def __str__(self) -> str:
        shares = [f"{share:.3f}" for share in astuple(self)[1:] if share]
        return " / ".join([f"{self.load:>7,.0f}", *shares])


@dataclass(frozen=True)
class Row:
    fabric: str  # a shape with topogen's options, or a dump's file name with the judge's
    lanes: int
    engines: str
    known_best: Quality  # of OpenSM 3.3.23, each figure from its best engine, in a wider search
    load_factor: float = 1 + TOLERANCE


TOO_NEW_FOR_IBSIM = "topograph-ndr.ibnetdiscover"
TOPOGRAPH = Quality(925, 0.677, 0.603, 0.249, 0.216)
ROWS = [
    Row("ft2:36", 1, "ftree", Quality(630, 1.000, 0.664)),
    Row("ft3:24", 1, "ftree", Quality(3444, 0.995, 0.512)),
    Row("ft3:36", 1, "ftree", Quality(11646, 0.999, 0.499)),
    Row("ft2:36 --cut 5", 1, "minhop dfsssp", Quality(1134, 0.764, 0.571), 0.9),
    Row("ft3:24 --cut 5", 1, "dfsssp", Quality(6780, 0.509, 0.423), 0.9),
    Row("avakas-2016.ibsim", 1, "ftree dfsssp", Quality(270, 0.830, 0.698, 0.334, 0.244)),
    Row("ibtopotool-3.ibnetdiscover", 1, "minhop", Quality(8, 0.802, 0.866, 0.703, 0.800)),
    Row("plafrim-2016.ibsim --speeds", 1, "minhop dfsssp",
        Quality(2148, 0.351, 0.333, 0.071, 0.057)),
    Row("psmn-x5.ibnetdiscover", 1, "dfsssp nue", Quality(167, 0.590, 0.614, 0.258, 0.264)),
    Row("stage-qdr-2014.ibnetdiscover", 1, "minhop dfsssp",
        Quality(472, 0.429, 0.416, 0.239, 0.173)),
    Row("topograph-ndr.ibsim", 1, "nue", TOPOGRAPH),
    Row("topograph-ndr.ibsim", 8, "dfsssp8", TOPOGRAPH),
    Row(TOO_NEW_FOR_IBSIM, 1, "nue", TOPOGRAPH),
    Row("ufm-ndt-director.ibnetdiscover", 1, "dfsssp", Quality(3407, 0.582, 0.548, 0.230, 0.198)),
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
    return Quality(*(figures[key] for key in ["max_link_load", "shift_bw", "random_bw",
                                              "shift_slowest", "random_slowest"]))


def best_of(qualities: list[Quality]) -> Quality:
    loads, *shares = zip(*map(astuple, qualities))
    return Quality(min(loads), *(max(column) for column in shares))


def is_near(ours: Quality, best: Quality, load_factor: float) -> bool:
    return (ours.load <= load_factor * best.load and ours.shift >= (1 - TOLERANCE) * best.shift
            and ours.random >= (1 - TOLERANCE) * best.random)


def is_no_worse(ours: Quality, best: Quality) -> bool:
    behind_at_random = max(best.random - ours.random, best.random_slowest - ours.random_slowest)
    return (ours.load <= best.load and ours.shift >= best.shift
            and ours.shift_slowest >= best.shift_slowest and round(behind_at_random, 3) <= CHANCE)


def judge(fabric: Path, command: list[str], options: list[str]) -> Figures:
    if fabric.name != TOO_NEW_FOR_IBSIM:
        return race(fabric, command, *options)[0]
    with tempfile.TemporaryDirectory() as scratch, Simulator(fabric, Path(scratch)) as sim:
        sim.start(*(word.replace("{dir}", scratch) for word in command),
                  log=Path(scratch, "output"),
                  env={"OSM_CACHE_DIR": scratch, "OSM_TMP_DIR": scratch})
        sim.wait_sound()
        figures: Figures = json.loads(sim.run(build_judge(Path(scratch)), *options).stdout)
        return figures


def compare(row: Row, fabric: Path, *judge_options: str) -> bool:
    options = [*judge_options, *["--sl"] * (row.lanes > 1)]
    ours = judge(fabric, fm_command("--lanes", str(row.lanes)), options)
    runs = [judge(fabric, opensm_command(*ENGINES[engine]), options)
            for engine in row.engines.split()]
    sound = [quality_of(run) for run in runs if run["sound"]]
    best, quality = best_of([row.known_best, *sound]), quality_of(ours)
    met = bool(ours["sound"] and not ours.get("asymmetric_sl_pairs")
               and (is_no_worse(quality, best) if fabric.parent == REAL_FABRICS
                    else is_near(quality, best, row.load_factor)))
    print(f"{row.fabric:31}{row.lanes:>3}{quality!s:>41}"
          f"{best_of(sound) if sound else 'not sound'!s:>41}{row.known_best!s:>41}"
          f"  {'met' if met else 'MISSED'}", flush=True)
    return met


def run_row(row: Row, scratch: Path) -> bool:
    shape, *options = row.fabric.split()
    if ":" in shape:
        return compare(row, generate(shape, scratch / "fabric", *options))
    if (REAL_FABRICS / shape).exists():
        return compare(row, REAL_FABRICS / shape, "--samples", SAMPLES, *options)
    print(f"{shape}: skipped, as this dump of a real cluster is not part of the project")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the fabrics whose names start so")
    names = tuple(parser.parse_args().names or [""])
    print("host pairs on the busiest link / shift bandwidth / random bandwidth"
          " / the slowest flow in each")
    print(f"{'lanes':>34}{'fm':>41}{'OpenSM, this run':>41}{'OpenSM, best known':>41}")
    with tempfile.TemporaryDirectory() as scratch:
        results = [run_row(row, Path(scratch)) for row in ROWS if row.fabric.startswith(names)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
