"""`fmctl health`, `explain`, `events` and `sweeps`, on both families."""
import json
import re
import subprocess
from pathlib import Path
from typing import Any

import pytest

from harness.daemon import FMCTL, Daemon
from harness.fmsim import Json, Simulator
from harness.marks import needs_tools
from harness.omni_path import Judges, OpaFm
from harness.processes import stop, wait_until
from harness.rivals import wait_until_warm

FAMILIES = {"infiniband": [], "omni-path": ["--omni-path"]}
POLLING = "<Health><Interval>100ms</Interval></Health>"
TENANTS = """
<Groups><Group><Name>outcast</Name><Description>node00007*</Description></Group>
  <Group><Name>tenant</Name><Description>node0000[0-6]*</Description></Group></Groups>
<Partitions><Partition><Name>red</Name><PKey>0x10</PKey><Full>tenant</Full><Mtu>4096</Mtu>
  <IndexZero>tenant</IndexZero></Partition></Partitions>
<QoS><Class><Name>bulk</Name><SL>3</SL><Share>40%</Share><Partition>red</Partition></Class></QoS>"""


@pytest.fixture(params=FAMILIES)
def sim(serve, request):
    """4 leaves with 2 hosts each on ports 1 and 2, and 2 spines on their ports 3 and 4."""
    return serve("ft2:4", *FAMILIES[request.param])


def await_rounds(fm: Daemon, count: int = 2) -> Json:
    """The health, once that many more rounds of polling are over."""
    wanted = fm.ask("health")["polling"]["rounds"] + count
    return wait_until(lambda: (health := fm.ask("health"))["polling"]["rounds"] >= wanted
                      and health, "the poller")


def await_master(fm: Daemon) -> Daemon:
    """The log is cheaper to watch than the status."""
    wait_until(lambda: "sweep 1 " in fm.log or fm.process.poll() is not None)
    return fm.wait_until_master()


def start(sim: Simulator, settings: str = "") -> Daemon:
    fm = await_master(Daemon(sim, settings=POLLING + settings))
    await_rounds(fm, 1)
    return fm


def places(finding: Json) -> set[str]:
    return {f"{end['name'].split()[0]}:{end['port']}" for end in finding["ends"]}


def await_finding(fm: Daemon, kind: str, place: str) -> Json:
    def look() -> Any:
        return next((finding for finding in fm.ask("health")["findings"]
                     if finding["kind"] == kind and place in places(finding)), None)
    try:
        finding: Json = wait_until(look)
    except TimeoutError:
        pytest.fail(f"no {kind} at {place}:\n{fm.fmctl('health').stdout}{fm.log}")
    assert place.split(":")[0] in finding["text"] and finding["advice"]
    return finding


def await_nothing(fm: Daemon) -> None:
    wait_until(lambda: not fm.ask("health")["findings"], "no findings")


def assert_only(fm: Daemon, kind: str) -> None:
    """A fault is not blamed on anything else."""
    wait_until(lambda: set(fm.ask("health")["counts"]) == {kind}, f"only {kind}")
    assert fm.fmctl("health").returncode == 1


def test_a_healthy_fabric_has_nothing_to_report(sim):
    sim.ctl("errors", "leaf001:3", "PortRcvErrors", 5000)
    sim.ctl("load", "node00001:1", 95, 5)
    sim.ctl("pma", "node00002", "wide-data")
    sim.ctl("pma", "leaf003", "narrow")
    fm = start(sim, "<Priority>9</Priority>")
    standby = Daemon(sim, settings=POLLING, host="node00006")
    standby.wait_for(state="standby")
    sim.ctl("reboot", "node00003")
    sim.wait_sound()
    await_nothing(fm)
    await_nothing(standby)
    health = await_rounds(fm)
    assert health["healthy"] and not health["findings"] and health["polling"]["ports"] == 32
    shown = fm.fmctl("health")
    assert shown.returncode == 0 and "Nothing needs attention" in shown.stdout
    for names in (["leaf001"], ["node00001"], ["node00001", "node00007"],
                  ["node00003", "spine001"]):
        answer = fm.ask("explain", *names)
        assert answer["works"] and not answer["findings"] and answer["first_wrong"] is None
    sent = fm.ask("explain", "node00001")["from"]["counters"]["sent_bytes_per_second"]
    assert sent > 0
    # Omni-Path's ports know the default partition by another key.
    default, = fm.ask("partitions", "default")["partitions"]
    group, = fm.ask("groups")["multicast_groups"]
    assert group["partition"] == "default"
    assert int(group["pkey"], 16) & 0x7fff == int(default["pkey"], 16)
    standby.stop()
    fm.stop()


