"""The package, from installing to purging, under Debian's own kernel and systemd."""
import ipaddress
import json
import re
from pathlib import Path

import pytest

from harness.daemon import FMCTL, Daemon
from harness.guest import PATIENCE
from harness.processes import wait_until

pytestmark = pytest.mark.usefixtures("journal")

SM_HOST = "node00000"
OTHER_HOST = "node00100"
STANDBY_HOST = "node00200"
NODES = 288 + 36
CONFIG = "/etc/fm/fm.xml"
PORT = "/sys/class/infiniband/fmwire0/ports/1"
INSTANCE = "fm@fmwire0:1"
INSTANCE_CONFIG = "/etc/fm/fm-fmwire0:1.xml"
M_KEY = "0x0123456789abcdef"
PARTITIONS = """<Partitions>
  <Partition><Name>default</Name><PKey>0x7fff</PKey><Full>all</Full></Partition>
  <Partition><Name>child</Name><PKey>0x0010</PKey><Full>all</Full></Partition>
</Partitions>"""


def configure(guest, more=""):
    guest.write(CONFIG, f"<Config>{PARTITIONS}{more}</Config>")


def ask(guest, command):
    return json.loads(guest.attempt(f"fmctl --json {command}")[1])


def show(guest, name, unit="fm"):
    return guest.run(f"systemctl show --value -p {name} {unit}")


def status_says(text, unit="fm"):
    return f"systemctl status -n0 {unit} | grep -F 'Status: \"{text}'"


def wait_healthy(guest, unit="fm"):
    guest.wait_until(status_says("master, healthy; switches 36, hosts 288", unit))


def wait_for_carrier(guest, interface):
    guest.wait_until(f"grep -x 1 /sys/class/net/{interface}/carrier")


def is_member(guest, fabric, pkey):
    """Whether another host finds the guest in that partition's broadcast group."""
    gid = str(ipaddress.IPv6Address(guest.run(f"cat {PORT}/gids/0")))
    return gid in fabric.run("saquery", "--smkey", "1", "MCMR", "--gid", gid,
                             "--mgid", f"ff12:401b:{pkey}::ffff:ffff", host=OTHER_HOST).stdout


def wait_for_membership(guest, fabric, pkey):
    wait_until(lambda: is_member(guest, fabric, pkey), f"a member of {pkey}", PATIENCE)


def wait_for_restart(guest, old_pid, unit="fm"):
    guest.wait_until(f"systemctl show --value -p MainPID {unit} | grep -vx -e 0 -e {old_pid}")
    wait_healthy(guest, unit)


def disturbances(fabric):
    counts = fabric.counts()
    assert counts["lft_sets"] > 0, "the simulator has not counted the first sweep's writes"
    return {name: counts[name] for name in ("lft_sets", "lid_changes", "link_resets")}


def test_installing_starts_no_sm(guest):
    guest.run("dpkg -i /mnt/fm.deb")
    assert show(guest, "ActiveState") == "inactive"
    assert show(guest, "UnitFileState") == "disabled"
    guest.run("getent group fm && fmctl check")


def test_the_installed_fmsim_finds_its_preload(guest):
    guest.run("systemd-run -u fmsim fmsim serve ft2:4 --dir /tmp/sim")
    guest.wait_until("fmsim ctl --dir /tmp/sim counts")
    assert guest.run("fmsim exec --dir /tmp/sim -- ibstat -l") == "fmsim0"
    guest.run("systemctl stop fmsim")


def test_a_service_that_starts_before_the_driver_waits_for_it(guest, fabric):
    assert not fabric.check()["passed"]
    guest.run("! test -e /sys/module/ib_umad && systemctl start fm")
    guest.wait_until("fmctl status | grep 'has no InfiniBand port'")
    guest.add_adapter()
    guest.wait_until("journalctl -u fm | grep 'using port fmwire0:1'")
    assert show(guest, "NRestarts") == "0"


