"""How long hosts go without an SA when the master dies or stops, for two fm and for two OpenSM on
fmsim, all with default settings; the same on large fabrics with slow and mute nodes; and whether a
busy master keeps its role. Exits 1 on a miss."""
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness.daemon import Daemon
from harness.fmsim import Simulator
from harness.processes import wait_until
from harness.rivals import (is_managed_from, lids, memberships, routes, start_opensm, state_on,
                            wait_until_warm)

SHAPE = "ft2:36"
HOSTS = 648
BUSY_SHAPE = "ft3:36"
MASTER, STANDBY = "node00000", "node00400"
WITNESSES = ["node00005", "node00647"]
ROUNDS = 3
KILL_SECONDS, KILL_FACTOR, STOP_SECONDS = 3, 15, 1
# The shape, its hosts, and the seconds that they may be without an SA.
SLOW_FABRICS = [("ft3:24", 3456, 1), ("ft3:36", 11664, 2)]
MUTE_HOSTS = 40


def gets_a_path(sim: Simulator, host: str) -> bool:
    """saquery reads the SM's LID from its port each time, as a host's kernel does."""
    return "PathRecord" in sim.run("saquery", "-t", 50, "--src-to-dst", "1:2", host=host).stdout


def seconds_without_sa(sim: Simulator, master: "subprocess.Popen[bytes]", number: int) -> float:
    """From the signal until the witnesses have answers that cannot be the old master's."""
    start = time.monotonic()
    master.send_signal(number)
    master.wait()
    for host in WITNESSES:
        wait_until(lambda: gets_a_path(sim, host), "the SA", timeout=180)
    return time.monotonic() - start


def wait_until_joined(sim: Simulator) -> None:
    wait_until(lambda: bool(sim.counts()["hosts_joined"] == HOSTS), "the hosts' joins")


def observe(sim: Simulator) -> list[set[Any]]:
    wait_until_joined(sim)
    return [lids(sim, WITNESSES[0]), routes(sim, WITNESSES[0]), memberships(sim, WITNESSES[0])]


def fail_fm(scratch: Path, number: int) -> tuple[float, list[int]]:
    """The seconds, and how many LIDs, routes and memberships differ afterwards."""
    with Simulator(SHAPE, Path(tempfile.mkdtemp(dir=scratch)), "--hosts") as sim:
        master = Daemon(sim, "--priority", 1, host=MASTER).wait_until_master()
        standby = Daemon(sim, host=STANDBY)
        wait_until_warm(master)
        before = observe(sim)
        if min(map(len, before)) < HOSTS:
            raise RuntimeError("the tools did not see the whole fabric")
        seconds = seconds_without_sa(sim, master.process, number)
        standby.wait_until_master()
        sim.wait_sound()
        return seconds, [len(old ^ new) for old, new in zip(before, observe(sim))]


def fail_opensm(scratch: Path) -> float:
    with Simulator(SHAPE, Path(tempfile.mkdtemp(dir=scratch)), "--hosts") as sim:
        master = start_opensm(sim, MASTER, "-p", 1)
        wait_until(lambda: is_managed_from(sim, MASTER, WITNESSES[-1]), "OpenSM")
        start_opensm(sim, STANDBY)
        wait_until(lambda: state_on(sim, STANDBY, WITNESSES[0]) == "STANDBY", "the standby")
        return seconds_without_sa(sim, master, signal.SIGKILL)


def measure_fm(scratch: Path, number: signal.Signals, most: float) -> tuple[float, bool]:
    runs = [fail_fm(scratch, number) for _ in range(ROUNDS)]
    times = [seconds for seconds, _ in runs]
    changed = [sum(column) for column in zip(*(changes for _, changes in runs))]
    print(f"fm after {number.name}: SA answers in {statistics.median(times):.2f} s, at worst "
          f"{max(times):.2f} s (target: {most} s); changed: {changed[0]} LIDs, "
          f"{changed[1]} routes, {changed[2]} memberships (target: 0)", flush=True)
    return statistics.median(times), max(times) <= most and not any(changed)


def is_master(fm: Daemon) -> bool:
    """Its first sweep is over, whatever faults that has found."""
    return bool(fm.ask("status").get("state") == "master")


