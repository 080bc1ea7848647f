"""Which of a host's ports fm takes when none is named."""
import pytest

from harness.daemon import Daemon
from harness.processes import wait_until

TWO_RAILS = """
Hca 2 "head"
[1] "rail1"[1]
[2] "rail2"[1]

Switch 4 "rail1"
[1] "head"[1]
[2] "calc1"[1]

Switch 4 "rail2"
[1] "head"[2]
[2] "calc2"[1]

Hca 1 "calc1"
[1] "rail1"[2]

Hca 1 "calc2"
[1] "rail2"[2]
"""


@pytest.fixture
def sim(serve, tmp_path):
    (tmp_path / "rails").write_text(TWO_RAILS)
    return serve(tmp_path / "rails")


def start(sim, *options):
    """All that are started so share one state directory."""
    return Daemon(sim, "--state-dir", sim.scratch / "state", *options, host="head")


def port_of(fm):
    return fm.wait_until_master().ask("status")["port"]["name"]


def reason_for_waiting(fm):
    problem = fm.wait_for(health="down", port=None)["problems"][0]
    assert problem["code"] == "no-local-port"
    return problem["text"]


def test_a_port_without_a_link_is_passed_over(sim):
    sim.ctl("unlink", "head:1")
    fm = start(sim)
    assert port_of(fm) == "fmsim0:2"
    fm.stop()


def test_the_first_port_to_get_a_link_is_taken(sim):
    sim.ctl("add-roce", "head")
    sim.ctl("unlink", "head:1")
    sim.ctl("unlink", "head:2")
    fm = start(sim)
    assert reason_for_waiting(fm) == "no port has a link; waiting for one on fmsim0:1, fmsim0:2"
    sim.ctl("relink", "head:2")
    assert port_of(fm) == "fmsim0:2"
    fm.stop()


def test_fm_keeps_to_its_subnet_while_the_link_is_down(sim):
    fm = start(sim)
    assert port_of(fm) == "fmsim0:1"
    sim.ctl("unlink", "head:1")
    sim.ctl("remove-device", "head")
    fm.wait_for(port=None)
    sim.ctl("restore-device", "head")
    assert wait_until(lambda: fm.ask("status")["port"])["name"] == "fmsim0:1"
    fm.stop()

    fm = start(sim)
    reason = reason_for_waiting(fm)
    assert "fmsim0:1" in reason and f"delete {sim.scratch}/state/port" in reason
    sim.ctl("relink", "head:1")
    assert port_of(fm) == "fmsim0:1"
    fm.stop()


def test_deleting_the_record_frees_a_waiting_fm(sim):
    start(sim).wait_until_master().stop()
    sim.ctl("unlink", "head:1")
    fm = start(sim)
    reason_for_waiting(fm)
    (sim.scratch / "state/port").unlink()
    assert port_of(fm) == "fmsim0:2"
    fm.stop()


def test_a_named_port_counts_once_it_has_had_a_link(sim):
    start(sim).wait_until_master().stop()
    sim.ctl("unlink", "head:2")
    record = sim.scratch / "state/port"
    fm = start(sim, "--port", "fmsim0:2")
    fm.wait_for(health="down")
    assert "fmsim0:1" in record.read_text()
    sim.ctl("relink", "head:2")
    wait_until(lambda: "fmsim0:2" in record.read_text())
    fm.stop()

    fm = start(sim)
    assert port_of(fm) == "fmsim0:2"
    fm.stop()


@pytest.mark.parametrize("text", ["", "0x12", "one two three\n", "0x12 " + "x" * 500 + ":1 1"])
def test_a_damaged_record_lets_fm_take_no_port_unasked(sim, text):
    (sim.scratch / "state").mkdir()
    (sim.scratch / "state/port").write_text(text)
    fm = start(sim)
    assert "state/port does not name the port" in reason_for_waiting(fm)
    fm.stop()
    start(sim, "--port", "fmsim0:1").wait_until_master().stop()
    assert "fmsim0:1" in (sim.scratch / "state/port").read_text()


def test_a_port_with_an_sm_is_left_for_one_that_needs_an_sm(sim):
    first = Daemon(sim, "--port", "fmsim0:1", host="head").wait_until_master()
    second = start(sim)
    assert port_of(second) == "fmsim0:2"
    assert "fm@" not in second.log and "another SM holds fmsim0:1" in second.log
    second.stop()
    first.stop()


def test_an_observer_takes_a_port_with_a_link_and_records_nothing(sim):
    sim.ctl("unlink", "head:1")
    (sim.scratch / "state").mkdir()
    observer = start(sim, "--observe")
    assert observer.wait_for(switches=1)["port"]["name"] == "fmsim0:2"
    observer.stop()
    assert not list((sim.scratch / "state").iterdir())
