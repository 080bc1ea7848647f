"""Changing the config of a running fm."""
import json
import os
import re
import signal

import pytest

from harness.daemon import FMCTL, Daemon, run
from harness.marks import FAMILIES
from harness.processes import wait_until


def tenants(red="node0000[0-3]", blue="node0000[4-7]"):
    return "<Groups>%s</Groups><Partitions>%s</Partitions>" % (
        f"<Group><Name>red</Name><Description>{red}</Description></Group>"
        f"<Group><Name>blue</Name><Description>{blue}</Description></Group>",
        "<Partition><Name>red</Name><PKey>0x10</PKey><Full>red</Full></Partition>"
        "<Partition><Name>blue</Name><PKey>0x20</PKey><Full>blue</Full></Partition>")


def write(daemon, settings):
    daemon.config.write_text(f"<Config>{settings}</Config>")


def reload(daemon, settings, *options):
    write(daemon, settings)
    answer = daemon.ask("reload", *options)
    assert answer["applied"] and answer["sweep"], answer
    return answer


def sets_during(sim, action):
    before = sim.counts()["sets"]
    action()
    return sim.counts()["sets"] - before


def memberships(daemon):
    return {(member["name"], row["pkey"]): member["membership"]
            for row in daemon.ask("partitions")["partitions"]
            for member in daemon.ask("partitions", row["pkey"])["members"]}


@pytest.fixture
def start(serve):
    def start_master(settings="", *options):
        sim = serve("ft2:4", "--watch", "on", *options)
        daemon = Daemon(sim, settings=settings).wait_until_master()
        sim.wait_sound()
        return sim, daemon
    return start_master


def test_a_reload_writes_only_what_differs(start):
    sim, daemon = start(tenants())
    assert sets_during(sim, lambda: reload(daemon, tenants() + "<!-- the same -->")) == 0
    # One host leaves: its own table, and that of the switch port that faces it.
    assert sets_during(sim, lambda: reload(daemon, tenants(blue="node0000[4-6]"))) == 2
    timer = "<Links><HostHoqLife>67ms</HostHoqLife></Links>"
    assert sets_during(sim, lambda: reload(daemon, tenants(blue="node0000[4-6]") + timer)) == 8
    sim.wait_sound()
    daemon.stop()


@FAMILIES
def test_reloads_break_no_route_and_end_where_a_fresh_start_does(start, family):
    classes = ("<QoS><Class><Name>io</Name><SL>1</SL><Share>40%</Share><Partition>red</Partition>"
               "</Class></QoS>")
    sim, daemon = start("", *family)
    for settings in (tenants(), tenants() + classes, tenants("node0000[0-4]") + classes,
                     tenants() + "<Routing><Lanes>2</Lanes></Routing>", tenants()):
        answer = reload(daemon, settings)
        assert answer["config_sha256"] == daemon.ask("check", daemon.config)["config_sha256"]
        assert answer["config_sha256"] == daemon.ask("status")["config_sha256"]
        sim.wait_sound()
    assert daemon.ask("counters")["counters"]["route.healthy_moved"] == 0
    assert memberships(daemon) == memberships(start(tenants(), *family)[1])
    daemon.stop()


def test_a_bad_file_changes_nothing_and_says_why(start):
    sim, daemon = start(tenants())
    whole = daemon.config.read_text()
    in_force = daemon.ask("status")["config_sha256"]

    def refuse_all():
        for content, cause in [
                (None, "No such file"), ("", "empty"), (whole[:120], "not well-formed"),
                (whole.replace("0x20", "0x10"), "same <PKey>"),
                ("<Config><Cabling><Plan>absent</Plan></Cabling></Config>", "absent"),
                (f"<Config><Subnet><Lmc>1</Lmc></Subnet>{tenants('x')}</Config>",
                 "Subnet/Lmc changes from 0 to 1, which needs a restart")]:
            daemon.config.unlink(missing_ok=True)
            if content is not None:
                daemon.config.write_text(content)
            result = daemon.fmctl("reload")
            assert result.returncode == 1 and cause in result.stderr and cause in daemon.log
            assert daemon.ask("status")["config_sha256"] == in_force
        daemon.ask("sweep")

    assert sets_during(sim, refuse_all) == 0
    assert "is not in force" in daemon.fmctl("status").stdout
    daemon.config.write_text(whole)
    assert daemon.fmctl("reload").returncode == 0
    assert "is not in force" not in daemon.fmctl("status").stdout
    daemon.stop()


@pytest.mark.threads
def test_sighup_reloads_and_the_command_line_still_overrides(serve):
    daemon = Daemon(serve("ft2:4"), "--priority", 3).wait_until_master()
    write(daemon, "<Priority>9</Priority><LogLevel>debug</LogLevel>" + tenants())
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: memberships(daemon).get(("node00005 mlx5_0", "0x0020")), "the new key")
    assert daemon.ask("status")["priority"] == 3
    daemon.stop()


