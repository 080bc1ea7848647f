"""fmctl's commands for services, names, groups, partitions and classes."""
import json
import subprocess

import pytest

from harness.daemon import FMCTL, Daemon, run
from harness.processes import wait_until

POLICY = """
<Groups>
  <Group><Name>reds</Name><Description>node0000[1-3]</Description></Group>
  <Group><Name>blues</Name><Description>node0001*</Description></Group>
</Groups>
<Partitions>
  <Partition><Name>red</Name><PKey>1</PKey><Full>reds</Full></Partition>
  <Partition><Name>blue</Name><PKey>2</PKey><Full>blues reds</Full><IPoIB>no</IPoIB></Partition>
  <Partition><Name>green</Name><PKey>3</PKey><Full>sm</Full><Limited>hosts</Limited></Partition>
</Partitions>
<QoS>
  <Class><Name>bulk</Name><SL>4</SL><Share>20%</Share><Partition>red</Partition></Class>
  <Class><Name>fast</Name><SL>6</SL><ServiceId>0x77</ServiceId></Class>
</QoS>"""


def on(sim, host, *words):
    """The exit status and answer of fmctl on a host that has no daemon."""
    result = sim.run(FMCTL, "--run-dir", sim.scratch, "--json", *words, host=host)
    return result.returncode, json.loads(result.stdout)


def hosts_of(fm, name):
    return [row["node"] for row in fm.ask("service", "list")["services"] if row["name"] == name]


def test_a_service_is_registered_renewed_replaced_and_deleted(fmsim):
    fm = Daemon(fmsim).wait_until_master()
    key = fmsim.scratch / "key"
    key.write_text("secret\n")
    assert on(fmsim, "node00001", "service", "register", "db", "--key", "secret",
              "--lease", "1min")[0] == 0
    [row] = fm.ask("service", "list")["services"]
    assert (row["node"], row["lease_seconds"], row["has_key"]) == ("node00001 mlx5_0", 60, True)
    assert on(fmsim, "node00009", "service", "list", "--sa")[1]["services"][0]["id"] == row["id"]
    assert "db" in fm.fmctl("service", "list").stdout

    for words in (["register", "db"], ["register", "db", "--key", "wrong", "--id", "5"]):
        status, answer = on(fmsim, "node00002", "service", *words)
        assert status == 1 and "protected by another key" in answer["error"]
    assert on(fmsim, "node00001", "service", "delete", "db")[0] == 1
    status, answer = on(fmsim, "node00001", "service", "keepalive", "db", "--key-file", key)
    assert status == 0 and answer["services"][0]["lease_seconds"] == 60

    assert on(fmsim, "node00002", "service", "register", "db", "--key-file", key)[0] == 0
    for action in ("keepalive", "delete"):
        assert on(fmsim, "node00001", "service", action, "db", "--key", "secret")[0] == 1
    assert hosts_of(fm, "db") == ["node00002 mlx5_0"]
    assert on(fmsim, "node00002", "service", "delete", "db", "--key", "secret")[0] == 0
    assert on(fmsim, "node00002", "service", "register", "brief", "--lease", "1")[0] == 0
    wait_until(lambda: fm.ask("service", "list") == {"services": []}, "the lease to end")
    assert "run out" in on(fmsim, "node00002", "service", "keepalive", "brief")[1]["error"]
    fm.stop()


def test_a_keeper_waits_for_the_sa_and_outlasts_it(fmsim):
    status, answer = on(fmsim, "node00003", "service", "register", "web", "--timeout", "0")
    assert status == 2 and "no subnet manager" in answer["error"]
    keeper = fmsim.start(FMCTL, "service", "keepalive", "web", "--lease", "1min", "--every",
                         "100ms", host="node00003", log=fmsim.scratch / "keeper")
    for _ in range(2):
        fm = Daemon(fmsim).wait_until_master()
        wait_until(lambda: hosts_of(fm, "web") == ["node00003 mlx5_0"], "the service")
        fm.stop()
    assert keeper.poll() is None


