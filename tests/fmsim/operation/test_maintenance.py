"""Drains, port orders, sick links, the cabling plan and keys, through fmctl on both families."""
import json
from pathlib import Path
from typing import Any

import pytest

from harness.daemon import FMCTL, Daemon, run
from harness.processes import wait_until

M_KEY = "0x5ec2e7a11ce00001"
NEW_M_KEY = "0x5ec2e7a11ce00002"
LINKS = 16  # of ft2:4, whose leaves have hosts on ports 1 and 2, and spines on 3 and 4


@pytest.fixture(params=[[], ["--omni-path"]], ids=["infiniband", "omni-path"])
def sim(serve, request):
    return serve("ft2:4", "--watch", "on", "--train-time", "20ms", *request.param)


def holds(daemon: Daemon) -> set[tuple[str, str]]:
    return {(row["reason"], row["effect"]) for row in daemon.ask("holds")["holds"]}


def uses(daemon: Daemon, switch: str, port: int) -> bool:
    return any(entry["port"] == port and entry["destination"].startswith("node")
               for entry in daemon.ask("lft", switch)["entries"])


def reload(daemon: Daemon, settings: str) -> Any:
    daemon.config.write_text(f"<Config>{settings}</Config>")
    return daemon.ask("reload")


def write_keys(directory: Path, text: str) -> Path:
    keys = directory / "fm.keys"
    keys.touch(0o600)
    keys.write_text(text)
    return keys


def test_drains_and_port_orders(sim):
    daemon = Daemon(sim).wait_until_master()
    assert daemon.fmctl("holds").stdout == "Nothing is held out.\n"
    assert uses(daemon, "leaf001", 3)

    drained = daemon.ask("drain", "spine000")
    assert drained["changed"] and drained["from_port"] is None
    assert not uses(daemon, "leaf001", 3)
    assert holds(daemon) == {("drained", "unrouted")}
    refusal = daemon.fmctl("drain", "leaf001:4")
    assert refusal.returncode == 1 and "2 hosts would be cut off" in refusal.stderr
    sim.wait_sound()
    assert "no longer drained" in daemon.fmctl("undrain", "spine000").stdout
    wait_until(lambda: uses(daemon, "leaf001", 3), "routes to drift back")

    assert daemon.ask("port", "disable", "node00005")["from_port"] == 2
    assert holds(daemon) == {("disabled", "disabled")}
    assert "node00005" in daemon.fmctl("holds").stdout
    daemon.wait_for(active_links=LINKS - 1, health="healthy")
    assert daemon.ask("port", "enable", "node00005")["changed"]
    daemon.wait_for(active_links=LINKS)
    assert "was bounced" in daemon.fmctl("port", "bounce", "leaf002:3").stdout
    daemon.wait_for(active_links=LINKS, health="healthy")
    sim.wait_sound()
    daemon.stop()


def test_a_port_out_of_reach_is_not_called_enabled(sim):
    daemon = Daemon(sim).wait_until_master()
    assert daemon.ask("port", "disable", "leaf001:3")["changed"]
    sim.ctl("unlink", "leaf001:4")
    daemon.wait_for(switches=5)
    assert "out of reach" in daemon.ask("port", "enable", "leaf001:3")["error"]
    sim.ctl("relink", "leaf001:4")
    daemon.wait_for(active_links=LINKS - 1)
    wait_until(lambda: "port 3 is turned off" in daemon.fmctl("health").stdout, "the finding")
    assert daemon.ask("port", "enable", "leaf001:3")["changed"]
    daemon.wait_for(active_links=LINKS)
    daemon.stop()


@pytest.mark.parametrize("name", ["leaf003:1", "node00006"])
def test_a_port_that_another_tool_disabled_unnoticed_is_enabled(serve, name):
    sim = serve("ft2:4")
    daemon = Daemon(sim).wait_until_master()
    sim.output("ibportstate", daemon.lid("leaf003"), 1, "disable")
    assert daemon.ask("port", "enable", name)["changed"]
    daemon.wait_for(active_links=LINKS)
    assert sim.wait_sound()["hosts"] == 8
    assert not daemon.ask("port", "enable", name)["changed"]
    daemon.stop()


