"""The poller where others have written the simulator, and the simulator where others the tools."""
import re

from harness.daemon import Daemon
from harness.processes import wait_until

POLLING = "<Health><Interval>100ms</Interval></Health>"


def test_health_is_quiet_on_ibsim(ibsim):
    fm = Daemon(ibsim, settings=POLLING).wait_until_master()
    logged = fm.log
    wait_until(lambda: fm.ask("health")["polling"]["rounds"] >= 3)
    health = fm.ask("health")
    assert not health["findings"] and health["polling"]["ports"] == 128
    assert fm.log == logged
    fm.stop()


def test_perfquery_and_fm_read_the_same_64_bit_counters(fmsim):
    planted = {"PortXmitWait": ("send_waits", 700001), "PortXmitDiscards": ("discards", 700002),
               "PortRcvErrors": ("receive_errors", 700003), "PortRcvPkts": ("received_packets", 4),
               "SymbolErrorCounter": ("symbol_errors", 700005)}
    for counter, (_, count) in planted.items():
        fmsim.ctl("errors", "node00003:1", counter, count)
    fm = Daemon(fmsim, settings=POLLING).wait_until_master()
    totals = wait_until(lambda: fm.ask("explain", "node00003")["from"]["counters"])["totals"]
    shown = fmsim.output("perfquery", "-x", host="node00003")
    for counter, (key, count) in planted.items():
        assert totals[key] == count and re.search(rf"^{counter}:\.+{count}$", shown, re.M)
    fm.stop()