def test_resolve_gives_the_same_from_the_daemon_and_from_the_sa(fmsim):
    fm = Daemon(fmsim, settings=POLICY).wait_until_master()
    on(fmsim, "node00007", "service", "register", "node00008")
    on(fmsim, "node00007", "service", "register", "quick", "--id", "0x77", "--pkey", "3")
    [node] = fm.ask("nodes", "node00007")["nodes"]
    gid = fm.ask("resolve", "node00007")["names"][0]["gid"]
    names = ["NODE00007", node["guid"], node["port_guid"], gid, str(node["lid"]), "quick",
             "service:node00008", "node00008", "leaf001"]
    answer = fm.ask("resolve", *names)
    assert [row["lid"] for row in answer["names"]] == [node["lid"]] * 7 + [
        fm.lid("node00008"), fm.lid("leaf001")]
    assert answer["names"][5]["path"] | {"sl": 6, "pkey": "0x8003", "mtu": 4096} == (
        answer["names"][5]["path"])
    assert on(fmsim, "node00000", "resolve", "--sa", *names) == (0, answer)

    status, answer = on(fmsim, "node00001", "resolve", "--sa", "node00002", "node00020", "fe80::1")
    assert status == 1 and not answer["resolved"]
    assert [row["path"] and row["path"]["sl"] for row in answer["names"]] == [4, None, None]
    fm.stop()


def test_resolve_in_bulk(fmsim):
    fm = Daemon(fmsim).wait_until_master()
    names = [f"node{number % 32:05}" for number in range(3000)]
    result = subprocess.run([FMCTL, "--run-dir", fm.dir, "resolve", "-", "nowhere"], text=True,
                            input="\ufeff" + "\r\n".join(names) + "\r\n\r\n", capture_output=True)
    assert [line.split()[0] for line in result.stdout.splitlines()[1:]] == names
    assert result.returncode == 1 and "nowhere" in result.stderr
    fm.stop()


@pytest.mark.threads
def test_groups_partitions_and_qos(fmsim):
    fm = Daemon(fmsim, settings=POLICY).wait_until_master()
    fmsim.ctl("hosts")
    fmsim.wait_sound()
    assert [(row["name"], row["full"], row["limited"], row["sl"])
            for row in fm.ask("partitions")["partitions"]] == [
        ("red", 3, 0, 4), ("blue", 13, 0, 0), ("green", 1, 31, 0), ("default", 1, 43, 0)]
    assert len(fm.ask("partitions", "0x8001")["members"]) == 3

    groups = fm.ask("groups")
    assert [(row["partition"], row["mlid"], row["members"])
            for row in groups["multicast_groups"][:3]] == [
        ("default", "0xc000", 32), ("red", "0xc001", 0), ("green", "0xc002", 0)]
    assert {"name": "blues", "ports": 10} in groups["port_groups"]
    assert len(fm.ask("groups", "REDS")["members"]) == 3
    assert fm.ask("groups", "ff12:401b:ffff::ffff:ffff")["members"][0]["join_states"] == ["full"]

    qos = fm.ask("qos", "node00001", "node00002")
    assert [(row["name"], row["vls"], row["share"]) for row in qos["classes"]] == [
        ("default", [0], 40), ("bulk", [1], 20), ("fast", [2], 40)]
    assert [(row["partition"], row["rule"], row["sl"], row["hop_vls"])
            for row in qos["pair"]] == [
        ("red", "partition", 4, [1, 1]), ("blue", "default", 0, [0, 0])]
    for words in (["groups", "0xc000"], ["partitions", "red"], ["qos", "node00001", "node00002"]):
        assert "node00001" in fm.fmctl(*words).stdout or "20%" in fm.fmctl(*words).stdout
    assert fm.fmctl("groups", "none").returncode == fm.fmctl("partitions", "9").returncode == 1
    fm.stop()