@FAMILIES
@pytest.mark.parametrize("before", ["", tenants("node0000[0-1]")], ids=["plain", "partitioned"])
def test_a_change_that_is_not_confirmed_is_undone(start, before, family):
    sim, daemon = start(before, *family)
    held = memberships(daemon)
    in_force = daemon.ask("status")["config_sha256"]
    assert reload(daemon, tenants(), "--confirm-within", "1h")["confirm_within_seconds"] > 3000
    assert memberships(daemon) != held and "rolled back in" in daemon.fmctl("status").stdout
    assert reload(daemon, tenants("node00002"))["confirm_within_seconds"]
    reload(daemon, tenants("node00003"), "--confirm-within", "10ms")
    daemon.wait_for(config_sha256=in_force)
    daemon.ask("sweep")
    assert memberships(daemon) == held
    late = daemon.fmctl("confirm")
    assert late.returncode == 1 and "was rolled back" in late.stderr
    sim.wait_sound("--paths", 50)
    daemon.stop()


def test_a_confirmed_change_stays(start):
    _, daemon = start()
    changed = reload(daemon, tenants(), "--confirm-within", "1h")["config_sha256"]
    assert daemon.ask("confirm") == {"confirmed": True, "config_sha256": changed}
    assert "rolled back" not in daemon.fmctl("status").stdout
    assert daemon.fmctl("confirm").returncode == 1
    daemon.stop()


@pytest.mark.threads
@FAMILIES
def test_the_plan_writes_nothing_and_comes_true(start, family):
    sim, daemon = start(tenants(), *family)
    draft = daemon.dir / "draft.xml"
    settings = tenants("node0000[0-4]", "node0000[5-7]") + "<Links><HoqLife>67ms</HoqLife></Links>"
    draft.write_bytes(f"<Config>{settings}</Config>".encode("utf-16"))
    assert sets_during(sim, lambda: daemon.fmctl("plan", draft)) == 0
    plan = daemon.ask("plan", draft)
    assert [change["setting"] for change in plan["changes"]] == [
        "Groups/blue/Description", "Groups/red/Description", "Links/HoqLife"]
    fabric = plan["fabric"]
    assert fabric["ports"]["timers"] == 16 and fabric["routes"]["lft_blocks"] == 0
    # The SM's own host, a full member of the default partition, could talk to all before.
    assert (fabric["access"]["pairs_lost"], fabric["access"]["pairs_gained"]) == (3, 3)
    assert {row["name"].split()[0]: row["peers"] for row in fabric["access"]["losers"]} == {
        "node00004": 3, "node00005": 1, "node00006": 1, "node00007": 1}
    assert re.search(r"leave: node00004.*node00004 \S+ loses 3", daemon.fmctl("plan", draft).stdout,
                     re.S)

    before = memberships(daemon)
    assert reload(daemon, settings)["config_sha256"] == plan["config_sha256"]
    after = memberships(daemon)
    assert {(port["name"], row["pkey"]): port["to"]
            for row in fabric["partitions"] for port in row["ports"]} == {
        place: after.get(place, "none") for place in before | after
        if before.get(place) != after.get(place)}
    assert daemon.ask("plan")["fabric"]["partitions"] == []
    write(daemon, "<Partitions><Partition><Name>default</Name><PKey>0x7fff</PKey><Full>all</Full>"
                  "</Partition></Partitions>")
    assert {row["name"] for row in daemon.ask("plan")["fabric"]["partitions"]} == {
        "default", "red", "blue"}
    daemon.stop()


@pytest.mark.threads
def test_the_plan_foresees_what_cabling_keys_and_holds_do(start, tmp_path):
    sim, daemon = start()
    cables, keys = tmp_path / "cables", tmp_path / "keys"
    cables.write_text(daemon.fmctl("export", "ibnetdiscover").stdout)
    keys.touch(0o600)
    keys.write_text("m_key = 0x1234\n")
    for port in ("leaf001:3", "leaf002:3"):
        sim.ctl("unlink", port)
    sim.ctl("connect", "leaf001:3", "spine000:3")
    daemon.wait_for(links=15, active_links=15)
    wait_until(lambda: any(entry["port"] == 3 and entry["destination"].startswith("node")
                           for entry in daemon.ask("lft", "leaf001")["entries"]), "routes on it")
    daemon.ask("rebalance")
    daemon.ask("drain", "leaf003:3")

    settings = (f"<Cabling><Plan>{cables}</Plan><Enforce>true</Enforce></Cabling>"
                f"<Security><KeyFile>{keys}</KeyFile><MKey>shared</MKey></Security>"
                "<Links><MaxMtu>8192</MaxMtu></Links><LogLevel>debug</LogLevel>")
    write(daemon, settings)
    foreseen = daemon.ask("plan")["fabric"]
    assert foreseen["routes"]["routes_moved"] > 0 and foreseen["ports"]["m_key"] == 14
    [barred] = [found for found in foreseen["problems"] if found["code"] == "plan-bars-links"]
    assert " 1 Active link " in barred["text"]
    assert reload(daemon, settings)["sweep"]["problems"] == foreseen["problems"]
    left = daemon.ask("plan")["fabric"]
    assert left["routes"]["lft_blocks"] == 0 and left["ports"]["m_key"] == 0
    daemon.stop()


