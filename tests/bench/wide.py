"""Times every fmctl command, HTTP path, SA record type, import, export and reload on a small and a
large fabric of each family. Exits 1 if some time grows much faster than it has reason to.

The fabric lacks some cables, has a tenant for each 64 hosts, and its hosts run IPoIB. Another
--seed gives other cables, tenants and questions.
"""
import argparse
import contextlib
import itertools
import math
import random
import re
import statistics
import struct
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harness.daemon import FMCTL, Daemon
from harness.fmsim import Simulator, Word
from harness.processes import ROOT, stop, wait_until
from harness.web import LISTEN, port_of

PATIENCE = 900
TENANT_SIZE = 64
SHARE_CUT = 0.002
# A time may grow so many times as much as its reason, and beyond that by what noise can do.
LEEWAY, NOISE_MS = 3, 5
MOST_REPEATS, SECONDS_FOR_EACH = 7, 1.5
# fm sends an HTTP reply again for ten times as long as it took to make. A slow one is timed once.
REST_FACTOR = 10
HTTP_ROUNDS = 3
SETTLING_SECONDS = 0.3
# A row is of the first kind whose pattern begins its name.
KINDS = {"a host's reboot": "CPU", "HTTP": "GET", "SA": "SA",
         "import, export, check": "fmctl (import|export|check|cabling)",
         "reload, plan": "fmctl (reload|confirm|plan)",
         "maintenance": "fmctl (handover|release|adaptive|drain|undrain|port)",
         "sweep, routing": "fmctl (sweep$|rebalance|route)", "other commands": "fmctl"}

GET, SET, GET_TABLE, GET_TRACE, GET_MULTI, DELETE = 0x01, 0x02, 0x12, 0x13, 0x14, 0x15
NO_RESOURCES, LARGEST_REPLY = 0x0100, 64 << 20
PREFIX = 0xfe80 << 48
IB_TABLES = {"Node": 0x11, "PortInfo": 0x12, "SLtoVL": 0x13, "SwitchInfo": 0x14, "LFT": 0x15,
             "MFT": 0x17, "SMInfo": 0x18, "Link": 0x20, "GUIDInfo": 0x30, "P_KeyTable": 0x33,
             "VLArbitration": 0x36}
OPA_TABLES = {name: number for name, number in IB_TABLES.items()
              if name not in ("SLtoVL", "GUIDInfo")} | {
    "SCtoSC": 0x13, "SLtoSC": 0x80, "SCtoSL": 0x81, "SCtoVLnt": 0x82, "SCtoVLt": 0x83,
    "BufferControl": 0x8c}
CLASS, NODE, LINK, SERVICE = 0x01, 0x11, 0x20, 0x31
PATH, MEMBER, TRACE, MULTIPATH = 0x35, 0x38, 0x39, 0x3a
INFORM, SUBSCRIPTIONS, VF_INFO, FABRIC_INFO = 0x03, 0xf3, 0x89, 0x8d

# Gives its seconds, and the bytes of its answer.
Action = Callable[[], tuple[float, int]]
Step = tuple[str, bool, Action]  # a row's name, its 'reads_all', and what is timed


@dataclass
class Row:
    """'reads_all' is for work that has to look at the whole fabric, or a file as large."""
    reads_all: bool
    ms: list[float] = field(default_factory=list)
    main_ms: list[float] = field(default_factory=list)
    size: int = 0


@dataclass
class Host:
    name: str
    description: str
    guid: int
    port_guid: int


