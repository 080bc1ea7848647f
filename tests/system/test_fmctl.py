"""Each fmctl command, against a running daemon."""
import json
import re
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.daemon import FMCTL, Daemon, run
from harness.fmsim import Simulator

PORT_INFO = 0x15
NO_RESENDS = "<Requests><MinRespTimeout>0</MinRespTimeout><RespTimeout>10s</RespTimeout></Requests>"


def assert_aligned(table):
    """The second column, which holds words, starts at the same place in every line."""
    heading, *rows = table.splitlines()
    start = re.search(r"  \S", heading).end() - 1
    assert rows and all(row[start - 2:start] == "  " and row[start] != " " for row in rows), table


def test_status(fm):
    status = fm.ask("status")
    assert (status["switches"], status["hosts"], status["active_links"]) == (12, 32, 64)
    assert "fat tree of 8 + 4" in status["routing"] and status["problems"] == []
    result = fm.fmctl("status")
    assert result.returncode == 0
    assert "master, healthy" in result.stdout and "64 of 64 links Active" in result.stdout


def test_status_exit_codes_suit_monitoring(fmsim):
    fm = Daemon(fmsim).wait_until_master()
    fmsim.ctl("mute", "node00007")
    assert fm.fmctl("sweep").returncode == 1
    degraded = fm.fmctl("status")
    assert degraded.returncode == 1 and "does not answer" in degraded.stdout
    assert fm.ask("nodes", "node00007")["nodes"][0]["silent"]

    fmsim.ctl("unlink", "node00000:1")
    fm.wait_for(health="down")
    assert fm.fmctl("status").returncode == 2
    assert "while the local port is down" in fm.fmctl("nodes").stderr

    fm.stop()
    stopped = fm.fmctl("--json", "status")
    assert stopped.returncode == 2 and "not running" in json.loads(stopped.stdout)["error"]


def test_nodes(fm):
    nodes = fm.ask("nodes")["nodes"]
    assert [node["type"] for node in nodes] == ["switch"] * 12 + ["host"] * 32
    assert [node["name"] for node in nodes if node["runs_sm"]] == ["node00000 mlx5_0"]
    assert_aligned(fm.fmctl("nodes").stdout)

    host = nodes[20]
    for name in (host["name"], host["name"].split()[0].upper(), host["guid"], host["port_guid"],
                 host["lid"], hex(host["lid"])):
        assert fm.ask("nodes", name)["nodes"] == [host]
    unknown = fm.fmctl("nodes", "spine01")
    assert unknown.returncode == 1 and 'nearest name is "spine001"' in unknown.stderr


def test_links(ibsim, fm):
    assert len(fm.ask("links")["links"]) == 64
    ibsim.console("Unlink", "leaf002", 6)
    fm.wait_for(links=63)
    links = fm.ask("links", "spine001")["links"]
    assert [link["to"] for link in links] == [f"leaf00{n}" for n in (0, 1, 3, 4, 5, 6, 7)]
    assert {(link["from"], link["state"], link["to_port"]) for link in links} == {
        ("spine001", "Active", 6)}
    assert len(fm.fmctl("links", "spine001").stdout.splitlines()) == 8
    assert fm.ask("links", f"spine001:{links[2]['from_port']}")["links"] == [links[2]]
    assert re.search(r'link lost: .*"leaf002" \(0x\w+\) port 6', fm.log)


def test_lft_is_what_the_switch_holds(ibsim, fm):
    held = re.findall(r"^0x(\w{4}) (\d{3})", ibsim.output("ibroute", fm.lid("leaf005")), re.M)
    entries = fm.ask("lft", "leaf005")["entries"]
    assert [(entry["lid"], entry["port"]) for entry in entries] == [
        (int(lid, 16), int(port)) for lid, port in held]
    assert len(entries) == 44
    assert_aligned(fm.fmctl("lft", "leaf005").stdout)
    assert "is not a switch" in fm.fmctl("lft", "node00003").stderr


def test_path(fm):
    assert [hop["to"] for hop in fm.ask("path", "node00001", "node00002")["hops"]] == [
        "leaf000", "node00002 mlx5_0"]
    assert fm.ask("path", "spine000", "spine003")["delivered"]
    result = fm.fmctl("path", "node00001", fm.lid("node00031"))
    assert result.returncode == 0 and "4 links" in result.stdout and "leaf007" in result.stdout