def test_the_service_brings_the_fabric_up(guest, fabric):
    wait_healthy(guest)
    assert fabric.wait_sound("--paths", 200)["managers"] == 1
    assert guest.run(f"cat {PORT}/state") == "4: ACTIVE"
    assert "fmsim" not in guest.run(f"cat /proc/{show(guest, 'MainPID')}/maps")


def test_the_service_runs_confined(guest):
    status = guest.run(f"cat /proc/{show(guest, 'MainPID')}/status").splitlines()
    assert {"CapEff:\t" + "0" * 16, "NoNewPrivs:\t1", "Seccomp:\t2"} <= set(status)


def test_port_events_reach_the_hardened_service(guest):
    assert ask(guest, "counters")["counters"]["port.events"] > 0


def test_the_kernels_umad_files_behave_as_recorded(guest):
    """tests/fmsim/simulator/test_like_linux.py holds fmsim to the same record."""
    guest.run("systemctl stop fm")
    printed = guest.run("/mnt/probe")
    guest.run("systemctl start fm")
    wait_healthy(guest)
    assert printed.splitlines() == Path(__file__).with_name("linux.txt").read_text().splitlines()


def test_a_long_table_goes_through_the_kernels_rmpp(guest, fabric):
    kernel_to_kernel = guest.run("saquery -t 10000 NR")
    assert kernel_to_kernel.count("NodeRecord dump") == NODES
    # The other host's side of the transfer is fmsim's, so this also compares the two.
    assert fabric.output("saquery", "-t", 10000, "NR", host=OTHER_HOST).strip() == kernel_to_kernel


def test_a_trap_starts_a_repair(guest, fabric):
    fabric.ctl("unlink", "leaf003:13")
    fabric.wait_sound("--paths", 200)
    fabric.ctl("relink", "leaf003:13")
    fabric.wait_sound("--paths", 200)
    assert fabric.counts()["traps_repressed"] >= 2
    guest.run("fmctl rebalance")


def test_ipoib_joins_the_broadcast_group(guest, fabric):
    assert not is_member(guest, fabric, "ffff")
    guest.run("modprobe ib_ipoib")
    guest.wait_until("ip link set ib0 up")
    wait_for_carrier(guest, "ib0")
    wait_for_membership(guest, fabric, "ffff")


def test_ipoib_joins_a_partition_that_a_reload_adds(guest, fabric):
    pid = show(guest, "MainPID")
    guest.run("ip link add link ib0 name ib0.8010 type ipoib pkey 0x8010")
    guest.run("ip link set ib0.8010 up")
    assert guest.run("cat /sys/class/net/ib0.8010/carrier") == "0"
    assert not is_member(guest, fabric, "8010")
    configure(guest)
    guest.run("systemctl reload fm")
    wait_for_carrier(guest, "ib0.8010")
    wait_for_membership(guest, fabric, "8010")
    assert show(guest, "MainPID") == pid


def test_a_reload_of_a_bad_file_fails_and_changes_nothing(guest):
    pid = show(guest, "MainPID")
    guest.write(CONFIG, "<Config><Priority>99</Priority></Config>")
    status, _ = guest.attempt("systemctl reload fm")
    configure(guest)
    assert status != 0
    guest.wait_until(f"journalctl -u fm | grep {CONFIG}:1")
    assert show(guest, "MainPID") == pid
    assert "child" in guest.run("fmctl partitions")


def test_the_hardened_service_serves_http(guest):
    configure(guest, "<Http><Listen>9420</Listen></Http>")
    guest.run("systemctl reload fm")
    guest.wait_until("bash /mnt/fetch 9420 /metrics | grep -x 'fm_hosts 288'")