class Site:
    """A simulated fabric with its files, and fm as its master."""

    def __init__(self, sim: Simulator, is_omni_path: bool, seed: int, only: str) -> None:
        self.sim, self.is_omni_path, self.only = sim, is_omni_path, only
        self.choose = random.Random(seed)
        self.rows: dict[str, Row] = {}
        dump = sim.ctl("dump")
        self.dump = sim.scratch / "fabric.txt"
        self.hosts = [
            Host(text.split()[0], text, int(guid, 16), int(port_guid, 16)) for guid, text, port_guid
            in re.findall(r'^Ca\t\d+ "H-(\w+)"\s+# "(.*)"\n\[\d+\]\((\w+)\)', dump, re.M)]
        self.trunks = [
            f"{name}:{port}" for guid, name, ports in
            re.findall(r'^Switch.*?"S-(\w+)".*?# "([^" ]+).*\n((?:\[.*\n)+)', dump, re.M)
            for port, far in re.findall(r'^\[(\d+)\]\s+"S-(\w+)', ports, re.M) if guid < far]
        self.choose.shuffle(self.trunks)
        self.lost = [self.trunks.pop() for _ in range(math.ceil(len(self.trunks) * SHARE_CUT))]
        self.links = len(self.hosts) + len(self.trunks)
        others = self.choose.sample(self.hosts[1:], len(self.hosts) - 1)
        self.tenants = [others[i:i + TENANT_SIZE] for i in range(0, len(others), TENANT_SIZE)]
        self.fm = Daemon(sim, settings=self.settings())

    def write(self, name: str, text: str) -> Path:
        (self.sim.scratch / name).write_text(text)
        return self.sim.scratch / name

    def settings(self) -> str:
        """Tenants are listed by GUID or by name, and a few groups go by patterns."""
        def members(number: int, hosts: list[Host]) -> str:
            if number % 2:
                return "".join(f"<Description>{host.name}</Description>" for host in hosts)
            return f"<Guid>{' '.join(hex(host.port_guid) for host in hosts)}</Guid>"

        groups = "".join(f"<Group><Name>t{i}</Name>{members(i, hosts)}</Group>"
                         for i, hosts in enumerate(self.tenants))
        partitions = "".join(f"<Partition><Name>t{i}</Name><PKey>{i + 16:#x}</PKey><Full>t{i}"
                             "</Full><Limited>storage</Limited></Partition>"
                             for i in range(min(len(self.tenants), 8)))
        partitions += "".join(f"<Partition><Name>t{i}</Name><PKey>{i + 16:#x}</PKey><Full>t{i}"
                              "</Full></Partition>" for i in range(8, len(self.tenants)))
        return (f"{LISTEN}<SweepInterval>1h</SweepInterval>"
                "<Routing><RebalanceRate>0</RebalanceRate></Routing><Health><Interval>"
                f"1h</Interval><Rate>100000</Rate></Health><Groups>{groups}<Group><Name>"
                "storage</Name><Description>node*77</Description></Group></Groups><Partitions>"
                f"{partitions}<Partition><Name>default</Name><PKey>0x7fff</PKey><Full>storage"
                "</Full><Limited>all</Limited></Partition></Partitions>")

    def configure(self) -> None:
        self.fm.config.write_text(f"<Config>{self.settings()}</Config>")

    def bring_up(self) -> None:
        """Until the hosts have joined their groups, and each port's counters were read once. The
        cables go afterwards: routing a damaged tree from nothing is slow, and has its own row."""
        def slowly(condition: Callable[[], object], what: str) -> None:
            def is_so() -> bool:
                time.sleep(0.5)
                return bool(condition())
            wait_until(is_so, what, PATIENCE)

        slowly(lambda: self.fm.fmctl("status").returncode == 0, "bring-up")
        for cable in self.lost:
            self.sim.ctl("unlink", cable)
        self.dump.write_text(self.sim.ctl("dump"))
        self.settle()
        self.sim.ctl("hosts", "1s")
        slowly(lambda: self.sim.counts()["hosts_joined"] >= len(self.hosts), "the joins")
        slowly(lambda: self.fm.ask("health")["polling"]["rounds"] > 0, "a round of polling")

    def settle(self) -> None:
        """Until fm is idle, and every cable's link is Active."""
        def is_calm() -> bool:
            status = self.fm.ask("status")
            return bool(not status["sweeping"] and status["active_links"] == self.links)
        wait_until(is_calm, "a calm fabric", PATIENCE)

    def main_thread_ms(self) -> float:
        pid = self.fm.process.pid
        return int(Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]) / 1e6

    def wants(self, name: str) -> bool:
        return re.search(self.only, name) is not None

    def note(self, name: str, reads_all: bool, action: Action) -> float:
        """Returns the seconds."""
        row = self.rows.setdefault(name, Row(reads_all))
        before = self.main_thread_ms()
        seconds, row.size = action()
        row.ms.append(seconds * 1000)
        row.main_ms.append(self.main_thread_ms() - before)
        return seconds

    def repeat(self, *steps: Step) -> None:
        """The steps take turns, since one may undo another."""
        start = time.monotonic()
        for _ in range(MOST_REPEATS if any(self.wants(step[0]) for step in steps) else 0):
            for step in steps:
                self.note(*step)
            if time.monotonic() - start > SECONDS_FOR_EACH * len(steps):
                break

    def fmctl(self, *words: Word, on_host: bool = False, may_refuse: bool = False) -> Action:
        command = [str(FMCTL), "--run-dir", str(self.fm.dir), *map(str, words)]

        def action() -> tuple[float, int]:
            start = time.perf_counter()
            result = subprocess.run(self.sim.command(*command) if on_host else command,
                                    capture_output=True, timeout=PATIENCE)
            assert result.returncode == 0 or (may_refuse and result.returncode == 1), \
                (words, result.stdout[-2000:], result.stderr[-2000:])
            return time.perf_counter() - start, len(result.stdout)
        return action

    def time_fmctl(self, name: str, *words: Word, reads_all: bool = False, on_host: bool = False,
                   may_refuse: bool = False) -> None:
        """The words of the name that are not in capitals begin the command."""
        given = [word for word in name.split() if not word.isupper()]
        self.repeat((f"fmctl {name}", reads_all,
                     self.fmctl(*given, *words, on_host=on_host, may_refuse=may_refuse)))