def test_cuts_are_named_until_they_are_mended_or_accepted(sim):
    fm = start(sim)
    sim.ctl("unlink", "leaf001:3")
    assert places(await_finding(fm, "lost-link", "leaf001:3")) == {"leaf001:3", "spine000:2"}
    assert_only(fm, "lost-link")
    sim.ctl("relink", "leaf001:3")
    await_nothing(fm)

    sim.ctl("unlink", "node00002:1")
    await_finding(fm, "lost-link", "node00002:1")
    for names in (["node00002"], ["node00001", "node00002"], ["leaf001:1"]):
        answer = fm.ask("explain", *names)
        assert not answer["works"] and places(answer["first_wrong"]) == {"node00002:1", "leaf001:1"}
    shown = fm.fmctl("explain", "node00002")
    assert shown.returncode == 1 and "went down" in shown.stdout

    sim.ctl("unlink", "leaf003:3")
    sim.ctl("unlink", "leaf003:4")
    assert "with 2 hosts" in await_finding(fm, "lost-link", "leaf003:0")["text"]
    assert [finding["severity"] for finding in fm.ask("health")["findings"]] == ["fault", "warning"]
    assert "leaf003" in fm.ask("explain", "node00007")["first_wrong"]["text"]
    assert fm.ask("health", "--clear")["healthy"]
    fm.stop()


def test_a_flapping_link_is_named(sim):
    fm = start(sim, "<Links><FlapLimit>3</FlapLimit></Links>")
    links = fm.ask("status")["links"]
    for _ in range(4):
        sim.ctl("unlink", "leaf002:4")
        wait_until(lambda: fm.ask("status")["links"] < links)
        sim.ctl("relink", "leaf002:4")
        fm.wait_for(links=links)
    await_finding(fm, "flapping", "leaf002:4")
    assert_only(fm, "flapping")
    assert fm.ask("explain", "leaf002")["first_wrong"]["kind"] == "flapping"
    fm.stop()


def test_drops_too_rare_for_a_hold_are_named_too(serve):
    sim = serve("ft2:4")
    fm = start(sim)
    for _ in range(6):
        assert not fm.ask("health")["findings"]
        for end in ("leaf001:3", "spine000:2"):
            sim.ctl("errors", end, "LinkDownedCounter", 1)
        await_rounds(fm)
    assert await_finding(fm, "flapping", "leaf001:3")["code"] == "link-drops"
    assert fm.ask("health")["counts"] == {"flapping": {"warning": 1}}
    assert fm.ask("health", "--clear")["healthy"]
    fm.stop()