@pytest.mark.parametrize("name", ["leaf001:3", "spine000:2"])
def test_a_held_link_that_is_off_at_both_ends_is_enabled_at_both(serve, name):
    sim = serve("ft2:4")
    daemon = Daemon(sim).wait_until_master()
    assert daemon.ask("port", "disable", "spine000:2")["changed"]
    sim.output("ibportstate", daemon.lid("leaf001"), 3, "disable")
    assert daemon.ask("port", "enable", name)["changed"]
    daemon.wait_for(active_links=LINKS)
    daemon.stop()


def test_a_host_with_two_links_needs_its_port_named(serve, tmp_path):
    dump = tmp_path / "dump"
    dump.write_text('Ca 1 "a"\n[1] "s"[1]\n\nCa 2 "b"\n[1] "s"[2]\n[2] "s"[3]\n\n'
                    'Switch 4 "s"\n[1] "a"[1]\n[2] "b"[1]\n[3] "b"[2]\n')
    daemon = Daemon(serve(dump)).wait_until_master()
    for order in ("disable", "bounce"):
        assert "has 2 links" in daemon.ask("port", order, "b")["error"]
    assert daemon.ask("port", "disable", "b:2")["from_port"] == 3
    daemon.stop()


def test_an_old_hold_never_cuts_the_sm_off(sim):
    daemon = Daemon(sim).wait_until_master()
    assert daemon.ask("port", "disable", "node00002")["changed"]
    daemon.stop()
    sim.ctl("reboot", "leaf001")
    moved = Daemon(sim, "--state-dir", daemon.dir, host="node00002")
    moved.wait_for(active_links=LINKS, health="healthy")
    moved.ask("sweep")
    assert holds(moved) == {("disabled", "in-use")}
    assert moved.ask("port", "enable", "node00002")["changed"]
    moved.stop()


@pytest.mark.parametrize("fault", [("mute", "leaf001"), ("refuse", "leaf001", "0x19", "100000")])
@pytest.mark.parametrize("target", ["spine001", "leaf001:4"])
def test_a_drain_that_a_switch_has_not_taken_shows_as_in_use(sim, fault, target):
    daemon = Daemon(sim).wait_until_master()
    sim.ctl(*fault)
    assert "not in force" in daemon.ask("drain", target)["error"]
    assert holds(daemon) == {("drained", "in-use")}
    daemon.stop()


def test_a_flapping_link_is_held_out_until_it_is_released(sim):
    daemon = Daemon(sim, settings="<Links><FlapLimit>2</FlapLimit></Links>").wait_until_master()
    for _ in range(2):
        sim.ctl("unlink", "leaf001:3")
        daemon.wait_for(active_links=LINKS - 1)
        sim.ctl("relink", "leaf001:3")
        daemon.wait_for(active_links=LINKS)
    assert holds(daemon) == {("flapping", "unrouted")}
    assert daemon.ask("release", "leaf001:3")["changed"]
    wait_until(lambda: uses(daemon, "leaf001", 3), "routes to drift back")
    sim.wait_sound()
    daemon.stop()


def test_a_storm_is_routed_around_and_an_impostor_is_quarantined(sim):
    daemon = Daemon(sim).wait_until_master()
    sim.ctl("storm", "leaf001:3", 129, 2000, "5ms")
    wait_until(lambda: ("trap-storm", "unrouted") in holds(daemon), "the storm's hold")
    assert not uses(daemon, "leaf001", 3)

    sim.ctl("clone", "node00002", "node00007")
    wait_until(lambda: ("quarantined", "inactive") in holds(daemon), "the quarantine")
    duplicate = [row for row in daemon.ask("holds")["holds"] if row["reason"] == "duplicate"]
    assert "leaf001" in duplicate[0]["text"] and "leaf003" in duplicate[0]["text"]
    daemon.wait_for(active_links=LINKS - 1)
    daemon.stop()


def test_a_standby_lists_a_drain_and_keeps_it_when_the_master_dies(sim):
    master = Daemon(sim, "--priority", 5).wait_until_master()
    standby = Daemon(sim, host="node00004")
    standby.wait_for(state="standby")
    assert "not master" in standby.ask("drain", "spine000")["error"]
    assert master.ask("drain", "spine000")["changed"]
    wait_until(lambda: [row["from"] for row in standby.ask("holds").get("holds", [])]
               == ["spine000"], "the mirror")
    master.process.kill()
    standby.wait_until_master()
    assert holds(standby) == {("drained", "unrouted")}
    standby.stop()