def time_questions(site: Site) -> None:
    a, b = (host.name for host in site.tenants[1][:2])
    switch = site.choose.choice(site.trunks).split(":")[0]
    for name in ("status", "events", "sweeps", "qos", "nodes", "links", "groups", "sms", "counters",
                 "holds", "service list"):
        site.time_fmctl(name)
    site.time_fmctl("partitions", reads_all=True)
    site.time_fmctl("health", reads_all=True, may_refuse=True)
    site.time_fmctl("health --clear", reads_all=True, may_refuse=True)
    site.time_fmctl("--json nodes")
    site.time_fmctl("--json links")
    for name, words in {"explain NODE": [a], "explain NODE OTHER": [a, b], "path FROM TO": [a, b],
                        "qos FROM TO": [a, b], "nodes NODE": [a], "links SWITCH": [switch],
                        "lft SWITCH": [switch], "groups MLID": ["0xc000"]}.items():
        site.time_fmctl(name, *words)
    site.time_fmctl("groups GROUP", "t1", reads_all=True)
    site.time_fmctl("partitions PARTITION", "t1", reads_all=True)
    site.time_fmctl("nodes MISTAKE", "nodde00017", reads_all=True, may_refuse=True)
    site.time_fmctl("resolve NAME", a)
    site.time_fmctl("resolve --sa NAME", a, on_host=True, reads_all=True)
    site.time_fmctl("resolve NAMES", *(host.name for host in site.hosts[1::16]))
    site.time_fmctl("service list --sa", on_host=True)
    site.repeat(*((f"fmctl service {verb}", False, site.fmctl("service", verb, "x", on_host=True))
                  for verb in ("register", "keepalive", "delete")))