def test_narrow_and_erroring_links_are_named_and_ranked(sim):
    fm = start(sim)
    sim.ctl("narrow", "node00005:1", 1)
    assert "1x wide, not 4x" in await_finding(fm, "narrow", "node00005:1")["text"]
    assert_only(fm, "narrow")
    answer = fm.ask("explain", "node00001", "node00005")
    assert answer["works"] and answer["first_wrong"]["kind"] == "narrow"
    assert answer["path"]["gbps"] == 25

    sim.ctl("errors", "leaf001:3", "PortRcvErrors", 20)
    sim.ctl("errors", "node00004:1", "PortRcvErrors", 900)
    sim.ctl("errors", "node00006:1", "PortRcvErrors", 2)
    sim.ctl("load", "leaf003:1", 30, 70)
    await_finding(fm, "congested", "leaf003:1")
    await_rounds(fm)

    def ranking_with_congestion():
        """A reading that comes late ends that finding for a while."""
        ranking = [(finding["kind"], finding["ends"][0]["name"].split()[0])
                   for finding in fm.ask("health")["findings"] if finding["kind"] != "narrow"]
        return ("congested", "leaf003") in ranking and ranking

    assert wait_until(ranking_with_congestion, "the congestion") == [
        ("errors", "node00004"), ("errors", "leaf001"), ("congested", "leaf003")]
    assert "900 damaged packets" in fm.fmctl("explain", "node00004").stdout

    # A new cable ends both.
    for port in ("node00005:1", "node00004:1", "leaf001:3"):
        sim.ctl("unlink", port)
        sim.ctl("relink", port)
    sim.ctl("load", "leaf003:1", 0)
    await_nothing(fm)
    fm.stop()


def test_a_mute_node_is_named_with_or_without_a_sweep(sim):
    fm = start(sim)
    sim.ctl("mute", "node00004")
    wait_until(lambda: "no longer answers" in fm.log)
    assert await_finding(fm, "silent", "node00004:1")["severity"] == "warning"
    fm.fmctl("sweep")
    assert await_finding(fm, "silent", "node00004:1")["severity"] == "fault"
    assert_only(fm, "silent")
    assert fm.ask("explain", "node00004")["first_wrong"]["kind"] == "silent"
    sim.ctl("mute", "leaf001")
    wait_until(lambda: re.search("leaf001.*(no longer|not) answer", fm.log))
    wait_until(lambda: fm.ask("explain", "node00001", "node00002")["findings"])
    answer = fm.ask("explain", "node00001", "node00002")
    assert answer["works"] and [places(found) for found in answer["findings"]] == [{"leaf001:0"}]
    fm.stop()


@pytest.mark.parametrize("planned", [True, False])
def test_swapped_cables_are_named(sim, planned):
    plan = sim.scratch / "plan"
    plan.write_text(sim.ctl("dump"))
    fm = start(sim, f"<Cabling><Plan>{plan}</Plan></Cabling>" if planned else "")
    assert not fm.ask("health")["findings"]
    sim.ctl("unlink", "leaf001:1")
    sim.ctl("unlink", "leaf002:1")
    sim.ctl("connect", "leaf001:1", "node00004:1")
    wait_until(lambda: "link found" in fm.log)
    sim.ctl("connect", "leaf002:1", "node00002:1")
    fm.wait_for(hosts=8)

    def all_are_named() -> bool:
        said = " ".join(finding["text"] for finding in fm.ask("health")["findings"]
                        if finding["kind"] == "miscabled")
        return all(node in said for node in ("leaf001", "leaf002", "node00002", "node00004"))
    wait_until(all_are_named)
    wait_until(lambda: set(fm.ask("health")["counts"]) == {"miscabled"})
    fm.stop()


def test_a_missing_pkey_and_a_small_mtu_are_named(sim):
    fm = start(sim, TENANTS)
    answer = fm.ask("explain", "node00001", "node00006")
    assert answer["works"] and not answer["findings"]
    assert {"pkey": "0x8010", "partition": "red", "sl": 3, "class": "bulk", "share": 40,
            "rule": "partition", "gbps": 100}.items() <= answer["path"].items()
    lanes = fm.ask("qos")["classes"][1]["vls"]
    assert lanes == [1]
    assert [hop["vl"] for hop in answer["hops"] + answer["return_hops"]] == lanes * 8
    assert "SL 3" in fm.fmctl("explain", "node00001", "node00006").stdout

    for options in ([], ["--pkey", "0x10"]):
        answer = fm.ask("explain", "node00001", "node00007", *options)
        assert not answer["works"]
        assert answer["first_wrong"]["kind"] == "pkey"
        assert answer["first_wrong"]["code"] == "no-common-pkey"
        assert '"red"' in answer["first_wrong"]["text"]
        assert answer["first_wrong"]["text"].endswith("port 1 is not a member")
    assert answer["path"] is None

    sim.ctl("mtu", "node00007:1", 2048)
    sim.ctl("mtu", "node00003:1", 2048)
    assert '"red" needs 4096' in await_finding(fm, "small-mtu", "node00003:1")["text"]
    fm.wait_for(active_links=16)
    assert fm.ask("health")["counts"] == {"small-mtu": {"warning": 1}}
    answer = fm.ask("explain", "node00001", "node00003")
    assert answer["path"]["mtu"] == 2048 and answer["first_wrong"]["kind"] == "small-mtu"
    fm.stop()


