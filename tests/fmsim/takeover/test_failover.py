"""Whole fm programs that succeed each other and OpenSM, and their state directory."""
import contextlib
import resource
import sys
from pathlib import Path
from typing import Callable, Iterator

import pytest

from harness.daemon import FM, FMCTL, Daemon
from harness.fmsim import PROBES, Simulator
from harness.ibsim import Ibsim, generate
from harness.processes import PATIENCE, stop, wait_until
from harness.rivals import (Fabric, is_managed_from, lids, memberships, others, routes,
                            start_opensm, state_on, wait_until_warm)

SHAPE = "ft2:4"
FIRST, SECOND, WITNESS = "node00000", "node00006", "node00003"
NEIGHBOUR = "node00001"  # on the switch that has FIRST on its port 1
FULL_AT = 16384  # bytes in one file; the log stays below that

Serve = Callable[..., Simulator]


@pytest.fixture(params=["ibsim", "fmsim"])
def fabric(request: pytest.FixtureRequest, serve: Serve, tmp_path: Path) -> Iterator[Fabric]:
    with contextlib.ExitStack() as stack:
        yield (serve(SHAPE, "--clean") if request.param == "fmsim" else
               stack.enter_context(Ibsim(generate(SHAPE, tmp_path / "net"), tmp_path)))


def wait_for_one_master(fabric: Fabric, master: str, standby: str | None = None,
                        sweeps: bool = True) -> None:
    expected = {master: "MASTER"} | ({standby: "STANDBY"} if standby else {})
    wait_until(lambda: (not sweeps or is_managed_from(fabric, master, WITNESS)) and all(
        state_on(fabric, host, WITNESS) == state for host, state in expected.items()),
        f"the roles {expected}")


def host_routes(fabric: Fabric) -> set[tuple[str, str, str]]:
    """OpenSM's routes between switches' own LIDs close a credit loop, so they are not sound."""
    ports = fabric.output("ibnetdiscover", "-p", host=WITNESS).splitlines()
    hosts = {int(line.split()[1]) for line in ports if line.startswith("CA")}
    return {route for route in routes(fabric, WITNESS) if int(route[1], 16) in hosts}


def services(fm: Daemon) -> list[str]:
    return [service["name"] for service in fm.ask("service", "list")["services"]]


@pytest.mark.parametrize("fm_priority", [1, 9])
def test_fm_joins_opensm_takes_over_and_gives_back(fabric: Fabric, fm_priority: int) -> None:
    opensm = start_opensm(fabric, FIRST, "-p", 5)
    wait_for_one_master(fabric, FIRST)
    before = lids(fabric, WITNESS), host_routes(fabric)
    assert len(before[0]) == 14 and len(before[1]) == 48

    fm = Daemon(fabric, "--priority", fm_priority, host=SECOND)
    if fm_priority == 1:
        wait_for_one_master(fabric, FIRST, SECOND)
        stop(opensm)
    fm.wait_until_master()
    assert (lids(fabric, WITNESS), host_routes(fabric)) == before

    # If OpenSM stands by for a moment below its rank, it sends a trap. ibsim drops the repress and
    # has no timers, so that OpenSM never sweeps again.
    sweeps = fm_priority != 1 or isinstance(fabric, Simulator)
    if fm_priority == 1:
        start_opensm(fabric, FIRST, "-p", 5)
        wait_for_one_master(fabric, FIRST, SECOND, sweeps)
    else:
        wait_for_one_master(fabric, SECOND, FIRST)
    fm.stop()
    wait_for_one_master(fabric, FIRST, sweeps=sweeps)
    assert "handing over" in fm.log


def test_opensm_joins_fm_and_is_handed_the_subnet_on_request(fabric: Fabric) -> None:
    fm = Daemon(fabric, "--priority", 9, host=SECOND).wait_until_master()
    opensm = start_opensm(fabric, FIRST, "-p", 5)
    wait_for_one_master(fabric, SECOND, FIRST)
    wait_until(lambda: [sm["state"] for sm in others(fm)] == ["standby"], "the list of SMs")
    assert fm.ask("handover", FIRST)["master"]["name"].startswith(FIRST)
    wait_for_one_master(fabric, FIRST, SECOND)
    stop(opensm)
    wait_for_one_master(fabric, SECOND)
    assert fm.log.count("now master") == 2


@pytest.mark.threads
def test_fm_answers_other_sms_for_as_long_as_its_port_says_that_it_is_one(serve: Serve) -> None:
    """An SM that finds IsSM and gets no SMInfo holds up its sweep for all of its retries."""
    sim = serve(SHAPE)
    for attempt in range(3):  # the gaps, if there are any, are short
        log = sim.scratch / f"caller-{attempt}"
        caller = sim.start(sys.executable, PROBES / "sm_caller.py", 1, 1,
                           host=NEIGHBOUR, log=log)
        wait_until(lambda: "calling" in log.read_text(), "the caller")
        fm = Daemon(sim, host=FIRST).wait_until_master()
        guid = fm.ask("sms")["sms"][0]["port_guid"]
        wait_until(lambda: "seen" in log.read_text(), "the caller to see IsSM")
        fm.stop()
        assert caller.wait(PATIENCE) == 0, log.read_text()
        assert log.read_text().split() == ["calling", "seen", guid]