def test_the_cabling_plan(sim, tmp_path):
    daemon = Daemon(sim).wait_until_master()
    assert "there is no plan" in daemon.ask("cabling")["error"]
    plan = tmp_path / "plan.txt"
    plan.write_text(daemon.fmctl("export", "ibnetdiscover").stdout)
    assert daemon.fmctl("cabling", plan).returncode == 0
    large = tmp_path / "as-large-as-40000-hosts.txt"
    large.write_text(f"#{'-' * 98}\n" * 250000 + plan.read_text())
    assert daemon.fmctl("cabling", large).returncode == 0
    assert "error" in daemon.ask("cabling", daemon.config)
    enforced = f"<Cabling><Plan>{plan}</Plan><Enforce>true</Enforce></Cabling>"
    assert reload(daemon, enforced)["applied"]

    for port in ("leaf001:1", "leaf002:1", "leaf003:4"):
        sim.ctl("unlink", port)
    sim.ctl("connect", "leaf001:1", "node00004:1")
    sim.ctl("connect", "leaf002:1", "node00002:1")
    daemon.wait_for(links=LINKS - 1, active_links=LINKS - 3)
    found = daemon.ask("cabling")
    assert [found[key] for key in ("as_planned", "missing", "extra", "swapped")] == [13, 1, 0, 2]
    assert holds(daemon) == {("swapped", "inactive")}
    shown = daemon.fmctl("cabling")
    assert shown.returncode == 1 and "2 swapped; the plan is enforced" in shown.stdout

    assert reload(daemon, f"<Cabling><Plan>{plan}</Plan></Cabling>")["applied"]
    daemon.wait_for(active_links=LINKS - 1)
    daemon.stop()


def test_a_drained_loop_or_dead_end_is_not_in_use(serve, tmp_path):
    fabric = tmp_path / "spur.txt"
    fabric.write_text(
        'Ca 1 "a"\n[1] "main"[1]\n\nCa 1 "b"\n[1] "main"[2]\n\n'
        'Switch 8 "main"\n[1] "a"[1]\n[2] "b"[1]\n[3] "spur"[1]\n[7] "main"[8]\n[8] "main"[7]\n\n'
        'Switch 8 "spur"\n[1] "main"[3]\n[2] "far"[1]\n[7] "spur"[8]\n[8] "spur"[7]\n\n'
        'Switch 8 "far"\n[1] "spur"[2]\n[2] "end"[1]\n[3] "end"[2]\n\n'
        'Switch 8 "end"\n[1] "far"[2]\n[2] "far"[3]\n')
    daemon = Daemon(serve(fabric)).wait_until_master()
    for name in ("main:7", "main:3", "spur:1", "spur:2", "spur", "far", "end"):
        assert daemon.ask("drain", name)["changed"]
        assert holds(daemon) == {("drained", "unrouted")}, name
        assert daemon.ask("undrain", name)["changed"]
    daemon.stop()


def test_keys_rotate_and_are_never_shown(sim, tmp_path):
    keys = write_keys(tmp_path, f"m_key = {M_KEY}\n")
    settings = (f"<Security><KeyFile>{keys}</KeyFile><MKey>shared</MKey>"
                "<MKeyProtection>2</MKeyProtection></Security>")
    daemon = Daemon(sim, settings=settings).wait_until_master()
    before = daemon.ask("status")["config_sha256"]

    write_keys(tmp_path, f"m_key = {NEW_M_KEY}\n")
    said = [daemon.fmctl("plan").stdout, daemon.fmctl("reload").stdout]
    assert "changing the M_Key or its protection on 14 live ports" in daemon.log
    write_keys(tmp_path, f"m_key = {M_KEY} {NEW_M_KEY}\n")
    refusal = daemon.fmctl("reload")
    assert refusal.returncode == 1 and "fm.keys:1: m_key must be" in refusal.stdout + refusal.stderr

    sim.ctl("reboot", "leaf002")
    sim.wait_sound()
    assert daemon.wait_for(health="healthy")["config_sha256"] == before
    said += [refusal.stdout, refusal.stderr, daemon.log]
    said += [daemon.fmctl("--json", word).stdout for word in ("status", "nodes", "counters")]
    for secret in ("5ec2e7", str(int(M_KEY, 16))[:12]):
        assert secret not in "".join(said)
    daemon.stop()