def test_a_duplicate_guid_is_named_with_both_places(sim):
    fm = start(sim)
    sim.ctl("clone", "node00005", "node00006")
    finding = await_finding(fm, "duplicate-guid", "leaf002:2")
    assert "node00006" in finding["text"]
    assert_only(fm, "duplicate-guid")
    assert fm.ask("explain", "node00005")["first_wrong"]["kind"] == "duplicate-guid"
    assert fm.ask("explain", "node00001", "node00006")["works"]
    fm.stop()


def test_a_host_behind_a_disabled_port_is_explained_by_that(sim):
    fm = start(sim)
    assert fm.fmctl("drain", "leaf001:3").returncode == 0
    sim.ctl("unlink", "leaf001:3")
    assert fm.fmctl("port", "disable", "leaf002:1").returncode == 0
    fm.wait_for(hosts=7, links=14)
    health = fm.ask("health")
    assert health["healthy"] and health["counts"] == {"out-of-service": {"notice": 2}}
    answer = fm.ask("explain", "node00004")
    assert not answer["works"] and answer["first_wrong"]["code"] == "disabled"
    fm.stop()


@pytest.mark.parametrize("family", ["infiniband", pytest.param("omni-path", marks=needs_tools)])
def test_a_foreign_master_is_named(serve, family):
    sim = serve("ft2:4", *FAMILIES[family])
    if family == "infiniband":
        sim.start_opensm("-p", 15, host="node00003")
    else:
        OpaFm(sim, host="node00003", settings={"Shared/Priority": 15})
    sim.wait_sound()
    fm = Daemon(sim)
    fm.wait_for(state="standby")
    assert "priority 15" in await_finding(fm, "other-sm", "node00003:1")["text"]
    assert_only(fm, "other-sm")
    assert "standby" in fm.ask("explain", "node00001", "node00002")["error"]
    fm.stop()


def test_an_sm_with_no_link_is_sent_to_its_own_cable(serve):
    sim = serve("ft2:4")
    sim.ctl("unlink", "node00000:1")
    fm = Daemon(sim, "--port", "fmsim0")
    fm.wait_for(health="down")
    health = fm.ask("health")
    assert not health["fabric_known"] and "this host's adapter" in health["findings"][0]["advice"]

    def numbers() -> list[int]:
        return [sweep["number"] for sweep in fm.ask("sweeps")["sweeps"]]
    wait_until(lambda: (kept := numbers()) and len(kept) < kept[-1], "repeats to be left out")
    fm.stop()


def test_a_slow_link_and_a_foreign_standby_are_named(serve):
    sim = serve("ft2:4")
    fm = start(sim, "<Priority>9</Priority>")
    sim.ctl("throttle", "leaf000:3", "QDR")
    assert "at QDR, though both ends can do EDR" in await_finding(fm, "slow", "leaf000:3")["text"]
    sim.start_opensm(host="node00003")
    assert await_finding(fm, "other-sm", "node00003:1")["severity"] == "notice"
    fm.stop()


def test_a_standby_lists_no_link_that_it_lost_as_master(serve):
    sim = serve("ft2:4")
    fm = start(sim, "<Priority>9</Priority>")
    other = Daemon(sim, host="node00007")
    other.wait_for(state="standby")
    wait_until_warm(fm)
    sim.ctl("unlink", "leaf001:3")
    await_finding(fm, "lost-link", "leaf001:3")
    assert "master" in fm.ask("handover")
    assert "lost-link" not in {finding["kind"] for finding in fm.ask("health")["findings"]}
    fm.stop()
    other.stop()


