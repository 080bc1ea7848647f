"""Records what a release stores and shows, so that later versions can be held to it.

  release.py FOLDER     which holds a config with every element, and the files that it names
"""
import json
import re
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any, Iterator

from harness.daemon import FM, FMCTL, Daemon, run
from harness.fmsim import FMSIM, Json, Simulator
from harness.processes import ROOT, wait_until
from harness.rivals import wait_until_warm
from harness.web import fetch, port_of

STANDBY, WITNESS = "node00006", "node00003"
SUBSCRIBER = ROOT / "tests/fmsim/probes/subscriber.py"
GID_IN_SERVICE_TRAP = 64
# Their keys are data, or diagnostics that may change.
FREE_FORM = {"counters.counters", "check.settings", "check.changed", "health.counts"}
QUESTIONS = """status; nodes; links; lft leaf000; path node00001 node00007; resolve node00001 db;
    groups; groups 0xc000; partitions data; qos node00001 node00002; service list; sms; counters;
    sweep; sweeps; events; rebalance --dry-run; health; explain node00001 node00007; holds; cabling;
    export slurm; reload --confirm-within 1h; confirm; undrain leaf001:3"""


class Site:
    """A copy of a release's files, and its fabric."""

    def __init__(self, release: Path, scratch: Path) -> None:
        self.files = shutil.copytree(release, scratch / "site")
        (self.files / "fm.keys").chmod(0o600)
        self.config = self.files / "fm.xml"
        self.state = scratch / "state"
        self.state.mkdir()
        self.sim = Simulator(self.files / "cabling.txt", scratch)

    def start(self, config: Path | None = None) -> Daemon:
        # The path goes into the stored events.
        short = (config or self.config).relative_to(self.sim.scratch)
        return Daemon(self.sim, "--config", short, "--state-dir", self.state).wait_until_master()

    def restore_state(self) -> None:
        for file in self.state.glob("state.db*"):
            file.unlink()
        with closing(sqlite3.connect(self.state / "state.db")) as database:
            database.executescript((self.files / "state.sql").read_text())

    def dump_state(self) -> str:
        with closing(sqlite3.connect(self.state / "state.db")) as database:
            lines = [f"PRAGMA {name} = {database.execute(f'PRAGMA {name}').fetchone()[0]};"
                     for name in ("application_id", "user_version")]
            return "\n".join([*lines, *database.iterdump(), ""])

    def settings(self) -> Any:
        printed = run(FMCTL, "--json", "check", self.config).stdout
        return json.loads(printed.replace(f"{self.files}/", ""))["settings"]

    def populate(self, fm: Daemon) -> None:
        """Gives the SM something of each kind to keep."""
        self.sim.ctl("hosts")
        self.sim.output(FMCTL, "service", "register", "db", "--key", "k", host=WITNESS)
        self.sim.output(sys.executable, SUBSCRIBER, fm.lid("node00000"), GID_IN_SERVICE_TRAP, 0,
                        host=WITNESS)
        fm.ask("drain", "leaf001:3")
        self.sim.wait_sound()

    def kept(self, fm: Daemon) -> Json:
        """What comes from the state directory, as a user sees it."""
        subscriptions = self.sim.output("saquery", "--smkey", 1, "IIR", host=WITNESS)
        groups = fm.ask("groups")["multicast_groups"]
        return {
            "lids": {node["port_guid"]: node["lid"] for node in fm.ask("nodes")["nodes"]},
            "groups": {row["mgid"]: f"{row['mlid']}, {row['members']} members" for row in groups},
            "services": [f"{row['name']} {row['id']} {row['gid']}"
                         for row in fm.ask("service", "list")["services"]],
            "subscriptions": re.findall(r"trap_num\.+(\d+)", subscriptions),
            "holds": [f"{row['reason']} {row['from_guid']}:{row['from_port']}"
                      for row in fm.ask("holds")["holds"]],
            "first_event": fm.ask("events", "--since", "2000-01-01")["events"][0]["text"],
        }


def keys_of(path: str, value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from keys_of(f"{path}[]", item)
    elif isinstance(value, dict) and path not in FREE_FORM:
        for key, item in value.items():
            yield f"json {path}.{key}"
            yield from keys_of(f"{path}.{key}", item)


def command_lines() -> Iterator[str]:
    usage = run(FMCTL, "--help").stdout
    listed = "".join(re.findall(r"^Commands.*:\n((?:  .*\n)+)", usage, re.M))
    helps = {f"fmctl {name}": run(FMCTL, *name.split(), "--help").stdout
             for name in re.findall(r"^  ([a-z-]+(?: [a-z-]+)?) ", listed, re.M)}
    helps |= {program.name: run(program, "--help").stdout for program in (FM, FMSIM)}
    for command, text in helps.items():
        options = set(re.findall(r"(?:^  |\[)(--[a-z][a-z-]+)", text, re.M))
        yield f"command {command}"
        yield from (f"command {command} {option}" for option in options - {"--help", "--version"})


def metrics(fm: Daemon) -> Iterator[str]:
    for route in "/metrics", "/metrics/ports":
        page = fetch(port_of(fm), route)[1]
        for name, labels in re.findall(r"^(fm_\w+)(\{.*\})? ", page, re.M):
            yield f"metric {route} {name}"
            yield from (f"metric {route} {name} {label}"
                        for label in re.findall(r'(\w+)="[^"]*"', labels))


def answers(site: Site, fm: Daemon) -> Iterator[str]:
    draft = site.files / "draft.xml"
    draft.write_text(re.sub("<Full>(front|all)</Full>", "", site.config.read_text()))
    dump = site.files / "cabling.txt"
    questions: list[list[Any]] = [question.split() for question in QUESTIONS.split(";")]
    questions += [["plan", draft], ["check", draft], ["route", dump, "--without", "spine000"],
                  ["import", ROOT / "tests/import/opensm.conf"]]
    for words in questions:
        yield from keys_of(words[0], fm.ask(*words))


def interface(site: Site, fm: Daemon) -> set[str]:
    """The names that programs rely on. Some show only with a standby or a fault."""
    standby = Daemon(site.sim, "--config", site.config, "--priority", 1, host=STANDBY)
    wait_until_warm(fm)
    site.sim.ctl("unlink", "leaf003:4")

    def both_faults_show() -> bool:
        site.sim.ctl("errors", "leaf002:3", "PortRcvErrors", 500)
        health = fm.ask("health")
        return health["polling"]["rounds"] > 2 and {"errors", "miscabled"} <= set(health["counts"])
    wait_until(both_faults_show)
    names = {*command_lines(), *metrics(fm), *answers(site, fm)}
    names |= {*keys_of("status", standby.ask("status")), *keys_of("handover", fm.ask("handover"))}
    standby.stop()
    return names


def record(release: Path, scratch: Path) -> None:
    site = Site(release, scratch)
    with site.sim:
        fm = site.start()
        site.populate(fm)
        expected = {"settings": site.settings(), "kept": site.kept(fm)}
        fm.stop()
        (release / "state.sql").write_text(site.dump_state())
        (release / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")

        fm = site.start()
        (release / "interface.txt").write_text("\n".join([*sorted(interface(site, fm)), ""]))
        fm.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        record(Path(sys.argv[1]), Path(directory))
