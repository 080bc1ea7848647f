"""What `health` and `events` know outlasts floods, restarts and failovers."""
import pytest

from harness.daemon import Daemon
from harness.marks import FAMILIES
from harness.processes import wait_until
from harness.rivals import wait_until_warm

POLLING = "<Health><Interval>100ms</Interval></Health>"


def findings(fm, kind):
    return [finding for finding in fm.ask("health")["findings"] if finding["kind"] == kind]


def events(fm, part):
    return [event for event in fm.ask("events", "--since", "1h")["events"] if part in event["text"]]


@FAMILIES
def test_every_lost_link_is_stored_though_the_log_is_limited(serve, family):
    sim = serve("ft2:12", *family)
    fm = Daemon(sim).wait_until_master()
    for host in range(6, 66):
        sim.ctl("unlink", f"node{host:05}:1")
    wait_until(lambda: fm.ask("status")["hosts"] == 12, "the hosts to go")
    fm.restart().wait_until_master()
    assert len(events(fm, "link lost")) == 60
    fm.stop()


@FAMILIES
@pytest.mark.parametrize("by_failover", [False, True], ids=["restart", "failover"])
def test_a_sick_fabric_does_not_look_well_to_the_next_master(serve, family, by_failover):
    sim = serve("ft2:4", *family)
    fm = Daemon(sim, settings=POLLING).wait_until_master()
    if by_failover:
        standby = Daemon(sim, settings=POLLING, host="node00005")
        wait_until_warm(fm)
    wait_until(lambda: fm.ask("health")["polling"]["rounds"] > 1, "the poller")
    sim.ctl("unlink", "leaf001:3")
    sim.ctl("unlink", "node00007:1")
    sim.ctl("errors", "leaf002:4", "PortRcvErrors", 50)
    wait_until(lambda: findings(fm, "errors") and len(findings(fm, "lost-link")) == 2, "findings")
    if by_failover:
        wait_until_warm(fm)
        fm.stop()
        fm = standby
    else:
        fm.restart()
    fm.wait_until_master()
    wait_until(lambda: findings(fm, "errors") and len(findings(fm, "lost-link")) == 2, "the same")

    assert fm.fmctl("health", "--clear").returncode == 0
    assert fm.restart().wait_until_master().fmctl("health").returncode == 0
    fm.stop()


@FAMILIES
def test_a_standby_that_has_gone_is_missed_until_that_is_accepted(serve, family):
    sim = serve("ft2:4", *family)
    fm = Daemon(sim).wait_until_master()
    standby = Daemon(sim, host="node00005")
    wait_until_warm(fm)
    assert fm.fmctl("health").returncode == 0
    standby.stop()
    wait_until(lambda: findings(fm, "other-sm"), "the warning")
    health = fm.restart().wait_until_master().fmctl("health")
    assert health.returncode == 1 and "no standby is ready" in health.stdout
    assert fm.fmctl("health", "--clear").returncode == 0
    fm.stop()


@FAMILIES
def test_advice_names_only_orders_that_would_be_obeyed(serve, family):
    sim = serve("ft2:4", *family)
    fm = Daemon(sim).wait_until_master()
    sim.ctl("unlink", "leaf001:4")
    for link in ("leaf001:3", "leaf002:3", "leaf003:1"):
        sim.ctl("narrow", link, 2 if family else 1)
    wait_until(lambda: len(findings(fm, "narrow")) == 3, "the narrow links")
    advised = set()
    for finding in findings(fm, "narrow"):
        link = "{guid}:{port}".format(**finding["ends"][0])
        is_advised = "fmctl drain" in finding["advice"]
        assert (fm.fmctl("drain", link).returncode == 0) == is_advised
        advised.add(is_advised)
        fm.fmctl("undrain", link)
    assert advised == {False, True}
    fm.stop()