@pytest.mark.parametrize("mode, name, old, new", [
    ("shared", "m_key", M_KEY, NEW_M_KEY), ("per-port", "m_key_secret", "a" * 16, "b" * 16)])
def test_fm_starts_on_a_limited_port_that_answers_only_to_its_key(sim, tmp_path, mode, name, old,
                                                                  new):
    keys = write_keys(tmp_path, f"{name} = {old}\n")
    settings = (f"<Security><KeyFile>{keys}</KeyFile><MKey>{mode}</MKey><MKeyLease>0</MKeyLease>"
                "<MKeyProtection>2</MKeyProtection></Security><Partitions><Partition>"
                "<Name>p</Name><PKey>0x10</PKey><Full>all</Full></Partition></Partitions>")
    master = Daemon(sim, settings=settings).wait_until_master()
    observer = Daemon(sim, "--observe", host="node00001", settings=settings)
    wait_until(lambda: "using port" in observer.log, "the port to open")
    observer.stop()

    write_keys(tmp_path, f"{name} = {new}\nold_{name} = {old}\n")
    ahead = Daemon(sim, host="node00001", settings=settings)
    wait_until(lambda: "using port" in ahead.log, "the port to open with the old key")
    ahead.stop()
    master.stop()


def test_the_diagnostics_need_the_key(serve, tmp_path):
    sim = serve("ft2:4")
    keys = write_keys(tmp_path, f"m_key {M_KEY}\n")
    Daemon(sim, settings=f"<Security><KeyFile>{keys}</KeyFile><MKey>shared</MKey></Security>")
    sim.wait_sound()
    disable = ["ibportstate", "-t", 50, "-D", "0,1", 4, "disable"]
    assert sim.run(*disable, host="node00002").returncode != 0
    assert sim.counts()["link_resets"] == 0
    assert sim.run(*disable, "-y", M_KEY, host="node00002").returncode == 0


def test_check_finds_nothing_open_in_the_documented_config(tmp_path):
    page = (Path(__file__).parents[3] / "docs/operate/security.md").read_text()
    hardened = page.split("```xml\n")[1].split("```")[0]
    keys = write_keys(tmp_path, "sm_key = 0x77\nsa_key = 0x78\n" + "".join(
        f"{name} = {name * 3}\n" for name in ("m_key_secret", "peer_secret")))
    plan = tmp_path / "cabling.txt"
    plan.write_text('Ca 1 "H-0000000000000001"\n[1] "H-0000000000000002"[1]\n\n'
                    'Ca 1 "H-0000000000000002"\n[1] "H-0000000000000001"[1]\n')
    config = tmp_path / "fm.xml"

    config.write_text("<Config/>")
    assert "Security/MKey" in run(FMCTL, "check", config).stdout
    config.write_text(hardened.replace("/etc/fm/", ""))
    answer = json.loads(run(FMCTL, "--json", "check", config).stdout)
    assert (answer["errors"], answer["warnings"], answer["open"]) == ([], [], [])
    keys.chmod(0o644)
    refusal = run(FMCTL, "check", config)
    assert refusal.returncode == 1 and "every user may read" in refusal.stdout + refusal.stderr


def test_a_host_behind_a_link_that_the_plan_keeps_down_is_not_called_sound(sim, tmp_path):
    daemon = Daemon(sim).wait_until_master()
    plan = tmp_path / "plan"
    plan.write_text(daemon.fmctl("export", "ibnetdiscover").stdout)
    daemon.stop()
    daemon = Daemon(sim, settings=f"<Cabling><Plan>{plan}</Plan><Enforce>true</Enforce></Cabling>")
    daemon.wait_until_master()
    assert daemon.ask("explain", "node00002")["works"]
    for port in (3, 4):
        sim.ctl("unlink", f"leaf001:{port}")
    sim.ctl("unlink", "leaf002:3")
    sim.ctl("connect", "leaf001:3", "spine000:3")
    daemon.wait_for(switches=6, active_links=LINKS - 3)
    wrong = daemon.ask("explain", "node00002")["first_wrong"]
    assert wrong["code"] == "no-route" and "no entry for the LID" in wrong["text"]
    daemon.stop()
