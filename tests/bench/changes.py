"""What one change costs fm on fmsim, in SMPs and CPU time, from 648 to 43,904 hosts. Exits 1 if a
target is missed. The CPU time leaves out the audit, which follows any run of changes once, some
seconds later."""
import argparse
import random
import signal
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

from harness import baseline
from harness.daemon import FM, Daemon
from harness.fmsim import Json, Simulator
from harness.processes import wait_until

SMALL, MIDDLE, LARGE = "ft3:16", "ft3:36", "ft3:56"
SHAPES = ["ft2:36", "torus:8,8,8", "dragonfly:8,4,8", SMALL, MIDDLE, LARGE]
ROUNDS, PODS = 5, 3
MOST_FOR_A_CUT, MOST_FOR_A_HOST = 100, 60
LESS_CPU, MOST_GROWTH, NEAR_THE_WRITES = 10, 3, 2

# Nothing runs in the background but the look at the local port, once a second, which is counted.
SETTINGS = ("<SweepInterval>1h</SweepInterval><Health><Interval>0</Interval></Health>"
            "<Routing><RebalanceRate>0</RebalanceRate></Routing>")
# A trap that found no route is sent again after a second.
QUIET_SECONDS = 1.3


@dataclass(frozen=True)
class Cost:
    others: int  # SMPs that write no table
    lft_blocks: int
    cpu_ms: float
    last_set: float


class Subnet:
    def __init__(self, sim: Simulator, program: Path) -> None:
        self.sim = sim
        self.fm = Daemon(sim, settings=SETTINGS, program=program)
        wait_until(lambda: "links Active" in self.fm.log, "the bring-up", timeout=900)
        self.fm.wait_until_master()
        self.sweep_ms, self.sweep_blocks = self.lft_stage_of_bring_up()
        self.wait_until_quiet()

    def lft_stage_of_bring_up(self) -> tuple[float, int]:
        sweep = max(self.fm.ask("sweeps")["sweeps"],
                    key=lambda sweep: int(sweep["lft_blocks_written"]))
        return (sum(stage["ms"] for stage in sweep["stages"] if stage["name"] == "lft"),
                sweep["lft_blocks_written"])

    def wait_until_quiet(self) -> None:
        """By fm's CPU time, since asking it would add to that."""
        def is_quiet() -> bool:
            before = self.fm.cpu_seconds()
            time.sleep(0.2)
            return self.fm.cpu_seconds() - before < 0.002
        time.sleep(QUIET_SECONDS - 0.2)
        wait_until(is_quiet, "the end of the sweep")

    def cost_of(self, change: Callable[[], object]) -> Cost:
        before, cpu = self.sim.counts(), self.fm.cpu_seconds()
        change()
        wait_until(lambda: bool(self.sim.counts()["sets"] > before["sets"]), "a sweep")
        self.wait_until_quiet()
        cpu, after = self.fm.cpu_seconds() - cpu, self.sim.counts()
        gets, sets, lfts, mfts = (after[key] - before[key]
                                  for key in ("gets", "sets", "lft_sets", "mft_sets"))
        return Cost(gets + sets - lfts - mfts, lfts, 1000 * cpu, after["last_set"])

    def pull(self, cable: str) -> tuple[Cost, Cost]:
        """Takes it out, and puts it back."""
        return (self.cost_of(lambda: self.sim.ctl("unlink", cable)),
                self.cost_of(lambda: self.sim.ctl("relink", cable)))


@contextmanager
def subnet_of(shape: str, scratch: Path, program: Path = FM) -> Iterator[Subnet]:
    with Simulator(shape, Path(tempfile.mkdtemp(dir=scratch))) as sim:
        yield Subnet(sim, program)


def end_of(link: Json) -> str:
    return f"{link['from'].split()[0]}:{link['from_port']}"


def is_trunk(link: Json) -> bool:
    return not any(link[end].startswith("node") for end in ("from", "to"))


def report(text: str, met: bool) -> bool:
    print(f"{text}: {'met' if met else 'MISSED'}", flush=True)
    return met


def choose_cables(subnet: Subnet) -> tuple[list[str], list[str], list[str]]:
    """Trunks at random; trunks that traps and replies take to the SM; and hosts' cables."""
    links = sorted(subnet.fm.ask("links")["links"], key=end_of)
    hosts = sorted(link[end].split()[0] for link in links for end in ("from", "to")
                   if link[end].startswith("node"))
    way_back = [end_of(hop) for hop in subnet.fm.ask("path", hosts[-1], hosts[0])["hops"]
                if is_trunk(hop)]
    chance = random.Random(1)
    return (chance.sample([end_of(link) for link in links if is_trunk(link)], ROUNDS),
            way_back[-2:], [f"{host}:1" for host in chance.sample(hosts[1:], ROUNDS)])


def median_cpu(costs: list[Cost]) -> float:
    return statistics.median(cost.cpu_ms for cost in costs)