def test_the_performance_agent_reads_counters(guest, fabric):
    configure(guest, "<Health><Interval>5s</Interval></Health>")
    guest.run("systemctl reload fm")

    def is_found():
        fabric.ctl("errors", "leaf001:3", "PortRcvErrors", 500)
        return "leaf001" in str(ask(guest, "health")["findings"])
    wait_until(is_found, "a finding", PATIENCE)
    configure(guest)
    guest.run("systemctl reload fm")


def test_the_subnet_and_its_state_pass_to_a_standby_and_back(guest, fabric):
    def services(answer):
        return sorted(service["name"] for service in answer["services"])

    def register(name):
        fabric.output(FMCTL, "service", "register", name, "--lease", "1h", host=OTHER_HOST)

    configure(guest, "<Priority>9</Priority>")
    guest.run("systemctl reload fm")
    before = disturbances(fabric)
    standby = Daemon(fabric, host=STANDBY_HOST, settings=PARTITIONS)
    register("first")
    guest.wait_until("fmctl --json sms | grep '\"current\"'")
    guest.run("systemctl stop fm")
    assert services(standby.wait_until_master().ask("service", "list")) == ["first"]
    assert "handed over" in standby.log

    register("second")
    guest.run("systemctl start fm")
    guest.wait_until(status_says("master"))
    standby.stop()
    wait_healthy(guest)
    assert services(ask(guest, "service list")) == ["first", "second"]
    assert disturbances(fabric) == before


def test_a_killed_service_is_restarted_and_moves_no_route(guest, fabric):
    before, pid = disturbances(fabric), show(guest, "MainPID")
    guest.run(f"kill -KILL {pid}")
    wait_for_restart(guest, pid)
    wait_for_membership(guest, fabric, "ffff")
    wait_for_membership(guest, fabric, "8010")
    fabric.wait_sound("--paths", 200)
    assert disturbances(fabric) == before


def test_a_stalled_service_is_restarted_and_moves_no_route(guest, fabric):
    before, pid = disturbances(fabric), show(guest, "MainPID")
    guest.run(f"kill -STOP {pid}")
    wait_for_restart(guest, pid)
    guest.run("journalctl -u fm | grep 'Watchdog timeout'")
    fabric.wait_sound("--paths", 200)
    assert disturbances(fabric) == before


def test_the_service_survives_the_adapters_removal(guest, fabric):
    pid, lid = show(guest, "MainPID"), guest.run(f"cat {PORT}/lid")
    guest.remove_adapter()
    guest.wait_until("systemctl status -n0 fm | grep 'Status:.* down'")
    fabric.ctl("reboot", SM_HOST)
    guest.add_adapter()
    wait_healthy(guest)
    fabric.wait_sound("--paths", 200)
    guest.wait_until("ip link set ib0 up")
    wait_for_carrier(guest, "ib0")
    assert (show(guest, "MainPID"), guest.run(f"cat {PORT}/lid")) == (pid, lid)


def test_keys_come_from_a_credential(guest, fabric):
    guest.run("install -D -m 600 /dev/null /etc/credstore/fm.keys")
    guest.write("/etc/credstore/fm.keys", f"m_key = {M_KEY}\n")
    configure(guest, "<Security><MKey>shared</MKey></Security>")
    guest.run("systemctl restart fm")
    wait_healthy(guest)
    port = fabric.output("smpquery", "-K", "-y", M_KEY, "-D", "portinfo", 0, host=OTHER_HOST)
    assert M_KEY in port


def test_systemd_rates_the_units_ok_or_better(guest):
    for unit in ("fm", INSTANCE):
        rating = guest.run(f"systemd-analyze security {unit}.service | tail -n 1")
        print(rating)
        assert re.search(r": \d\.\d (OK|SAFE|PERFECT)\b", rating), rating