def test_a_standby_shadows_opensm(serve: Serve) -> None:
    sim = serve("ft2:8", "--clean", "--hosts", "--hosts-ipv6", "on")
    opensm = start_opensm(sim, FIRST, "-p", 5)
    wait_until(lambda: sim.counts()["hosts_joined"] == 32, "the joins")
    sim.output(FMCTL, "service", "register", "db", "--lease", "1h", host=WITNESS)
    before = memberships(sim, WITNESS)
    assert len(before) > 64

    fm = Daemon(sim, host=SECOND)
    fm.wait_for(state="standby")
    wait_until(lambda: fm.ask("counters")["counters"]["shadow.tables"] >= 3, "the shadow")
    assert "shadow" in fm.fmctl("sms").stdout
    opensm.kill()
    fm.wait_until_master()
    sim.wait_sound()
    wait_until(lambda: memberships(sim, WITNESS) == before, "the same members and MLIDs")
    assert services(fm) == ["db"]


@pytest.mark.threads
def test_two_fm_pass_the_subnet_and_its_state_to_and_fro(fabric: Fabric) -> None:
    first = Daemon(fabric, "--priority", 9, host=FIRST).wait_until_master()
    assert "no standby" in first.fmctl("handover").stderr
    second = Daemon(fabric, host=SECOND, settings="<SA><MaxGroups>99</MaxGroups></SA>")
    wait_until_warm(first)
    fabric.output(FMCTL, "service", "register", "db", "--lease", "1h", host=WITNESS)
    for fm in first, second:
        assert "differ in SA" in fm.fmctl("status").stdout
        assert "differs in SA" in fm.fmctl("sms").stdout
    assert "not master" in second.fmctl("handover").stderr
    assert "no other SM runs on" in first.fmctl("handover", WITNESS).stderr

    assert "is master now" in first.fmctl("handover", SECOND).stdout
    assert services(second.wait_until_master()) == ["db"]
    wait_until_warm(second)
    second.stop()
    assert "handed over" in first.wait_until_master().log
    assert services(first) == ["db"]
    first.stop()


def test_a_standby_says_what_it_does_not_know(serve: Serve) -> None:
    sim = serve(SHAPE)
    keys = sim.scratch / "keys"
    keys.touch(0o600)
    keys.write_text("peer_secret = the one that both began with\n")
    settings = f"<Security><KeyFile>{keys}</KeyFile></Security>"
    master = Daemon(sim, "--priority", 9, host=FIRST, settings=settings).wait_until_master()
    standby = Daemon(sim, host=SECOND, settings=settings)
    wait_until_warm(master)
    for words in (["partitions"], ["qos", FIRST, SECOND], ["resolve", FIRST], ["lft", "leaf000"],
                  ["path", FIRST, SECOND], ["explain", FIRST]):
        assert "a standby does not read" in standby.ask(*words)["error"], words
    assert standby.ask("groups")["multicast_groups"] is None

    keys.write_text("peer_secret = one that only the master has read\n")
    assert master.ask("reload")["applied"]
    assert any(problem["code"] == "no-replication-here" and "peer_secret" in problem["text"]
               for problem in standby.wait_for(health="degraded")["problems"])
    assert [sm["copy"] for sm in standby.ask("sms")["sms"] if sm["self"]] == ["other-key"]
    assert standby.ask("reload")["applied"]
    standby.wait_for(health="healthy")
    standby.stop()
    master.stop()


def test_state_survives_sigkill_and_a_bad_directory_stops_nothing(serve: Serve) -> None:
    sim = serve(SHAPE)
    fm = Daemon(sim, host=FIRST).wait_until_master()
    twin = sim.run(FM, "--config", fm.config, "--run-dir", sim.scratch / "run", "--state-dir",
                   fm.dir, host=SECOND)
    assert twin.returncode == 1 and "another fm keeps its state" in twin.stderr

    # A record shows in the file before it is committed, but not before the last commit is.
    for name in ("durable", "later"):
        sim.output(FMCTL, "service", "register", name, "--lease", "1h", host=WITNESS)
        wait_until(lambda: any(f"\0{name}\0".encode() in file.read_bytes()
                               for file in fm.dir.glob("state.db*")), "the write")
    fm.process.kill()
    fm.process.wait()
    again = Daemon(sim, "--state-dir", fm.dir, host=FIRST).wait_until_master()
    assert set(services(again)) - {"later"} == {"durable"}
    again.stop()

    blocked = Daemon(sim, "--state-dir", fm.config / "state", host=FIRST).wait_until_master()
    assert "state is not being saved" in blocked.fmctl("status").stdout
    blocked.stop()


def test_a_trap_storm_on_a_full_disk_loses_no_stored_lid(serve: Serve) -> None:
    sim = serve(SHAPE)
    first = Daemon(sim, host=FIRST).wait_until_master()
    before = lids(sim, FIRST)
    first.stop()

    fm = Daemon(sim, "--state-dir", first.dir, host=FIRST).wait_until_master()
    wait_until(lambda: (first.dir / "state.db-wal").stat().st_size, "the first write")
    resource.prlimit(fm.process.pid, resource.RLIMIT_FSIZE, (FULL_AT, FULL_AT))
    sim.ctl("storm", "leaf000:1", 129, 2000, "1ms")
    wait_until(lambda: "state is not being saved" in fm.fmctl("status").stdout, "the full disk")
    sim.ctl("unlink", "leaf001:3")
    sim.wait_sound()
    assert fm.log.count("state is not being saved") == 1
    fm.process.kill()
    fm.process.wait()

    sim.ctl("relink", "leaf001:3")
    sim.ctl("reboot", SECOND)
    sim.ctl("unlink", f"{WITNESS}:1")
    sim.ctl("reboot", WITNESS)
    again = Daemon(sim, "--state-dir", first.dir, host=FIRST).wait_until_master()
    sim.ctl("relink", f"{WITNESS}:1")
    again.wait_for(active_links=16)
    assert lids(sim, FIRST) == before and "cannot be used" not in again.log