def fail_on_slow_fabric(scratch: Path, shape: str, hosts: int, seed: int) -> list[float]:
    """The seconds until all hosts have an SA, and until the fabric is read; the seconds that the
    first copy took, and its messages."""
    names = [f"node{number:05}" for number in range(hosts)]
    chosen = random.Random(seed).sample([n for n in names[:-1] if n not in (MASTER, STANDBY)],
                                        MUTE_HOSTS + 1)
    with Simulator(shape, Path(tempfile.mkdtemp(dir=scratch))) as sim:
        master = Daemon(sim, "--priority", 1, host=MASTER)
        wait_until(lambda: is_master(master), "fm", timeout=900)
        standby = Daemon(sim, host=STANDBY)
        wait_until(lambda: "standing by" in standby.log, "the standby")
        sim.ctl("delay", "75us")
        start = time.monotonic()
        wait_until(lambda: "current copy" in master.log, "the copy")
        copy = [time.monotonic() - start, master.ask("counters")["counters"]["copy.sent"]]
        sim.ctl("service-time", "1ms")
        # The standby's directed routes lead through the first spine of its pod.
        pod = names.index(STANDBY) * 4 // int(shape.split(":")[1]) ** 2
        for node in [f"spine{pod:02}-00", *chosen[1:]]:
            sim.ctl("mute", node)
        start = time.monotonic()
        master.process.kill()
        master.process.wait()
        for host in chosen[0], names[-1]:
            wait_until(lambda: gets_a_path(sim, host), "the SA", timeout=180)
        wait_until(lambda: f"{hosts - MUTE_HOSTS} hosts got this SM's LID" in standby.log
                   or is_master(standby), "all hosts", timeout=180)
        served = time.monotonic() - start
        wait_until(lambda: is_master(standby), "the sweep", timeout=180)
        return [served, time.monotonic() - start, *copy]


def measure_slow_fabric(scratch: Path, shape: str, hosts: int, most: float) -> bool:
    runs = [fail_on_slow_fabric(scratch, shape, hosts, seed) for seed in range(ROUNDS)]
    served, swept, copy, messages = (statistics.median(run[i] for run in runs) for i in range(4))
    print(f"{shape}, service-time 1 ms, delay 75 us, a spine and {MUTE_HOSTS} hosts mute: after "
          f"SIGKILL all hosts have an SA in {served:.2f} s, at worst {max(runs)[0]:.2f} s (target: "
          f"{most} s); the fabric is read after {swept:.1f} s; the first copy took {copy:.2f} s "
          f"for {messages:,.0f} messages", flush=True)
    return served <= most


def keeps_role_while_busy(scratch: Path) -> bool:
    """The standby watches the master bring the fabric up, and then balance it after a cut."""
    with Simulator(BUSY_SHAPE, Path(tempfile.mkdtemp(dir=scratch))) as sim:
        master = Daemon(sim, "--priority", 1, host=MASTER)
        standby = Daemon(sim, host=STANDBY)
        wait_until(lambda: "current copy" in master.log, "the bring-up", timeout=900)
        sim.ctl("unlink", "leaf00-00:19")
        rebalanced = master.fmctl("rebalance").returncode == 0
        takeovers, doubts = (standby.log.count(text) for text in ("now master", "; looking for"))
    print(f"while the master routed {BUSY_SHAPE}: {takeovers} takeovers (target: 0), "
          f"{doubts} times in doubt")
    return rebalanced and not takeovers


def main() -> int:
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        print(f"{SHAPE} on fmsim, {ROUNDS} rounds")
        ours, kill_met = measure_fm(scratch, signal.SIGKILL, KILL_SECONDS)
        stop_met = measure_fm(scratch, signal.SIGTERM, STOP_SECONDS)[1]
        theirs = fail_opensm(scratch)
        print(f"OpenSM after SIGKILL, once: {theirs:.1f} s, {theirs / ours:.0f}x as long "
              f"(target: {KILL_FACTOR}x)", flush=True)
        met = [kill_met, stop_met, theirs >= KILL_FACTOR * ours, keeps_role_while_busy(scratch)]
        met += [measure_slow_fabric(scratch, *fabric) for fabric in SLOW_FABRICS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