def time_files(site: Site) -> None:
    guids = [[hex(host.port_guid) for host in hosts] for hosts in site.tenants]
    partitions = site.write("partitions.conf", "Default=0x7fff, ipoib : ALL;\n" + "".join(
        f"t{i}={i + 16:#x}, ipoib, defmember=full :\n" + ",\n".join(members) + ";\n"
        for i, members in enumerate(guids)))
    qos = site.write("qos-policy.conf", "port-groups\n" + "".join(
        f"port-group\nname: q{i}\n" + "".join(f"port-guid: {guid}\n" for guid in members) +
        "end-port-group\n" for i, members in enumerate(guids)) +
        "end-port-groups\nqos-levels\nqos-level\nname: DEFAULT\nsl: 0\nend-qos-level\nqos-level\n"
        "name: other\nsl: 1\nend-qos-level\nend-qos-levels\nqos-match-rules\n" + "".join(
        f"qos-match-rule\nsource: q{i}\nqos-level-name: other\nend-qos-match-rule\n"
        for i in range(len(guids))) + "end-qos-match-rules\n")
    opa_fm = site.write("opafm.xml", (ROOT / "tests/import/opafm.xml").read_text().replace(
        "</DeviceGroups>", "".join(
            f"<DeviceGroup><Name>t{i}</Name>" +
            "".join(f"<PortGUID>{guid}</PortGUID>" for guid in members) + "</DeviceGroup>\n"
            for i, members in enumerate(guids)) + "</DeviceGroups>", 1).replace(
        "</VirtualFabrics>", "".join(
            f"<VirtualFabric><Name>t{i}</Name><Enable>1</Enable><PKey>{i + 16:#x}</PKey><Security>1"
            f"</Security><Member>t{i}</Member><Application>Rest</Application></VirtualFabric>\n"
            for i in range(len(guids))) + "</VirtualFabrics>", 1))
    site.time_fmctl("import PARTITIONS", partitions, reads_all=True, may_refuse=True)
    site.time_fmctl("import PARTITIONS QOS", partitions, qos, reads_all=True, may_refuse=True)
    site.time_fmctl("import OPAFM", opa_fm, reads_all=True, may_refuse=True)
    site.time_fmctl("check FILE", site.fm.config, reads_all=True)
    site.time_fmctl("cabling FABRIC", site.dump, reads_all=True)
    for form in ("ibnetdiscover", "graphviz", "slurm"):
        site.time_fmctl(f"export {form}", reads_all=True)
        site.time_fmctl(f"export {form} FABRIC", site.dump, reads_all=True)


def time_reloads(site: Site) -> None:
    def after_a_swap(*words: Word) -> Action:
        """Two hosts change tenants."""
        def action() -> tuple[float, int]:
            ours, theirs = site.choose.sample(site.tenants, 2)
            ours[-1], theirs[-1] = theirs[-1], ours[-1]
            site.configure()
            return site.fmctl(*words)()
        return action

    site.repeat(("fmctl reload, two ports", True, after_a_swap("reload")))
    site.repeat(("fmctl reload, no change", True, site.fmctl("reload")))
    site.repeat(("fmctl reload --confirm-within", True,
                 after_a_swap("reload", "--confirm-within", "10m")),
                ("fmctl confirm", True, site.fmctl("confirm")))
    site.repeat(("fmctl plan, two ports", True, after_a_swap("plan")))


def time_a_reboot(site: Site) -> None:
    """In CPU time of all fm's threads, until the host is in its groups again."""
    def reboot() -> tuple[float, int]:
        cable = f"{site.choose.choice(site.hosts[1:]).name}:1"
        before = site.fm.cpu_seconds()
        for verb, joined in (("unlink", len(site.hosts) - 1), ("relink", len(site.hosts))):
            site.sim.ctl(verb, cable)
            time.sleep(SETTLING_SECONDS)
            wait_until(lambda: bool(site.sim.counts()["hosts_joined"] == joined), "the joins")
        time.sleep(SETTLING_SECONDS)
        return site.fm.cpu_seconds() - before, 1

    name = "CPU: a host goes down and returns"
    for _ in range(MOST_REPEATS * site.wants(name)):
        site.note(name, False, reboot)


def time_orders(site: Site) -> None:
    """Each round takes another link, since no routes return to one that they have left."""
    link = ""

    def order(verb: str, on_new_link: bool) -> Step:
        def action() -> tuple[float, int]:
            nonlocal link
            if on_new_link:
                link = site.trunks.pop()
                site.settle()
            return site.fmctl(*verb.split(), link)()
        return f"fmctl {verb} LINK", True, action

    site.repeat(("fmctl handover, with no standby", False, site.fmctl("handover", may_refuse=True)))
    site.time_fmctl("release LINK", site.trunks[0], may_refuse=True)
    site.time_fmctl("adaptive-routing off", may_refuse=True, reads_all=True)
    site.repeat(order("drain", True), order("undrain", False))
    site.repeat(order("port disable", True), order("port enable", False))
    site.repeat(order("port bounce", True))


