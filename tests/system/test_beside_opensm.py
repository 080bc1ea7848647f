"""fm and OpenSM on one ibsim fabric. An outside tap counts the Sets that fm sends."""
import json
import struct
import subprocess

import pytest

from harness import rivals
from harness.daemon import Daemon
from harness.ibsim import YARDSTICK
from harness.processes import stop, wait_until


class Tap:
    def __init__(self, directory):
        self.counts = directory / "tap"
        self.counts.write_bytes(bytes(40))
        library = directory / "madtap.so"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", YARDSTICK / "madtap.c", "-libumad",
                        "-o", library], check=True)
        self.env = {"LD_PRELOAD": str(library), "MADTAP": str(self.counts)}

    def read(self):
        gets, sets = struct.unpack_from("2Q", self.counts.read_bytes())
        return {"gets": gets, "sets": sets}


@pytest.fixture
def tap(tmp_path):
    return Tap(tmp_path)


def start_opensm(ibsim, priority):
    log = ibsim.scratch / "opensm-node00020" / "log"
    process = rivals.start_opensm(ibsim, "node00020", "-d2", "-p", priority)
    wait_until(lambda: log.exists() and "SUBNET UP" in log.read_text(), "OpenSM")
    return process


def lids(fm):
    return {node["name"]: node["lid"] for node in fm.ask("nodes")["nodes"]}


def test_fm_stands_by_without_a_set(ibsim, tap):
    start_opensm(ibsim, 5)
    fm = Daemon(ibsim, settings="<Subnet><Lmc>2</Lmc></Subnet>", env=tap.env)
    status = fm.wait_for(state="standby", health="healthy")
    assert (status["other_master"]["name"], status["other_master"]["priority"]) == (
        "node00020 mlx5_0", 5)
    assert status["problems"][0]["code"] == "not-master"
    assert "state 2 SMINFO_STANDBY" in ibsim.output("sminfo", fm.lid("node00000"), host="node00009")

    ibsim.console("Unlink", "leaf006", 6)
    wait_until(lambda: fm.fmctl("sweep") and fm.ask("status")["links"] == 63, "the cut to show")
    polls = fm.ask("counters")["counters"]["election.sent"]
    wait_until(lambda: fm.ask("counters")["counters"]["election.sent"] > polls, "a poll")
    assert fm.ask("status")["state"] == "standby"
    assert "a standby does not read the LFTs" in fm.fmctl("lft", "leaf000").stderr
    fm.stop()
    assert tap.read()["gets"] > 0 and tap.read()["sets"] == 0


def test_fm_takes_over_when_opensm_stops(ibsim, judge):
    opensm = start_opensm(ibsim, 5)
    fm = Daemon(ibsim)
    fm.wait_for(state="standby")
    before = lids(fm)
    stop(opensm)
    fm.wait_until_master()
    assert lids(fm) == before
    assert json.loads(ibsim.output(judge, "--sa", 100))["sound"]


@pytest.mark.threads
def test_fm_accepts_a_handover(ibsim, judge):
    start_opensm(ibsim, 1)
    fm = Daemon(ibsim, "--priority", 9).wait_until_master()
    assert "handed over" in fm.log
    assert "SMINFO_STANDBY" in ibsim.output("sminfo", fm.lid("node00020"), host="node00009")
    assert json.loads(ibsim.output(judge, "--sa", 100))["sound"]
    fm.stop()


def test_fm_hands_over_to_a_better_opensm(ibsim, fm):
    rivals.start_opensm(ibsim, "node00020", "-p", 9)
    wait_until(lambda: (fm.ask("status")["other_master"] or {}).get("state") == "master")
    assert fm.ask("status")["state"] == "standby"


def test_an_observer_is_invisible_and_sends_no_set(ibsim, tap):
    fm = Daemon(ibsim, "--observe", "--priority", 15, env=tap.env)
    status = fm.wait_for(state="not-active", health="degraded", active_links=0, links=64)
    assert status["problems"][0]["code"] == "no-master"

    start_opensm(ibsim, 0)
    fm.fmctl("sweep")
    assert fm.ask("status")["other_master"]["name"] == "node00020 mlx5_0"
    assert fm.ask("path", "node00001", "node00030")["delivered"]
    assert "IsSM" not in ibsim.output("smpquery", "portinfo", fm.lid("node00000"), 1)
    fm.stop()
    assert tap.read()["gets"] > 0 and tap.read()["sets"] == 0