def test_poor_link_quality_is_named_on_omni_path(serve):
    sim = serve("ft2:4", "--omni-path")
    fm = start(sim)
    sim.ctl("degrade", "leaf000:3", 2)
    assert "quality of 2" in await_finding(fm, "errors", "leaf000:3")["text"]
    fm.stop()


@needs_tools
def test_opapmaquery_and_fm_read_the_same_counters(serve):
    sim = serve("ft2:4", "--omni-path")
    planted = [("PortXmitWait", "Xmit Wait", "send_waits"),
               ("PortXmitDiscards", "Xmit Discards", "discards"),
               ("PortRcvErrors", "Rcv Errors", "receive_errors"),
               ("PortRcvConstraintErrors", "Rcv Constraint", "pkey_errors"),
               ("LinkErrorRecoveryCounter", "Link Error Recovery", "link_recoveries"),
               ("LinkDownedCounter", "Link Downed", "link_downs")]
    for count, (counter, _, _) in enumerate(planted, 700001):
        sim.ctl("errors", "leaf001:3", counter, count)
    sim.ctl("degrade", "leaf001:3", 4)
    fm = start(sim)
    totals = fm.ask("explain", "leaf001:3")["from"]["counters"]["totals"]
    shown = Judges(sim, "node00001").run("opapmaquery", "-l", fm.lid("leaf001"), "-m", 3)
    for count, (_, label, key) in enumerate(planted, 700001):
        assert totals[key] == count and re.search(rf"{label}\D*{count}\b", shown), shown
    assert re.search(r"Link Qual\D*4", shown)
    fm.stop()


def texts(fm: Daemon, *options: str) -> str:
    return "\n".join(event["text"] for event in fm.ask("events", *options)["events"])


def test_events_are_followed_through_a_restart_and_sweeps_are_listed(sim, tmp_path: Path):
    fm = Daemon(sim, settings="<LogLevel>error</LogLevel>").wait_until_master()
    output = tmp_path / "followed"
    with output.open("w") as file:
        follower = subprocess.Popen([FMCTL, "--run-dir", fm.dir, "--json", "events", "--follow"],
                                    stdout=file, stderr=subprocess.DEVNULL)
    sim.programs.append(follower)
    wait_until(output.read_text)
    sim.ctl("unlink", "leaf001:3")
    wait_until(lambda: "link lost" in output.read_text())
    lost = next(line for line in fm.fmctl("events").stdout.splitlines() if "link lost" in line)
    assert "warning" in lost and "leaf001" in lost and "spine000" in lost
    assert "link lost" not in fm.log

    sweeps = wait_until(lambda: (found := fm.ask("sweeps")["sweeps"])[1:] and found)
    assert [sweep["number"] for sweep in sweeps] == list(range(1, len(sweeps) + 1))
    assert sweeps[0]["smps"] == sum(stage["smps"] for stage in sweeps[0]["stages"]) > 0
    assert "the port was opened" in fm.fmctl("sweeps").stdout

    fm.restart().wait_until_master()
    assert "link lost" in texts(fm, "--since", "1h") and not texts(fm, "--since", "2999-01-01")
    wait_until(lambda: output.read_text().count("now master") == 2)
    stop(follower)
    ids = [json.loads(line)["id"] for line in output.read_text().splitlines()]
    assert ids == list(range(1, len(ids) + 1))
    assert fm.fmctl("events", "--since", "soon").returncode == 64
    fm.stop()