def time_routing(site: Site, also_offline: bool) -> None:
    """Each of these has as many table entries to go through as there are switches times LIDs. None
    is repeated, since a second rebalance would have less to do. The lost cables return first, so
    only `route` has the long search for the best routes of a damaged tree."""
    for cable in site.lost:
        site.sim.ctl("relink", cable)
    site.links += len(site.lost)
    commands: list[list[Word]] = [["sweep"], ["rebalance", "--dry-run"], ["rebalance"]]
    for words in commands + [["route", site.dump]] * also_offline:
        name = "fmctl " + " ".join("FABRIC" if word == site.dump else str(word) for word in words)
        if site.wants(name):
            site.settle()
            site.note(name, True, site.fmctl(*words))


def time_http(site: Site) -> None:
    a, b = (hex(host.guid) for host in site.tenants[1][:2])
    paths = {"/": False, "/api/status": False, "/api/events": False, "/api/health": True,
             f"/api/path?from={a}&to={b}": False, "/api/map": False, "/metrics": True,
             "/metrics/ports": False}
    port = port_of(site.fm)
    fresh_at = dict.fromkeys(paths, 0.0)

    def fetch(path: str) -> tuple[float, int]:
        start = time.perf_counter()
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://127.0.0.1:{port}{path}", timeout=PATIENCE) as response:
            size = len(response.read())
        return time.perf_counter() - start, size

    for path in list(paths) * HTTP_ROUNDS:
        name = f"GET {path.split('?')[0]}"
        if site.wants(name) and fresh_at[path] < math.inf:
            time.sleep(max(fresh_at[path] - time.monotonic(), 0))
            seconds = site.note(name, paths[path], lambda: fetch(path))
            rest = REST_FACTOR * seconds
            fresh_at[path] = time.monotonic() + rest if rest < SECONDS_FOR_EACH else math.inf


def sa_request(method: int, attribute: int, components: int = 0, record: bytes = b"",
               is_omni_path: bool = False) -> bytes:
    """With the SA_Key that is the default."""
    versions = (0x80, 0x80) if is_omni_path else (1, 2)
    header = struct.pack(">BBBBHHQHHI12xQHHQ", versions[0], 3, versions[1], method, 0, 0, 0,
                         attribute, 0, 0, 1, 0, 0, components)
    return (header + record).ljust(256, b"\0")