def test_status_names_a_port_that_is_too_slow_for_ipoib(fmsim):
    fm = Daemon(fmsim, settings="<Partitions><Partition><Name>default</Name><PKey>0x7fff</PKey>"
                "<Full>all</Full><Rate>400</Rate></Partition></Partitions>").wait_until_master()
    fmsim.ctl("hosts")
    [problem] = fm.wait_for(health="degraded")["problems"]
    assert problem["code"] == "ipoib-refused" and "\"node000" in problem["text"]
    fm.stop()


def test_a_manager_that_is_not_master_answers_what_it_knows(fmsim):
    fm = Daemon(fmsim).wait_until_master()
    observer = Daemon(fmsim, "--observe", host="node00009")
    observer.wait_for(health="healthy")
    assert observer.ask("resolve", "node00003")["names"][0]["lid"] == fm.lid("node00003")
    assert "not master" in observer.ask("service", "list")["error"]
    assert observer.ask("groups")["multicast_groups"] is None
    assert observer.ask("qos", "node00001", "node00002")["classes"][0]["share"] == 100
    assert observer.fmctl("partitions").returncode == 0
    assert observer.fmctl("rebalance").returncode == 1
    observer.stop()
    fm.stop()


def test_rebalance(fmsim):
    fm = Daemon(fmsim, settings="<Routing><RebalanceRate>0</RebalanceRate></Routing>")
    links = fm.wait_until_master().ask("status")["links"]
    assert "already balanced" in fm.fmctl("rebalance").stdout
    for action, active in (("unlink", links - 1), ("relink", links)):
        fmsim.ctl(action, "leaf001:5")
        fm.wait_for(active_links=active, sweeping=None)
    planned = fm.ask("rebalance", "--dry-run")
    assert planned["after"]["max_link_load"] < planned["before"]["max_link_load"]
    assert "would move" in fm.fmctl("rebalance", "--dry-run").stdout
    assert fm.ask("rebalance")["after"] == planned["after"]
    assert fm.ask("rebalance", "--dry-run")["destinations_moved"] == 0
    fm.stop()


def test_health_names_poor_routes_and_the_command_that_mends_them(fmsim):
    def findings():
        return [finding for finding in fm.ask("health")["findings"]
                if finding["code"] == "routes-unbalanced"]

    fm = Daemon(fmsim, settings="<Routing><RebalanceRate>0</RebalanceRate></Routing>")
    links = fm.wait_until_master().ask("status")["links"]
    for action, active in (("unlink", links - 1), ("relink", links)):
        fmsim.ctl(action, "leaf001:5")
        fm.wait_for(active_links=active, sweeping=None)
    wait_until(findings, "the review")
    finding, = findings()
    planned = fm.ask("rebalance", "--afresh", "--dry-run")
    assert planned["afresh"] and planned["dry_run"] and planned["routes_paused"] == 0
    assert f"carries {planned['before']['max_link_load']} host pairs" in finding["text"]
    assert f"would give {planned['after']['max_link_load']}," in finding["text"]
    assert "`fmctl rebalance --afresh`" in finding["advice"]
    assert "no route would pause" in fm.fmctl("rebalance", "--afresh", "--dry-run").stdout
    assert fm.ask("rebalance", "--afresh")["after"] == planned["after"]
    assert not findings()
    assert "cold start already" in fm.fmctl("rebalance", "--afresh").stdout
    fm.stop()


@pytest.mark.parametrize("words, complaint", [
    ("service", "register|keepalive|delete"), ("service register", "usage"), ("resolve", "usage"),
    ("status --sa", "belongs to the command resolve"), ("service register x --lease 0", "range"),
    ("service register x --pkey 0x8000", "not a P_Key"), ("service delete x --key=", "empty"),
    ("service keepalive x --lease 2 --every 2", "shorter")])
def test_mistakes_in_the_command_line(words, complaint, tmp_path):
    result = run(FMCTL, "--run-dir", tmp_path, *words.split())
    assert result.returncode == 64 and complaint in result.stderr
