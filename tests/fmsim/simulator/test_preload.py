"""What a program sees of the simulated kernel."""
import os
import subprocess
import sys

import pytest

from harness.fmsim import PROBES
from harness.processes import PATIENCE, stop, wait_until

PROBE = [sys.executable, PROBES / "umad_probe.py"]
DEVICE_FATAL, PORT_ACTIVE, PORT_ERR, LID_CHANGE, SM_CHANGE, REREGISTER = 8, 9, 10, 11, 13, 17


@pytest.mark.parametrize("scenario", ["timeouts", "epoll", "two_threads", "issm"])
def test_umad_behaves_as_on_linux(serve, scenario):
    sim = serve("ft2:4")
    sim.output(*PROBE, scenario)
    assert sim.check()["rules_broken"] == {}


def test_bad_writes_fail_at_once_and_are_counted(serve):
    sim = serve("ft2:4")
    sim.output(*PROBE, "refused_writes")
    assert set(sim.check()["rules_broken"]) == {
        "duplicate-tid", "directed-header", "rmpp-framing", "bad-write"}
    sim.ctl("forgive")
    assert sim.check()["rules_broken"] == {}


def test_a_resend_is_no_duplicate_if_only_the_simulator_was_slow(serve):
    sim = serve("ft2:4")
    sim.output(*PROBE, "resend_to_a_stalled_server", sim.server.pid)
    assert sim.check()["rules_broken"] == {}


def test_a_table_too_big_for_the_buffer_stays_queued(serve):
    sim = serve("ft2:16")
    sim.start_opensm()
    sim.wait_sound()
    assert float(sim.output(*PROBE, "big_table")) == 128 + 24


def test_a_reply_of_64_mib_arrives_whole(serve):
    sim = serve("ft2:4")
    manager = sim.start_opensm()
    sim.wait_sound()
    stop(manager)
    sim.output(*PROBE, "huge_reply")


def test_an_omni_path_mad_needs_a_buffer_that_holds_it(serve):
    sim = serve("ft2:4", "--omni-path")
    sim.output(*PROBE, "omni_path_lengths")
    assert set(sim.check()["rules_broken"]) == {"rmpp-framing"}


def test_port_events_and_a_vanishing_device(serve):
    sim = serve("ft2:4", "--clean")
    log = sim.scratch / "events"
    probe = sim.start(*PROBE, "events", host="node00005", log=log)
    wait_until(lambda: "listening" in log.read_text(), "the probe to listen")
    sim.start_opensm()
    sim.wait_sound()
    sim.ctl("unlink", "node00005:1")
    sim.ctl("remove-device", "node00005")
    assert probe.wait(PATIENCE) == 0, log.read_text()
    assert [int(word) for word in log.read_text().split()[1:]] == [
        LID_CHANGE, SM_CHANGE, REREGISTER, PORT_ACTIVE, PORT_ERR, DEVICE_FATAL]
    assert "fmsim0" not in sim.run("ibstat", "-l", host="node00005").stdout
    sim.ctl("restore-device", "node00005")
    assert "State: Down" in sim.output("ibstat", host="node00005")


def test_a_roce_device_has_no_subnet_management(serve):
    sim = serve("ft2:4")
    sim.ctl("add-roce", "node00000")
    assert sim.output("ibstat", "-l").split() == ["fmroce0", "fmsim0"]
    assert sim.run("smpquery", "-C", "fmroce0", "-P", 1, "-D", "nodedesc", 0).returncode != 0
    assert "node00000" in sim.output("smpquery", "-C", "fmsim0", "-D", "nodedesc", 0)


def test_a_port_can_be_barred_from_running_an_sm(serve):
    sim = serve("ft2:4")
    sim.ctl("forbid-sm", "node00000:1")
    assert "IsSMdisabled" in sim.output("smpquery", "-D", "portinfo", 0)
    assert int(sim.output("cat", "/sys/class/infiniband/fmsim0/ports/1/cap_mask"), 16) & 1 << 10


def test_error_counters_reach_perfquery(serve):
    sim = serve("ft2:4")
    sim.start_opensm()
    sim.wait_sound()
    sim.ctl("errors", "node00003:1", "PortRcvErrors", 77)
    assert ".77\n" in sim.output("perfquery", "-r", host="node00003")
    assert ".77\n" not in sim.output("perfquery", host="node00003")


def test_hundreds_of_clients_at_once(serve):
    sim = serve("ft2:24")
    hold = "exec 3<>/dev/infiniband/umad0; smpquery -t 20000 -D nodedesc 0; read -r end; exit 0"
    names = [f"node{n:05}" for n in range(250)]
    clients = [subprocess.Popen(sim.command("sh", "-c", hold, host=name), text=True,
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE) for name in names]
    answers = [client.stdout.readline() for client in clients]
    for client in clients:
        client.communicate()
    assert all(name in answer for name, answer in zip(names, answers))


def test_an_existing_preload_is_kept(serve):
    sim = serve("ft2:4")
    shown = subprocess.check_output(sim.command("printenv", "LD_PRELOAD"), text=True,
                                    env=os.environ | {"LD_PRELOAD": "libm.so.6",
                                                      "ASAN_OPTIONS": "verify_asan_link_order=0"})
    assert shown.startswith("libm.so.6:") and "libfmsim-preload.so" in shown