def sa_requests(site: Site) -> Iterator[list[tuple[str, bool, bytes]]]:
    """Those in one list take turns."""
    opa = site.is_omni_path
    # Storage may talk to every host.
    a, b = [host for host in site.tenants[1] if not host.name.endswith("77")][:2]
    leaf = site.fm.ask("links", a.name)["links"][0]["to"]
    lid_a, lid_b, own = (site.fm.lid(host.name) for host in (a, b, site.hosts[0]))
    gid_a, gid_b, gid_own = (struct.pack(">QQ", PREFIX, host.port_guid)
                             for host in (a, b, site.hosts[0]))
    switch = struct.pack(">I" if opa else ">H", site.fm.lid(leaf))
    for name, attribute in (OPA_TABLES if opa else IB_TABLES).items():
        yield [(f"{name}, one switch", False, sa_request(GET_TABLE, attribute, 1, switch, opa))]
        yield [(f"{name}, all", True, sa_request(GET_TABLE, attribute, 0, b"", opa))]
    ends = bytes(40) + struct.pack(">HH", lid_b, lid_a)
    broadcast = struct.pack(">HHH6xI", 0xff12, 0x401b, 0x8001 if opa else 0xffff, 0xffffffff)
    node = bytes(16) + struct.pack(">QQ", a.guid, a.port_guid) + bytes(12) + a.description.encode()
    for name, reads_all, request in [
            ("ClassPortInfo", False, sa_request(GET, CLASS)),
            ("Node by port GUID", False, sa_request(GET_TABLE, NODE, 1 << 8, node)),
            ("Node by node GUID", False, sa_request(GET_TABLE, NODE, 1 << 7, node)),
            ("Node by description", True, sa_request(GET_TABLE, NODE, 1 << 14, node)),
            ("Link by far end", False, sa_request(
                GET_TABLE, LINK, 1 << 4 if opa else 1 << 3,
                bytes(8 if opa else 4) + switch, opa)),
            ("Path by LIDs", False, sa_request(GET, PATH, 3 << 4, ends)),
            ("Path by GIDs", False, sa_request(GET, PATH, 3 << 2, bytes(8) + gid_b + gid_a)),
            ("Path to all", False, sa_request(GET_TABLE, PATH, 1 << 5,
                                              bytes(42) + struct.pack(">H", own))),
            ("Path to all of a tenant", True, sa_request(GET_TABLE, PATH, 1 << 5, ends)),
            ("MultiPath", False, sa_request(GET_MULTI, MULTIPATH, 3 << 19,
                                            bytes(15) + b"\1\1" + bytes(7) + gid_a + gid_b)),
            ("MCMember of a group", False, sa_request(GET_TABLE, MEMBER, 1, broadcast)),
            ("MCMember of a port", False, sa_request(GET_TABLE, MEMBER, 2, bytes(16) + gid_a)),
            ("MCMember, all", False, sa_request(GET_TABLE, MEMBER)),
            ("Service, all", False, sa_request(GET_TABLE, SERVICE)),
            ("InformInfoRecord, all", False, sa_request(GET_TABLE, SUBSCRIPTIONS))] + opa * [
            ("Trace", False, sa_request(GET_TRACE, TRACE, 3 << 4, ends, True)),
            ("VFInfo, all", False, sa_request(GET_TABLE, VF_INFO, is_omni_path=True)),
            ("FabricInfo", True, sa_request(GET, FABRIC_INFO, is_omni_path=True))]:
        yield [(name, reads_all, request)]
    member = broadcast + gid_own + bytes(16) + b"\2"
    yield [(f"MCMember, {verb}", False, sa_request(method, MEMBER, 0x10003, member))
           for verb, method in (("join", SET), ("leave", DELETE))]
    yield [(f"InformInfo, {verb}", False, sa_request(SET, INFORM, 0, bytes(16) + struct.pack(
        ">HH2xBBHH", 0xffff, 0, 1, verb == "subscribe", 0xffff, 66) + b"\0\0\1\0\0\xff\xff\xff"))
        for verb in ("subscribe", "cancel")]


def time_sa(site: Site) -> None:
    command = site.sim.command(sys.executable, ROOT / "tests/bench/sa_timer.py",
                               site.fm.lid(site.hosts[0].name), 2 if site.is_omni_path else 0)
    timer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def asking(name: str, request: bytes) -> Action:
        def action() -> tuple[float, int]:
            assert timer.stdin and timer.stdout
            print(request.hex(), file=timer.stdin, flush=True)
            seconds, size, status = timer.stdout.readline().split()
            # A table beyond SA/MaxReplyMiB is refused.
            assert int(status) in (0, NO_RESOURCES), f"{name}: status {int(status):#x}"
            return float(seconds), 0 if int(status) else int(size)
        return action

    try:
        for requests in sa_requests(site):
            site.repeat(*((f"SA {name}", reads_all, asking(name, request))
                          for name, reads_all, request in requests))
    finally:
        stop(timer)


@contextlib.contextmanager
def site_of(shape: str, is_omni_path: bool, seed: int, only: str) -> Iterator[Site]:
    with tempfile.TemporaryDirectory() as scratch, Simulator(
            shape, Path(scratch), "--clean", "--seed", seed, "--hosts-ipv6", "on",
            *["--omni-path"] * is_omni_path) as sim:
        site = Site(sim, is_omni_path, seed, only)
        site.bring_up()
        yield site
        site.fm.stop()


@dataclass
class Result:
    hosts: int
    entries: int  # of all LFTs
    rows: dict[str, Row]
    by_entries: set[str]  # the rows whose work goes by those