def test_an_upgrade_keeps_the_config_the_state_and_the_routes(guest, fabric):
    before, pid = disturbances(fabric), show(guest, "MainPID")
    edited = guest.run(f"cat {CONFIG}")
    # The option gives dpkg's question its default answer.
    guest.run("dpkg -i --force-confdef /mnt/fm+1.deb")
    wait_for_restart(guest, pid)
    assert guest.run(f"cat {CONFIG}") == edited and "child" in edited
    assert "a later default" in guest.run(f"cat {CONFIG}.dpkg-dist")
    assert "second" in guest.run("fmctl service list")
    assert show(guest, "UnitFileState") == "disabled"
    assert disturbances(fabric) == before


def test_an_upgrade_that_refuses_the_config_leaves_the_old_fm_running(guest):
    pid = show(guest, "MainPID")
    guest.run(f"cp {CONFIG} /tmp/good.xml")
    guest.write(CONFIG, "<Config><Priority>99</Priority></Config>")
    printed = guest.run("dpkg -i /mnt/fm+2.deb")
    guest.run(f"cp /tmp/good.xml {CONFIG}")
    assert f"{CONFIG}:1" in printed and "not restarting" in printed
    assert show(guest, "MainPID") == pid


def test_a_second_sm_on_the_port_fails_to_start_and_says_why(guest):
    pid = show(guest, "MainPID")
    status, _ = guest.attempt(f"systemctl start {INSTANCE}")
    guest.run(f"systemctl stop {INSTANCE}")
    assert status != 0
    guest.wait_until(f"journalctl -u {INSTANCE} | grep 'another subnet manager'")
    guest.run("fmctl sweep")
    assert show(guest, "MainPID") == pid


def test_an_instance_may_name_its_port_with_a_colon(guest, fabric):
    guest.run(f"systemctl stop fm && systemctl start {INSTANCE}")
    wait_healthy(guest, INSTANCE)
    guest.run(f"systemctl daemon-reload && systemctl reload {INSTANCE}")
    guest.run("fmctl --run-dir /run/fm-fmwire0:1 status")
    assert guest.run("ls /var/lib/fm-fmwire0:1")
    fabric.wait_sound("--paths", 200)


def test_an_instance_reads_its_own_file_and_does_not_fall_back(guest):
    fmctl = "fmctl --json --run-dir /run/fm-fmwire0:1"
    guest.run(f"cp {CONFIG} {INSTANCE_CONFIG} && systemctl reload {INSTANCE}")
    for command in "status", "check":
        assert json.loads(guest.attempt(f"{fmctl} {command}")[1])["config_file"] == INSTANCE_CONFIG
    guest.run(f"rm {INSTANCE_CONFIG}")
    assert guest.attempt(f"systemctl reload {INSTANCE}")[0] != 0
    guest.run(f"systemctl restart {INSTANCE}")
    wait_healthy(guest, INSTANCE)


def test_an_upgrade_restarts_only_what_runs(guest):
    pid = show(guest, "MainPID", INSTANCE)
    guest.run(f"systemctl enable fm {INSTANCE} && dpkg -i /mnt/fm+3.deb")
    wait_for_restart(guest, pid, INSTANCE)
    assert (show(guest, "ActiveState"), show(guest, "UnitFileState")) == ("inactive", "enabled")


def test_the_enabled_units_fit_into_the_order_of_a_boot(guest):
    assert guest.run("systemd-analyze verify --man=no multi-user.target") == ""
    assert "remote-fs-pre.target" in show(guest, "Before", INSTANCE)


def test_removing_stops_the_sm_and_purging_leaves_nothing(guest, fabric):
    guest.run("dpkg --remove fm")
    assert fabric.wait_sound("--paths", 0)["managers"] == 0
    guest.run(f"test -e {CONFIG} && dpkg --purge fm")
    assert guest.run("find /etc /run /var/lib -maxdepth 1 -name 'fm*'") == ""
    assert guest.run("find /etc/systemd -name 'fm*'") == ""


def test_the_kernel_has_no_complaint(guest):
    assert not re.findall(r".*(?:Call Trace|segfault|WARNING:).*", guest.run("dmesg"))
