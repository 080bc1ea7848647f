"""How long a cut cable waits for its first table write while fm has other work, on fmsim. Exits 1
if that is more than three times as long as when fm is idle."""
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterable, Iterator

from harness.daemon import FMCTL, Daemon
from harness.fmsim import Simulator
from harness.processes import wait_until

SHAPE, HALF = "ft3:36", 18
ROUNDS = 7
MOST = 3
RETURNING_LINKS = 300
QUIET = "<Routing><RebalanceRate>0</RebalanceRate></Routing>"


class Subnet:
    def __init__(self, sim: Simulator) -> None:
        self.sim = sim
        self.fm = Daemon(sim, settings=QUIET).wait_until_master()
        self.chance = random.Random(1)
        # Each is cut once, so that it still carries its share of the routes.
        self.cables = [f"leaf{pod:02}-{leaf:02}:{HALF + 1 + self.chance.randrange(HALF)}"
                       for pod in range(1, HALF) for leaf in range(HALF)]
        self.chance.shuffle(self.cables)
        self.tenant = 1

    def settle(self) -> None:
        def is_quiet() -> bool:
            before = self.fm.cpu_seconds()
            time.sleep(0.3)
            return self.fm.cpu_seconds() - before < 0.03 and not self.fm.ask("status")["sweeping"]
        wait_until(is_quiet, "the end of the work", timeout=300)

    def pause(self, least: float, most: float) -> None:
        time.sleep(self.chance.uniform(least, most))

    def wait_for_stage(self, stage: str) -> None:
        deadline = time.monotonic() + 120
        while self.fm.ask("status")["sweeping"] != stage:
            assert time.monotonic() < deadline, f"no sweep came to {stage}"

    def at_once(self, order: str, subjects: Iterable[str]) -> None:
        """While fm is stopped, so that one sweep sees all."""
        self.fm.process.send_signal(signal.SIGSTOP)
        for subject in subjects:
            self.sim.ctl(order, subject)
        self.fm.process.send_signal(signal.SIGCONT)

    def cut(self) -> float:
        self.sim.ctl("unlink", self.cables.pop())
        time.sleep(0.1)
        counts = wait_until(lambda: (now := self.sim.counts())["first_repair"] and now, "a repair")
        return float(1000 * (counts["first_repair"] - counts["last_unlink"]))

    @contextmanager
    def command(self, word: str, longest_pause: float) -> Iterator[None]:
        """Runs it, and goes on at some moment before it ends."""
        with subprocess.Popen([FMCTL, "--run-dir", self.fm.dir, word],
                              stdout=subprocess.DEVNULL) as command:
            self.pause(0.1, longest_pause)
            assert command.poll() is None, f"fmctl {word} ended before the cut"
            yield


def when_idle(subnet: Subnet) -> float:
    return subnet.cut()


def during_a_full_sweep(subnet: Subnet) -> float:
    with subnet.command("sweep", 2):
        return subnet.cut()


def during_a_reload(subnet: Subnet) -> float:
    """Every host gets another P_Key."""
    subnet.tenant += 1
    subnet.fm.config.write_text(
        f"<Config>{QUIET}<Partitions><Partition><Name>all</Name><PKey>{subnet.tenant}</PKey>"
        "<Full>all</Full></Partition></Partitions></Config>")
    subnet.fm.process.send_signal(signal.SIGHUP)
    subnet.wait_for_stage("pkeys")
    subnet.pause(0, 0.1)
    return subnet.cut()


def beside_silent_nodes(subnet: Subnet) -> float:
    """While a sweep waits for a host and a spine."""
    nodes = ["node09000", "spine30-03"]
    for node in nodes:
        subnet.sim.ctl("mute", node)
    subnet.fm.fmctl("sweep")
    subnet.wait_for_stage("discover")
    subnet.pause(0.1, 0.5)
    waited = subnet.cut()
    for node in nodes:
        subnet.sim.ctl("unmute", node)
    subnet.fm.wait_until_master()
    return waited


def during_a_rebalance(subnet: Subnet) -> float:
    cables = {f"spine{subnet.chance.randrange(HALF, 2 * HALF):02}-"
              f"{subnet.chance.randrange(HALF):02}:{1 + subnet.chance.randrange(2 * HALF)}"
              for _ in range(RETURNING_LINKS)}
    for order in "unlink", "relink":
        subnet.at_once(order, cables)
        subnet.settle()
    with subnet.command("rebalance", 1.5):
        return subnet.cut()


def while_new_pods_are_routed(subnet: Subnet) -> float:
    """A quarter of the fabric comes back, with empty tables."""
    subnet.sim.ctl("boot-time", "10s")
    subnet.at_once("reboot", (f"{kind}{pod}-{n:02}" for pod in range(27, 2 * HALF)
                              for kind in ("spine", "leaf") for n in range(HALF)))
    wait_until(lambda: int(subnet.fm.ask("status")["switches"]) < 1300, "the loss")
    subnet.wait_for_stage("route")
    return subnet.cut()


WORKS: dict[str, Callable[[Subnet], float]] = {
    "idle": when_idle,
    "during fmctl sweep": during_a_full_sweep,
    "during a reload that changes every host": during_a_reload,
    "while a sweep waits for silent nodes": beside_silent_nodes,
    "during a rebalance": during_a_rebalance,
    "while nine new pods are routed": while_new_pods_are_routed,
}


def main() -> int:
    medians = []
    with tempfile.TemporaryDirectory() as scratch, Simulator(SHAPE, Path(scratch)) as sim:
        subnet = Subnet(sim)
        print(f"{SHAPE} on fmsim: from a cut to the first table write, {ROUNDS} rounds")
        for name, work in WORKS.items():
            if name != "idle" and not all(word in name for word in sys.argv[1:]):
                continue
            times = []
            for _ in range(ROUNDS):
                subnet.settle()
                times.append(work(subnet))
            medians.append(statistics.median(times))
            print(f"{name}: {medians[-1]:.1f} ms, at worst {max(times):.1f}; "
                  f"{medians[-1] / medians[0]:.1f}x (target: {MOST}x)", flush=True)
        subnet.settle()
        sim.wait_sound()
    return 0 if max(medians) <= MOST * medians[0] else 1


if __name__ == "__main__":
    sys.exit(main())