def test_path_says_where_it_ends(fmsim):
    fmsim.ctl("refuse", "node00031", PORT_INFO, 1000)
    fm = Daemon(fmsim)
    fm.wait_for(state="master", health="degraded")
    result = fm.fmctl("path", "node00001", "node00031")
    assert result.returncode == 1 and "not delivered" in result.stdout


@pytest.fixture
def patient_fm(ibsim):
    daemon = Daemon(ibsim, settings=NO_RESENDS).wait_until_master()
    yield daemon
    daemon.stop()


def test_counters(patient_fm):
    fm = patient_fm
    counters = fm.ask("counters")["counters"]
    assert counters["filter.LFT.response.matched"] == 12
    assert counters["filter.MFT.error.matched"] == 0
    assert re.search(r"^filter.LFT.response.matched +12$", fm.fmctl("counters").stdout, re.M)


def test_sweep(patient_fm):
    fm = patient_fm
    before = fm.ask("status")["last_sweep"]["number"]
    sweep = fm.ask("sweep")
    assert sweep["number"] > before and sweep["lft_blocks_written"] == 0
    assert sum(stage["smps"] for stage in sweep["stages"]) == sweep["smps"] > 0
    assert re.search(r"^discover +[\d.]+ +\d+ +0$", fm.fmctl("sweep").stdout, re.M)


@pytest.mark.parametrize("words, complaint", [
    (["stats"], 'the nearest is "status"'), (["path", "a"], "path FROM TO"),
    (["nodes", "a", "b"], "in quotes"), (["--jason", "status"], "--help")])
def test_mistakes_in_the_command_line(words, complaint, tmp_path):
    result = run(FMCTL, "--run-dir", tmp_path, *words)
    assert result.returncode == 64 and complaint in result.stderr


def test_a_hostile_description_stays_text(tmp_path):
    dump = tmp_path / "fabric"
    dump.write_text('Switch 2 "S-01" # "sw"\n[1] "H-02"[1]\n[2] "H-03"[1]\n\n'
                    'Ca 1 "H-02" # "日本 hca"\n[1] "S-01"[1]\n\n'
                    'Ca 1 "H-03" # "%n\\x\x1b[2J<b>"\n[1] "S-01"[2]\n')
    with Simulator(dump, tmp_path) as fabric:
        fm = Daemon(fabric).wait_until_master()
        assert {node["name"] for node in fm.ask("nodes")["nodes"]} == {
            "sw", "日本 hca", "%n\\x?[2J<b>"}
        assert_aligned(fm.fmctl("nodes").stdout.replace("日本", "wide"))


def connect(fm):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(fm.dir / "fm.sock"))
    return connection


def test_the_socket_is_closed_to_others(fm):
    assert stat.S_IMODE((fm.dir / "fm.sock").stat().st_mode) == 0o660


@pytest.mark.parametrize("request_bytes", [
    b"status\n", b"[]\n", b"[1]\n", b'["reboot"]\n', b'["lft"]\n', b'["nodes", "\xff"]\n',
    b"[" * 4096], ids=range(7))
def test_a_bad_request_gets_an_error(fm, request_bytes):
    with connect(fm) as connection:
        connection.sendall(request_bytes)
        assert "error" in json.load(connection.makefile())
    assert fm.fmctl("status").returncode == 0


def test_status_is_answered_beside_hundreds_of_other_clients(fm):
    crowd = [connect(fm) for _ in range(300)]
    for connection in crowd[:200]:
        connection.sendall(b'["links"]\n')
    assert fm.fmctl("status").returncode == 0
    for connection in crowd[200:]:
        connection.sendall(b'["links"]\n')
    for connection in crowd:
        with connection, connection.makefile() as answer:
            assert len(json.load(answer)["links"]) == 64


@pytest.mark.threads
def test_many_clients_at_once_and_clients_that_walk_away(fm):
    idle = [connect(fm) for _ in range(20)]
    for connection in idle[:10]:
        connection.sendall(b'["sweep"]\n')
        connection.close()
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(fm.fmctl, ["sweep", "nodes", "status", "counters", "links"] * 8)
    assert {result.returncode for result in results} == {0}
    for connection in idle[10:]:
        connection.close()