def measure(shape: str, family: str, options: argparse.Namespace) -> Result:
    start = time.monotonic()
    with site_of(shape, family == "Omni-Path", options.seed, options.only) as site:
        up = time.monotonic()
        for part in (time_a_reboot, time_questions, time_http, time_sa, time_files, time_reloads,
                     time_orders):
            part(site)
        others = set(site.rows)
        # `route` needs no daemon, and both families have the same cables.
        time_routing(site, also_offline=family == options.families[0])
        switches = site.fm.ask("status")["switches"]
        print(f"{family}, {shape}: up in {up - start:.0f} s,",
              f"timed in {time.monotonic() - up:.0f} s", file=sys.stderr)
        return Result(len(site.hosts), switches * (switches + len(site.hosts)), site.rows,
                      set(site.rows) - others)


@dataclass
class Verdict:
    name: str
    few_ms: float
    many_ms: float
    bound_ms: float
    size: str

    @property
    def share(self) -> float:
        return self.many_ms / self.bound_ms


def judge(name: str, small: Result, large: Result) -> Verdict:
    few, many = small.rows[name], large.rows[name]
    is_refused = name.startswith("SA") and not many.size
    answers = (LARGEST_REPLY if is_refused else many.size) / max(few.size, 1)
    reason = max(answers, 1, large.hosts / small.hosts * few.reads_all,
                 large.entries / small.entries * (name in small.by_entries))
    few_ms = statistics.median(few.ms)
    return Verdict(name, few_ms, statistics.median(many.ms), LEEWAY * reason * few_ms + NOISE_MS,
                   "too large" if is_refused else f"{many.size:,}")


def print_table(heads: list[str], rows: list[list[str]], texts: int) -> None:
    """In Markdown. The first columns are text, and the others figures."""
    widths = [max(map(len, column)) for column in zip(heads, *rows)]
    rule = ["-" * width if i < texts else ":".rjust(width, "-") for i, width in enumerate(widths)]
    print()
    for row in (heads, rule, *rows):
        print("|", " | ".join(cell.ljust(width) if i < texts else cell.rjust(width)
                              for i, (cell, width) in enumerate(zip(row, widths))), "|", flush=True)


def report(family: str, small: Result, large: Result) -> list[Verdict]:
    verdicts = [judge(name, small, large) for name in small.rows]
    print_table([f"{family}, medians", f"ms, {small.hosts:,} hosts", f"ms, {large.hosts:,} hosts",
                 "bound", "main thread", "bytes", "verdict"],
                [[it.name, f"{it.few_ms:,.2f}", f"{it.many_ms:,.2f}", f"{it.bound_ms:,.0f}",
                  f"{statistics.median(large.rows[it.name].main_ms):,.1f}", it.size,
                  "MISSED" if it.share > 1 else "met"] for it in verdicts], 1)
    return verdicts


def summarise(families: dict[str, list[Verdict]]) -> None:
    """Of the large fabric."""
    def kind_of(verdict: Verdict) -> str:
        return next(kind for kind, pattern in KINDS.items() if re.match(pattern, verdict.name))

    rows = []
    for kind, (family, verdicts) in itertools.product(KINDS, families.items()):
        if own := [verdict for verdict in verdicts if kind_of(verdict) == kind]:
            slowest = max(own, key=lambda verdict: verdict.many_ms)
            rows.append([kind, family, slowest.name, f"{slowest.many_ms:,.1f}",
                         f"{statistics.median(verdict.many_ms for verdict in own):,.1f}",
                         f"{sum(verdict.share <= 1 for verdict in own)} of {len(own)}",
                         f"{max(verdict.share for verdict in own):.0%}"])
    print_table(["Work", "Family", "Slowest row", "Its ms", "Median ms", "Within bounds",
                 "Most of a bound"], rows, 3)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs=2, default=["ft2:36", "ft3:56"])
    parser.add_argument("--families", nargs="+", choices=["InfiniBand", "Omni-Path"],
                        default=["InfiniBand", "Omni-Path"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="a pattern for the names of the rows")
    options = parser.parse_args()
    families = {family: report(family, *(measure(shape, family, options)
                                         for shape in options.shapes))
                for family in options.families}
    summarise(families)
    return int(any(verdict.share > 1 for verdicts in families.values() for verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
