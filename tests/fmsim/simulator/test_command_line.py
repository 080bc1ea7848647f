"""fmsim's commands, and what they say to mistakes."""
import json
import socket
import struct

import pytest

from harness.daemon import FM, Daemon
from harness.fmsim import Simulator, fmsim

TWINS = ('Switch 4 "S" # "MF0;core:SX6036/U1"\n[1] "A"[1]\n[2] "B"[1]\n'
         'Ca 1 "A" # "dgx mlx5_0"\nCa 1 "B" # "dgx \x1b[2J\\"\n')


@pytest.mark.parametrize("words, cause", [
    ([], "begin with serve"),
    (["serve", "ft2:4"], "needs --dir"),
    (["serve", "--dir"], "--dir needs a value"),
    (["serve", "ft9:4", "--dir", "unused"], "unknown shape 'ft9:4'"),
    (["serve", "ft2:4", "--dir", "unused", "--loss", "101"], "not a percentage"),
    (["serve", "ft2:4", "--dir", "unused", "--delay", "1h"], "not a time"),
    (["gen", "ft2:4", "--omni-path"], "gen has no option --omni-path"),
    (["gen", "missing.txt"], "missing.txt: No such file"),
    (["gen", "ft2:4", "--dir", "x"], "gen has no option --dir"),
    (["check", "--dir", "."], "no simulator in ."),
])
def test_mistakes_are_named(words, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = fmsim(*words)
    assert result.returncode == 2 and cause in result.stderr
    assert not list(tmp_path.iterdir())


def test_ctl_names_mistakes_and_keeps_names_as_text(serve, tmp_path):
    (tmp_path / "twins").write_text(TWINS)
    sim = serve(tmp_path / "twins")
    for words, cause in [
        (["unlnk", "dgx:1"], "did you mean unlink?"),
        (["unlink"], "usage: fmsim ctl --dir DIR unlink NODE:PORT"),
        (["unlink", "dgx"], "not NODE:PORT"),
        (["unlink", "dgx:1"], "several nodes are called 'dgx'"),
        (["unlink", "MF0;core:SX6036/U1:5"], "has ports 1 to 4"),
        (["unlink", "MF0;core:SX6036/U1:3"], "has no cable"),
        (["relink", "dgx mlx5_0:1"], "no pulled cable"),
        (["reboot", "\x1b[2J"], "no node has the GUID or the name '?[2J'"),
        (["loss", "nan"], "not a percentage"),
        (["reboot", "x" * 5000], "too long"),
    ]:
        result = fmsim("ctl", "--dir", sim.dir, *words)
        assert result.returncode == 2 and cause in result.stderr, result.stderr
    assert "\x1b" not in sim.ctl("dump")
    assert not sim.check()["passed"]
    assert sim.run("no-such-program").returncode == 127


def test_gen_repeats_from_its_seed_and_reads_back(tmp_path):
    first = fmsim("gen", "random:8,4,2", "--seed", 5, "--cut", 10).stdout
    assert first == fmsim("gen", "random:8,4,2", "--seed", 5, "--cut", 10).stdout
    assert first != fmsim("gen", "random:8,4,2", "--seed", 6, "--cut", 10).stdout
    (tmp_path / "net").write_text(first)
    assert fmsim("gen", tmp_path / "net").stdout == first


def test_one_server_to_a_directory_however_long_its_path(tmp_path):
    deep = tmp_path / ("d" * 120)
    deep.mkdir()
    with Simulator("ft2:4", deep) as sim:
        assert "another fmsim" in fmsim("serve", "ft2:4", "--dir", sim.dir).stderr
        assert "leaf000" in sim.output("smpquery", "-D", "nodedesc", "0,1")
    assert not list(sim.dir.iterdir())


def test_a_killed_server_does_not_keep_its_directory(tmp_path):
    killed = Simulator("ft2:4", tmp_path)
    killed.server.kill()
    killed.server.wait()
    with Simulator("ft2:4", tmp_path) as sim:
        assert sim.check()["hosts"] == 8


def test_fm_can_share_the_directory_as_in_the_manual(serve):
    sim = serve("ft2:4")
    config = sim.scratch / "fm.xml"
    config.write_text("<Config/>")
    sim.start(FM, "--config", config, "--state-dir", sim.dir, "--run-dir", sim.dir)
    sim.wait_sound()


def test_drops_are_listed_with_their_reason(serve):
    sim = serve("ft2:4", "--clean")
    sim.ctl("unlink", "leaf000:3")
    assert sim.run("smpquery", "-t", 10, "-D", "nodedesc", "0,1,3").returncode != 0
    drop = json.loads(sim.ctl("drops"))[-1]
    assert drop["reason"] == "link-down" and drop["at"].startswith('"leaf000"')


@pytest.mark.parametrize("wanted", [(5, 999), (999, 5)])
def test_checks_at_once_each_get_the_paths_they_want(serve, monkeypatch, wanted):
    sim = serve("ft2:4")
    Daemon(sim)
    sim.wait_sound()
    sim.ctl("delay", "30ms")
    monkeypatch.chdir(sim.dir)
    with socket.socket(socket.AF_UNIX) as first, socket.socket(socket.AF_UNIX) as second:
        clients = dict(zip(wanted, [first, second]))
        for pairs, client in clients.items():
            words = f"check\0{pairs}\0{0}\0".encode()
            client.connect("fmsim.sock")
            client.sendall(struct.pack("II", 0, len(words)) + words)
        _, length = struct.unpack("iI", clients[999].recv(8, socket.MSG_WAITALL))
        verdict = json.loads(clients[999].recv(length, socket.MSG_WAITALL))
    assert verdict["paths_checked"] == 8 * 7


def test_a_client_that_talks_nonsense_is_dropped(serve, monkeypatch):
    sim = serve("ft2:4")
    monkeypatch.chdir(sim.dir)
    for kind, length in [(99, 0), (0, 2**32 - 1), (1, 3), (2, 4), (7, 4)]:
        with socket.socket(socket.AF_UNIX) as client:
            client.connect("fmsim.sock")
            client.sendall(struct.pack("II", kind, length) + bytes(4))
            assert client.recv(1) == b""
    assert sim.counts()["gets"] == 0
