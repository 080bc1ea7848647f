"""The SA of fm beside OpenSM's on fmsim, in one run. Exits 1 if a target is missed."""
import bisect
import contextlib
import json
import random
import re
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator

from harness.daemon import FMCTL, Daemon
from harness.fmsim import Simulator
from harness.processes import ROOT, stop, wait_until

PATH_TARGETS = {"ft3:24": 4, "ft3:36": 10}
REROUTE_TARGET = 0.5
STORM_SHAPE, STORM_TARGET = "ft3:24", 3
STORM_LIMIT = 60
LOST_ONE_IN = 100
LOAD_SECONDS = 3
QUIET_SECONDS = 2
PATIENCE = 900
# So that it shares MLIDs as fm does, and does not spend its time logging each group.
OPENSM_OPTIONS = ["-R", "ftree", "--consolidate_ipv6_snm_req", "-D", "1"]

Figures = dict[str, float]


class Load:
    """One host that keeps 64 path queries in flight."""

    def __init__(self, sim: Simulator, program: Path, form: str) -> None:
        ports = re.findall(r"^\[\d+\]\((\w+)\).*?# lid (\d+)", sim.ctl("dump"), re.M)
        hosts = sim.scratch / "hosts"
        hosts.write_bytes(b"".join(struct.pack("QQ", int(guid, 16), int(lid))
                                   for guid, lid in ports))
        self.log = sim.scratch / f"load-{form}"
        self.process = sim.start(program, hosts, form, host="node00005", log=self.log)
        wait_until(self.samples, "the first answer")

    def samples(self) -> list[list[float]]:
        return [list(map(float, line.split())) for line in self.log.read_text().split("\n")[:-1]]

    def rate_during(self, action: Callable[[], object]) -> float:
        """Right answers a second."""
        start = time.monotonic()
        action()
        end = time.monotonic()
        wait_until(lambda: self.samples()[-1][0] > end, "an answer")
        samples = self.samples()
        first = samples[max(bisect.bisect(samples, [start]) - 1, 0)]
        last = samples[bisect.bisect(samples, [end])]
        return (last[1] - first[1]) / (last[0] - first[0])


@contextlib.contextmanager
def load_on(sim: Simulator, program: Path, form: str) -> Iterator[Load]:
    load = Load(sim, program, form)
    yield load
    assert load.samples()[-1][2] == 0, "some answers were wrong or missing"
    stop(load.process)


def await_quiet(sim: Simulator) -> None:
    def is_quiet() -> bool:
        counts = sim.counts()
        time.sleep(0.2)
        return bool(counts["sets"] and counts["time"] - counts["last_set"] > QUIET_SECONDS)
    wait_until(is_quiet, "the last Set", PATIENCE)


def storm_seconds(sim: Simulator, hosts: int) -> float:
    """From when all hosts start IPoIB until the last join is answered and the last MFT is set."""
    start = sim.counts()["time"]
    sim.ctl("hosts")
    while (counts := sim.counts())["hosts_joined"] < hosts:
        if counts["time"] - start > STORM_LIMIT:
            print(f"the storm was ended after {STORM_LIMIT} s, with {counts['hosts_joined']} of "
                  f"{hosts} hosts in all their groups")
            return STORM_LIMIT
        time.sleep(0.2)
    await_quiet(sim)
    counts = sim.counts()
    assert "multicast" not in sim.check()["problems"]
    return float(max(counts["last_join"], counts["last_mft_set"]) - start)


def unbalance(sim: Simulator, fm: Daemon) -> None:
    """Links are lost and come back, and the routes stay where they went meanwhile."""
    trunks = [f"{link['from_guid']}:{link['from_port']}" for link in fm.ask("links")["links"]
              if not link["to"].startswith("node")]
    lost = random.Random(1).sample(trunks, len(trunks) // LOST_ONE_IN)
    for action in ("unlink", "relink"):
        for link in lost:
            sim.ctl(action, link)
        fm.ask("sweep")
        await_quiet(sim)


def reroute_rates(fm: Daemon, load: Load) -> Figures:
    """While every route is computed afresh; and while that is done again, and they are written."""
    def rebalance(*options: str) -> None:
        answer = subprocess.check_output([FMCTL, "--run-dir", fm.dir, "--json", "rebalance",
                                          *options], timeout=PATIENCE)
        assert json.loads(answer)["lft_blocks_written"] > 0
    return {"computing": load.rate_during(lambda: rebalance("--dry-run")),
            "rerouting": load.rate_during(rebalance)}


def measure(shape: str, manager: str, scratch: Path, program: Path) -> Figures:
    with Simulator(shape, Path(tempfile.mkdtemp(dir=scratch)), "--clean", "--hosts-ipv6",
                   "on") as sim:
        fm = None
        if manager == "fm":
            fm = Daemon(sim, settings="<Routing><RebalanceRate>0</RebalanceRate></Routing>")
        else:
            sim.start_opensm(*OPENSM_OPTIONS)
        wait_until(lambda: sim.run("saquery", "-c", host="node00005").returncode == 0,
                   "the SA", PATIENCE)
        await_quiet(sim)
        hosts = sim.wait_sound(timeout=PATIENCE)["hosts"]
        if fm:
            unbalance(sim, fm)
        figures = {}
        for form in ("gid", "lid"):
            with load_on(sim, program, form) as load:
                figures[form] = load.rate_during(lambda: time.sleep(LOAD_SECONDS))
                if fm and form == "lid":
                    figures |= reroute_rates(fm, load)
        if shape == STORM_SHAPE:
            figures["storm"] = storm_seconds(sim, hosts)
            assert not fm or figures["storm"] < STORM_LIMIT
        return figures


def report(what: str, ours: float, theirs: float, ratio: float, target: float) -> bool:
    verdict = f"  target {target}: {'met' if ratio >= target else 'MISSED'}" if target else ""
    print(f"{what:52}{ours:>10.6g}{theirs:>10.6g}{ratio:>8.2f}{verdict}", flush=True)
    return ratio >= target


def compare(shape: str, scratch: Path, program: Path) -> bool:
    ours, theirs = (measure(shape, manager, scratch, program) for manager in ("fm", "opensm"))
    # The target is for the yardstick's query, which names LIDs. OpenSM finds a GID much sooner.
    results = [report(f"{shape} PathRecords a second, by {form.upper()}", round(ours[form]),
                      round(theirs[form]), ours[form] / theirs[form], target)
               for form, target in (("gid", 0), ("lid", PATH_TARGETS[shape]))]
    for phase in ("computing", "rerouting"):
        results.append(report(f"{shape} the same while {phase}, beside fm at rest",
                              round(ours[phase]), round(ours["lid"]),
                              ours[phase] / ours["lid"], REROUTE_TARGET))
    if shape == STORM_SHAPE:
        results.append(report(f"{shape} seconds for the join storm", round(ours["storm"], 3),
                              round(theirs["storm"], 3), theirs["storm"] / ours["storm"],
                              STORM_TARGET))
    return all(results)


def main() -> int:
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        program = scratch / "path_load"
        subprocess.run(["cc", "-O2", "-I", ROOT, ROOT / "tests/bench/path_load.c", "-libumad",
                        "-o", program], check=True)
        print(f"{'The SA on fmsim':52}{'fm':>10}{'OpenSM':>10}{'ratio':>8}")
        results = [compare(shape, scratch, program) for shape in sys.argv[1:] or PATH_TARGETS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