def test_names_come_from_the_map_which_a_reload_reads_again(sim):
    names = sim.scratch / "names"
    names.write_text("")
    fm = Daemon(sim, settings=f"<NodeNameMap>{names}</NodeNameMap>").wait_until_master()
    guids = {node: fm.ask("nodes", node)["nodes"][0]["guid"] for node in ("leaf001", "node00002")}
    names.write_text(f'{guids["leaf001"]} "rack 7"\n{guids["node00002"]} "gpu1"\n')
    assert fm.fmctl("reload").returncode == 0
    for name in ("gpu1", "node00002"):
        subject = fm.ask("explain", name)["from"]
        assert (subject["name"], subject["link"]["to"]) == ("gpu1", "rack 7")
    sim.ctl("unlink", "node00002:1")
    assert places(await_finding(fm, "lost-link", "gpu1:1")) == {"gpu1:1", "rack:1"}
    assert not fm.ask("explain", "gpu1")["works"]
    assert '"rack 7"' in texts(fm)

    names.write_text("rack7 0x1\n")
    refused = fm.fmctl("reload")
    assert refused.returncode == 1 and f"{names}:1" in refused.stdout + refused.stderr
    assert fm.ask("nodes", "rack 7")["nodes"]
    fm.stop()


def test_a_host_that_has_left_is_not_taken_for_a_typing_mistake(sim):
    fm = await_master(Daemon(sim))
    sim.ctl("unlink", "node00003:1")
    fm.wait_for(hosts=7)
    for words in (["nodes"], ["links"], ["path", "node00001"], ["qos", "node00001"]):
        assert "is not in the fabric now" in fm.ask(*words, "node00003")["error"], words
        assert "the nearest name is" in fm.ask(*words, "nod00001")["error"], words
    assert "does not reach" in fm.fmctl("explain", "node00001", "node00003").stdout
    assert "port 2 is not in working order" in fm.fmctl("explain", "leaf001:2").stdout
    fm.stop()


def test_partitions_are_enforced_if_the_switches_filter_whatever_the_config_says(sim):
    await_master(Daemon(sim, settings=TENANTS)).stop()
    fm = await_master(Daemon(sim, host="node00001"))
    [red] = fm.ask("partitions", "0x10")["partitions"]
    assert red["enforce"] and red["full"] == 7
    assert all(row["name"] for row in fm.ask("partitions")["partitions"] if row != red)
    fm.stop()


def test_explain_begins_with_what_the_sweep_was_refused(serve):
    sim = serve("ft2:4")
    fm = await_master(Daemon(sim))
    sim.ctl("refuse", "node00004", "0x15", 100000)
    sim.ctl("reboot", "node00004")
    wait_until(lambda: "refused Set(" in str(fm.ask("explain", "node00004")["first_wrong"]))
    assert fm.ask("explain", "node00005")["works"]
    fm.stop()


def test_explain_finds_a_refusal_from_either_end_of_the_link_and_from_no_other(serve):
    sim = serve("random:2,1,10")
    fm = await_master(Daemon(sim))
    links = fm.ask("links", fm.ask("links", "node00015")["links"][0]["to_guid"])["links"]
    [link] = [link for link in links if link["from_port"] == 10]
    switch, host = link["from_guid"], link["to_guid"]
    sim.ctl("refuse", switch, "0x15", 100000, 10)
    sim.ctl("reboot", host)
    for name in (host, f"{switch}:10", switch):
        wait_until(lambda: "port 10 refused Set(" in str(fm.ask("explain", name)), name)
    assert fm.ask("explain", f"{switch}:1")["works"]
    fm.stop()


def test_a_hosts_second_port_is_told_from_the_host(serve, tmp_path):
    fabric = tmp_path / "dual.txt"
    fabric.write_text('Ca 1 "sm"\n[1] "sw"[1]\n\nCa 2 "dual"\n[1] "sw"[2]\n[2] "sw"[3]\n\n'
                      'Switch 8 "sw"\n[1] "sm"[1]\n[2] "dual"[1]\n[3] "dual"[2]\n')
    fm = await_master(Daemon(serve(fabric)))
    assert fm.ask("port", "disable", "dual:2")["changed"]
    fm.wait_for(hosts=2)
    wait_until(lambda: [finding["kind"] for finding in fm.ask("explain", "dual")["findings"]]
               == ["out-of-service"], "the cause")
    assert fm.ask("explain", "dual")["works"]
    assert "port 2 is not in the fabric now" in fm.ask("nodes", "dual:2")["error"]
    fm.stop()