def test_the_plan_counts_the_vl_tables_that_a_new_class_needs(start):
    _, daemon = start()
    assert daemon.ask("plan")["fabric"]["routes"]["vl_blocks"] == 0
    settings = "<QoS><Class><Name>b</Name><SL>3</SL></Class></QoS>"
    write(daemon, settings)
    assert daemon.ask("plan")["fabric"]["routes"]["vl_blocks"] > 0
    assert "SL2VL and VLArb blocks to write" in daemon.fmctl("plan").stdout
    reload(daemon, settings)
    assert daemon.ask("plan")["fabric"]["routes"]["vl_blocks"] == 0
    daemon.stop()


def test_the_plan_names_what_needs_a_restart_and_what_is_wrong(start):
    _, daemon = start()
    write(daemon, "<Subnet><Lmc>2</Lmc></Subnet><Links><MaxMtu>1024</MaxMtu></Links>")
    plan = daemon.ask("plan")
    assert plan["needs_restart"] == ["Subnet/Lmc"]
    assert plan["fabric"]["ports"]["lids_moved"] and plan["fabric"]["ports"]["mtu_or_vls"] == 32
    write(daemon, "<Priorty/>")
    for file, cause in [(daemon.config, "fm.xml:1: unknown"), (daemon.dir / "no", "No such file")]:
        result = daemon.fmctl("plan", file)
        assert result.returncode == 1 and cause in result.stderr
    daemon.stop()


def test_an_observer_foresees_its_takeover_and_a_standby_says_that_it_cannot(start):
    sim, master = start(tenants() + "<Priority>5</Priority>")
    observer = Daemon(sim, "--observe", host="node00003", settings=tenants("node0000[0-2]"))
    observer.wait_for(hosts=8)
    fabric = observer.ask("plan")["fabric"]
    assert fabric["routes"]["routes_moved"] == 0 and fabric["ports"]["lids_moved"] == []
    [red] = [row for row in fabric["partitions"] if row["name"] == "red"]
    assert [(port["name"].split()[0], port["to"]) for port in red["ports"]] == [
        ("node00003", "none")]
    standby = Daemon(sim, host="node00002", settings=tenants())
    standby.wait_for(state="standby")
    plan = json.loads(run(FMCTL, "--run-dir", standby.dir, "--json", "plan").stdout)
    assert plan["fabric"] is None and "not master" in plan["no_forecast"]
    assert reload(standby, tenants("x"))["master"] is False
    for daemon in (observer, standby, master):
        daemon.stop()


def test_new_keys_show_as_a_change_but_not_their_values(start, tmp_path):
    keys = tmp_path / "keys"
    keys.touch(0o600)
    keys.write_text("sa_key = 0x1234567811111111\n")
    _, daemon = start(f"<Security><KeyFile>{keys}</KeyFile></Security>")
    keys.write_text("sa_key = 0x1234567822222222\n")
    for command in ("plan", "reload"):
        answer = daemon.ask(command)
        assert [change["setting"] for change in answer["changes"]] == ["keys"]
        assert "12345678" not in json.dumps(answer) + daemon.log
    daemon.stop()


def test_each_sweep_is_listed_once_whatever_else_wakes_the_daemon(start):
    _, daemon = start()
    for command in ("plan", "reload", "plan", "sweep", "plan"):
        assert daemon.fmctl(command).returncode == 0
    numbers = [sweep["number"] for sweep in daemon.ask("sweeps")["sweeps"]]
    assert len(numbers) >= 3 and len(set(numbers)) == len(numbers)
    daemon.stop()


def test_a_pipe_in_place_of_the_file_does_not_hang_a_reload(serve):
    fm = Daemon(serve("ft2:4", "--clean")).wait_until_master()
    fm.config.unlink()
    os.mkfifo(fm.config)
    for command in ("plan", "reload"):
        assert "is a pipe" in fm.ask(command)["errors"][0]
    fm.stop()


def test_the_log_says_that_a_list_was_emptied(serve):
    daemon = Daemon(serve("ft2:4"), settings=tenants()).wait_until_master()
    reload(daemon, tenants().replace("<Full>red</Full>", "<Limited>red</Limited>"))
    assert "red/Full was red, and is empty" in daemon.log
    assert "red/Limited was empty, and is red" in daemon.log
    daemon.stop()