def measure_cuts(shape: str, subnet: Subnet, cables: list[str],
                 own: list[str]) -> tuple[bool, float]:
    anywhere, on_own_path = ([subnet.pull(cable)[0] for cable in some] for some in (cables, own))
    most, most_own = (max(cost.others for cost in costs) for costs in (anywhere, on_own_path))
    return report(f"{shape}, a cable cut: at most {most} SMPs besides "
                  f"{statistics.median(cost.lft_blocks for cost in anywhere):.0f} LFT blocks, and "
                  f"{most_own} on the SM's own path (target: {MOST_FOR_A_CUT}); "
                  f"{median_cpu(anywhere):.1f} CPU ms",
                  max(most, most_own) <= MOST_FOR_A_CUT), median_cpu(anywhere)


def measure_hosts(shape: str, subnet: Subnet, cables: list[str]) -> tuple[bool, float]:
    pairs = [subnet.pull(cable) for cable in cables]
    most = max(down.others + up.others for down, up in pairs)
    cpu = statistics.median(down.cpu_ms + up.cpu_ms for down, up in pairs)
    return report(f"{shape}, a host goes down and returns: at most {most} SMPs for both "
                  f"(target: {MOST_FOR_A_HOST}); {cpu:.1f} CPU ms", most <= MOST_FOR_A_HOST), cpu


def times_the_writes(subnet: Subnet, switches: list[str]) -> float:
    """The switches go down while fm is stopped, so that it sees them go at once. The floor is what
    as many blocks took at the bring-up, when nothing else was sent."""
    began = []

    def lose() -> None:
        subnet.fm.process.send_signal(signal.SIGSTOP)
        for switch in switches:
            subnet.sim.ctl("reboot", switch)
        began.append(subnet.sim.counts()["time"])
        subnet.fm.process.send_signal(signal.SIGCONT)

    cost = subnet.cost_of(lose)
    ms, floor = 1000 * (cost.last_set - began[0]), subnet.sweep_ms / subnet.sweep_blocks
    print(f"  {ms:.0f} ms and {cost.others} SMPs besides {cost.lft_blocks} LFT blocks, which "
          f"alone take {floor * cost.lft_blocks:.0f} ms")
    return float(ms / (floor * cost.lft_blocks))


def measure_losses(subnet: Subnet) -> bool:
    half = int(MIDDLE.split(":")[1]) // 2
    subnet.sim.ctl("boot-time", "3000s")
    spine = statistics.median(times_the_writes(subnet, [f"spine{pod:02}-{pod:02}"])
                              for pod in range(1, 1 + ROUNDS))
    whole = statistics.median(
        times_the_writes(subnet, [f"{kind}{pod:02}-{number:02}" for kind in ("spine", "leaf")
                                  for number in range(half)])
        for pod in range(10, 10 + PODS))
    subnet.fm.wait_for(health="healthy", hosts=(2 * half - PODS) * half * half)
    return report(f"{MIDDLE}, a spine is lost: {spine:.1f}x the time of the table writes; a pod: "
                  f"{whole:.1f}x (target: {NEAR_THE_WRITES}x)",
                  max(spine, whole) <= NEAR_THE_WRITES)


def compare_with_release(scratch: Path, cables: list[str], ours: float) -> bool:
    with subnet_of(LARGE, scratch, baseline.programs() / "fm") as subnet:
        theirs = median_cpu([subnet.pull(cable)[0] for cable in cables])
    return report(f"{LARGE}, a cable cut: {ours:.1f} CPU ms, and {theirs:.0f} under release 0.1.0: "
                  f"{theirs / ours:.1f}x less (target: {LESS_CPU}x)", theirs >= LESS_CPU * ours)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=SHAPES)
    kinds = ["cuts", "hosts", "losses", "release"]
    parser.add_argument("--only", nargs="+", choices=kinds, default=kinds)
    options = parser.parse_args()
    results, cut_cpu, host_cpu = [], {}, {}
    with tempfile.TemporaryDirectory() as directory:
        for shape in options.shapes:
            with subnet_of(shape, Path(directory)) as subnet:
                trunks, own, hosts = choose_cables(subnet)
                if "hosts" in options.only:
                    met, host_cpu[shape] = measure_hosts(shape, subnet, hosts)
                    results.append(met)
                if "cuts" in options.only:
                    met, cut_cpu[shape] = measure_cuts(shape, subnet, trunks, own)
                    results.append(met)
                subnet.sim.wait_sound(timeout=600)
                if "losses" in options.only and shape == MIDDLE:
                    results.append(measure_losses(subnet))
            if "release" in options.only and shape == LARGE and shape in cut_cpu:
                results.append(compare_with_release(Path(directory), trunks, cut_cpu[shape]))
    if SMALL in host_cpu and LARGE in host_cpu:
        growth = host_cpu[LARGE] / host_cpu[SMALL]
        results.append(report(f"a host goes down and returns: {growth:.1f}x the CPU time at 43,904 "
                              f"hosts as at 1,024 (target: {MOST_GROWTH}x)", growth <= MOST_GROWTH))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
