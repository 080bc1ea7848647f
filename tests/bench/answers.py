"""How long answers take on a small and a large fabric, and what the poller costs the SA and the
sweep. Exits 1 if a target is missed."""
import contextlib
import json
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator

from bench.sa import PATIENCE, load_on
from harness.daemon import FMCTL, Daemon
from harness.fmsim import Simulator
from harness.processes import ROOT, wait_until

SMALL, LARGE = "ft2:36", "ft3:36"
GROWTH_TARGET = 2
QUESTIONS = {"status": 0, "path": 2, "explain": 2}
REPEATS = 200
POLLER_SHAPE, POLLER_ROUNDS = "ft3:24", 5
LOCAL_POLLS = 2
NO_DRIFT = "<Routing><RebalanceRate>0</RebalanceRate></Routing>"


@contextlib.contextmanager
def managed(shape: str, scratch: Path) -> Iterator[tuple[Simulator, Daemon]]:
    with Simulator(shape, Path(tempfile.mkdtemp(dir=scratch)), "--clean") as sim:
        fm = Daemon(sim, settings=NO_DRIFT)
        wait_until(lambda: fm.fmctl("status").returncode == 0, "bring-up", PATIENCE)
        yield sim, fm
        fm.stop()


def by_fmctl(fm: Daemon, words: list[str]) -> None:
    subprocess.run([FMCTL, "--run-dir", fm.dir, *words], stdout=subprocess.DEVNULL, check=True)


def by_socket(fm: Daemon, words: list[str]) -> None:
    """Without the start of a program, which would hide the daemon's own time."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(next(path for path in fm.dir.iterdir() if path.is_socket())))
        connection.sendall(json.dumps(words).encode() + b"\n")
        assert not connection.makefile("rb").readline().startswith(b'{"error"')


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def compare_answers(small: Daemon, large: Daemon) -> bool:
    """The two take turns, so that both meet the same noise."""
    choose = random.Random(1)
    hosts = {fm: fm.ask("status")["hosts"] for fm in (small, large)}
    met = True
    print(f"{'Median ms of an answer':36}{hosts[small]:>8} hosts{hosts[large]:>8} hosts   ratio")
    for way, ask in (("fmctl", by_fmctl), ("socket", by_socket)):
        for command, arguments in QUESTIONS.items():
            times: dict[Daemon, list[float]] = {fm: [] for fm in hosts}
            for fm in list(hosts) * REPEATS:
                words = [command] + [f"node{number:05}" for number in
                                     choose.sample(range(hosts[fm]), arguments)]
                times[fm].append(milliseconds(lambda: ask(fm, words)))
            few, many = (statistics.median(times[fm]) for fm in hosts)
            within = many <= GROWTH_TARGET * few
            met &= within
            print(f"{way + ' ' + command:36}{few:>14.3f}{many:>14.3f}{many / few:>8.2f}"
                  f"  target {GROWTH_TARGET}: {'met' if within else 'MISSED'}", flush=True)
    few, many = (statistics.median(milliseconds(lambda: by_fmctl(fm, ["health"]))
                                   for _ in range(9)) for fm in hosts)
    print(f"{'fmctl health, which reads all':36}{few:>14.3f}{many:>14.3f}{many / few:>8.2f}")
    return met


def set_polling(fm: Daemon, is_on: bool) -> None:
    """When on, one round follows another at the default rate, as on the largest fabrics."""
    fm.config.write_text(f"<Config>{NO_DRIFT}<Health><Interval>{'100ms' if is_on else '0s'}"
                         "</Interval></Health></Config>")
    assert fm.ask("reload")["applied"]
    wait_until(lambda: bool(fm.ask("health")["polling"]["enabled"] == is_on))


def await_rest(sim: Simulator) -> None:
    """The trap from a cut's other end may bring one more sweep."""
    gets = 0
    while (latest := sim.counts()["gets"]) > gets + LOCAL_POLLS:
        gets = latest
        time.sleep(0.5)


def heal_ms(sim: Simulator, fm: Daemon, link: str) -> float:
    """From a cut until the last write."""
    links = fm.ask("status")["links"]
    sim.ctl("unlink", link)
    fm.wait_for(links=links - 1, sweeping=None)
    counts = sim.counts()
    return float(counts["last_set"] - counts["last_unlink"]) * 1000


def measure_poller(sim: Simulator, fm: Daemon, program: Path) -> None:
    figures: dict[str, dict[bool, list[float]]] = {}

    def note(what: str, is_on: bool, value: float) -> None:
        figures.setdefault(what, {False: [], True: []})[is_on].append(value)

    for turn, is_on in enumerate([False, True] * POLLER_ROUNDS):
        set_polling(fm, is_on)
        await_rest(sim)
        before, sent = fm.cpu_seconds(), fm.ask("counters")["counters"]["pma.sent"]
        seconds = milliseconds(lambda: time.sleep(1)) / 1000
        note("percent of a core at rest", is_on, (fm.cpu_seconds() - before) / seconds * 100)
        note("PMA queries a second", is_on,
             (fm.ask("counters")["counters"]["pma.sent"] - sent) / seconds)
        with load_on(sim, program, "lid") as load:
            note("PathRecords a second", is_on, load.rate_during(lambda: time.sleep(1)))
        (sim.scratch / "load-lid").unlink()
        note("ms for a full sweep", is_on, fm.ask("sweep")["ms"])
        note("ms to heal a cut", is_on, heal_ms(sim, fm, f"leaf{turn + 1:02}-00:13"))
    print(f"\n{'The poller on ' + POLLER_SHAPE:36}{'off':>14}{'on':>14}")
    for what, values in figures.items():
        off, on = (statistics.median(values[is_on]) for is_on in (False, True))
        print(f"{what:36}{off:>14.1f}{on:>14.1f}")


def main() -> int:
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        with managed(SMALL, scratch) as (_, small), managed(LARGE, scratch) as (_, large):
            met = compare_answers(small, large)
        program = scratch / "path_load"
        subprocess.run(["cc", "-O2", "-I", ROOT, ROOT / "tests/bench/path_load.c", "-libumad",
                        "-o", program], check=True)
        with managed(POLLER_SHAPE, scratch) as (sim, fm):
            measure_poller(sim, fm, program)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
