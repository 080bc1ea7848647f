"""Jobs that come and go, and what their flows get from the tables that fmsim's switches hold.

A flow gets 1 / the most flows on any link of its path. Nothing here asks the subnet manager.
"""
import random
import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain
from statistics import fmean
from typing import Iterable, Iterator, NamedTuple, Sequence

from harness.daemon import Daemon
from harness.fmsim import Simulator

Job = Sequence[str]  # its servers, in the order of its ring
Path = tuple[int, ...]  # the links between switches
Lfts = list[bytes]

PORTS = 256
MOST_HOPS = 64


class Adapter(NamedTuple):
    switch: int
    port: int
    lid: int


class Cabling:
    def __init__(self, sim: Simulator) -> None:
        records = [record for record in sim.ctl("dump").split("\n\n") if "guid=" in record]
        switches = {match[1]: record for record in records
                    if (match := re.search(r'(?m)^Switch.*?"S-(\w+)"', record))}
        self.index = {guid: number for number, guid in enumerate(switches)}
        self.beyond: dict[int, int] = {}
        named: list[tuple[str, Adapter]] = []
        for at, record in enumerate(switches.values()):
            for port, kind, guid, name, lid in re.findall(
                    r'(?m)^\[(\d+)\]\s*"(\w)-(\w+)".*# "(.*)" lid (\d+)', record):
                if kind == "S":
                    self.beyond[at * PORTS + int(port)] = self.index[guid]
                elif re.fullmatch(r"\S+ mlx5_\d+", name):
                    named.append((name, Adapter(at, int(port), int(lid))))
        # Each server's adapters, by rail.
        self.servers: dict[str, list[Adapter]] = {}
        for name, adapter in sorted(named):
            self.servers.setdefault(name.split()[0], []).append(adapter)

    def read_lfts(self, sim: Simulator) -> Lfts:
        printed = dict(line.split() for line in sim.ctl("lfts").splitlines())
        return [bytes.fromhex(printed[f"0x{guid}"]) for guid in self.index]


class Shares(NamedTuple):
    """Of a link, as means over the jobs."""
    mean: float
    slowest: float


class Routes:
    def __init__(self, sim: Simulator, cabling: Cabling | None = None) -> None:
        self.cabling = cabling or Cabling(sim)
        self.lfts = self.cabling.read_lfts(sim)
        self._paths: dict[tuple[int, int], Path] = {}

    def path(self, start: int, to: Adapter) -> Path:
        """From a switch. The route must deliver."""
        if (start, to.lid) not in self._paths:
            at, links = start, list[int]()
            while (at, self.lfts[at][to.lid]) != (to.switch, to.port):
                links.append(at * PORTS + self.lfts[at][to.lid])
                assert links[-1] in self.cabling.beyond and len(links) < MOST_HOPS, (start, to)
                at = self.cabling.beyond[links[-1]]
            self._paths[start, to.lid] = tuple(links)
        return self._paths[start, to.lid]

    def shift(self, job: Job, distance: int) -> list[Path]:
        """Each server sends to the one that many places on, on every rail."""
        servers = [self.cabling.servers[name] for name in job]
        return [self.path(sender.switch, receiver) for i, server in enumerate(servers)
                for sender, receiver in zip(server, servers[(i + distance) % len(servers)])]

    def rings(self, jobs: Iterable[Job]) -> Shares:
        return shares_of([self.shift(job, 1) for job in jobs])

    def all_to_all(self, jobs: Sequence[Job]) -> Shares:
        """All jobs at once. A smaller job starts over until the largest has done every shift."""
        return mean_of(shares_of([self.shift(job, 1 + step % (len(job) - 1)) for job in jobs])
                       for step in range(max(map(len, jobs)) - 1))

    def all_to_all_alone(self, jobs: Iterable[Job]) -> Shares:
        return mean_of(self.all_to_all([job]) for job in jobs)

    def moved_since(self, before: "Routes", jobs: Iterable[Job]) -> int:
        """The routes within a job, from a switch to an adapter on any rail, that now differ."""
        changed = {lid for old, new in zip(before.lfts, self.lfts) if old != new
                   for lid, (a, b) in enumerate(zip(old, new)) if a != b}
        moved = 0
        for job in jobs:
            adapters = [adapter for name in job for adapter in self.cabling.servers[name]]
            starts = {adapter.switch for adapter in adapters}
            moved += sum(self.path(start, to) != before.path(start, to)
                         for to in adapters if to.lid in changed for start in starts)
        return moved


def mean_of(shares: Iterable[Shares]) -> Shares:
    return Shares(*map(fmean, zip(*shares)))


def shares_of(flows_by_job: list[list[Path]]) -> Shares:
    load = Counter(chain.from_iterable(chain.from_iterable(flows_by_job)))
    by_job = ([1 / max(map(load.__getitem__, path), default=1) for path in flows]
              for flows in flows_by_job)
    return mean_of(Shares(fmean(shares), min(shares)) for shares in by_job)


@dataclass(frozen=True)
class Schedule:
    """Jobs start on random free servers until 'fill' is reached, or the next one does not fit."""
    sizes: tuple[int, int]
    in_name_order: bool
    turnovers: float
    fill: float = 0.9
    seed: int = 1
    takes_first_free: bool = False  # in place of random ones, as Slurm does by default

    def events(self, servers: Iterable[str]) -> Iterator[tuple[int, Job | None, bool]]:
        """A job's number; its servers, or None as it ends; whether the cluster is then full."""
        chance = random.Random(self.seed)
        free = sorted(servers)
        total = len(free)
        running: dict[int, list[str]] = {}
        number = placed = 0
        size = chance.randint(*self.sizes)

        def is_full() -> bool:
            return size > len(free) or total - len(free) >= self.fill * total

        while placed < (1 + self.turnovers) * total:
            while is_full():
                ended = chance.choice(sorted(running))
                free = sorted(free + running.pop(ended))
                yield ended, None, False
            job = free[:size] if self.takes_first_free else chance.sample(free, size)
            free = sorted(set(free) - set(job))
            number, placed, size = number + 1, placed + size, chance.randint(*self.sizes)
            running[number] = sorted(job) if self.in_name_order else job
            yield number, running[number], is_full()
        for ended in running:
            yield ended, None, False


@dataclass
class Outcome:
    moments: list[tuple[list[Job], Routes]]  # each time that the cluster was full
    changes: int = 0
    others_moved: int = 0
    is_restored: bool = False


def play(schedule: Schedule, sim: Simulator, fm: Daemon, before: Routes) -> Outcome:
    """Tells fm of the schedule's jobs, and reads the tables back after each change."""
    outcome, routes = Outcome([]), before
    running: dict[int, Job] = {}
    for number, job, is_full in schedule.events(before.cabling.servers):
        result = (fm.fmctl("job", "add", number, ",".join(job)) if job
                  else fm.fmctl("job", "remove", number))
        assert result.returncode == 0, result.stderr
        running.pop(number, None)
        earlier, routes = routes, Routes(sim, before.cabling)
        outcome.changes += 1
        outcome.others_moved += routes.moved_since(earlier, running.values())
        if job:
            running[number] = job
        if is_full:
            outcome.moments.append((list(running.values()), routes))
    outcome.is_restored = routes.lfts == before.lfts
    return outcome
