"""Tenants stay apart beside other SMs, and what does not fit the fabric is said."""
import sqlite3
from contextlib import closing

import pytest

from harness.daemon import FM, Daemon
from harness.marks import FAMILIES
from harness.processes import wait_until
from harness.rivals import is_managed_from, start_opensm, state_on, wait_until_warm


def tenants(red="node0000[0-3]", blue="node0000[4-7]", terms="<IndexZero>all</IndexZero>"):
    return "<Groups>%s</Groups><Partitions>%s</Partitions>" % (
        f"<Group><Name>red</Name><Description>{red}</Description></Group>"
        f"<Group><Name>blue</Name><Description>{blue}</Description></Group>",
        f"<Partition><Name>red</Name><PKey>0x10</PKey><Full>red</Full>{terms}</Partition>"
        "<Partition><Name>blue</Name><PKey>0x20</PKey><Full>blue</Full>"
        "<IndexZero>blue</IndexZero></Partition>")


def write(fm, settings):
    fm.config.write_text(f"<Config>{settings}</Config>")


def members(fm, partition):
    return {member["name"].split()[0] for member in fm.ask("partitions", partition)["members"]}


def problems(fm):
    return {problem["code"]: problem["text"] for problem in fm.ask("status")["problems"]}


@pytest.mark.parametrize("priority", [0, 15])
def test_opensm_on_a_tenants_host_is_warned_of_and_not_handed_the_subnet(serve, priority):
    sim = serve("ft2:4")
    fm = Daemon(sim, settings=tenants(), host="node00007").wait_until_master()
    start_opensm(sim, "node00001", "-p", priority)
    wait_until(lambda: "would undo the partitions" in fm.fmctl("health").stdout, "the warning")
    assert fm.fmctl("health").returncode == 1
    wait_until(lambda: state_on(sim, "node00001", "node00007") == "STANDBY", "OpenSM to stand by")
    assert fm.ask("sweep") and len(members(fm, "red")) == 4
    fm.stop()
    assert "handing over" not in fm.log


def test_opensm_that_took_the_subnet_while_fm_was_cut_off_has_to_give_it_back(serve):
    sim = serve("ft2:4")
    fm = Daemon(sim, settings=tenants(), host="node00007").wait_until_master()
    hasty = sim.scratch / "opensm.conf"
    hasty.write_text("sminfo_polling_timeout 200\n")
    start_opensm(sim, "node00001", "-p", 14, "-F", str(hasty))
    wait_until(lambda: state_on(sim, "node00001", "node00002") == "STANDBY", "OpenSM to stand by")
    sim.ctl("unlink", "node00007:1")
    fm.wait_for(health="down")
    wait_until(lambda: is_managed_from(sim, "node00001", "node00002"), "OpenSM to take over")
    sim.ctl("relink", "node00007:1")
    fm.wait_until_master()
    assert len(members(fm, "red")) == 4
    fm.stop()


@FAMILIES
def test_a_trial_that_is_confirmed_on_the_next_master_ends_on_the_first_too(serve, family):
    sim = serve("ft2:4", *family)
    fm = Daemon(sim, settings=tenants()).wait_until_master()
    standby = Daemon(sim, settings=tenants(), host="node00005")
    wait_until_warm(fm)
    write(fm, tenants("node00002"))
    fm.ask("reload", "--confirm-within", "1h")
    assert fm.fmctl("handover").returncode == 0
    assert standby.wait_until_master().fmctl("confirm").returncode == 0
    wait_until(lambda: "reload-unconfirmed" not in problems(fm), "the trial to end")

    write(fm, tenants("node00003"))
    fm.ask("reload")
    assert "policy-waits" in problems(fm)
    fm.stop()
    standby.stop()


@FAMILIES
def test_a_standby_with_an_older_file_keeps_the_subnets_policy_and_says_so(serve, family):
    sim = serve("ft2:4", *family)
    fm = Daemon(sim, settings=tenants()).wait_until_master()
    settings = tenants() + "<Failover><OnMismatch>stand-by</OnMismatch></Failover>"
    standby = Daemon(sim, settings=settings, host="node00005")
    wait_until_warm(fm)
    write(fm, tenants("node0000[0-2]", "node0000[3-7]"))
    assert fm.ask("reload")["applied"]
    standby.wait_for(policy_version=2)
    wait_until(lambda: all(not sm["differs_in"] for sm in fm.ask("sms")["sms"]), "agreement")
    fm.stop()
    for _ in range(2):
        standby.wait_until_master()
        assert "node00003" in members(standby, "blue") - members(standby, "red")
        assert "policy-differs" in problems(standby)
        standby.restart()
    standby.wait_until_master().stop()


@FAMILIES
def test_a_trial_goes_on_through_a_restart_and_its_rollback_lasts(serve, family):
    sim = serve("ft2:4", *family)
    fm = Daemon(sim, settings=tenants()).wait_until_master()
    confirmed = fm.ask("status")["config_sha256"]
    write(fm, tenants("node00002") + "<Links><FlapLimit>9</FlapLimit></Links>")
    tried = fm.ask("reload", "--confirm-within", "1h")["config_sha256"]
    fm.restart().wait_for(state="master", config_sha256=tried)
    assert "reload-unconfirmed" in problems(fm)
    fm.ask("reload", "--confirm-within", "10ms")
    for _ in range(2):
        fm.wait_for(state="master", config_sha256=confirmed)
        fm.restart()
    assert len(members(fm.wait_until_master(), "red")) == 4
    fm.stop()


@FAMILIES
def test_an_absent_guid_and_a_key_that_is_not_first_are_named(serve, family):
    sim = serve("ft2:4", *family)
    fm = Daemon(sim, settings=tenants()).wait_until_master()
    assert not problems(fm)
    present = fm.ask("nodes", "node00002")["nodes"][0]["port_guid"]
    write(fm, tenants(terms="") + "<Groups><Group><Name>old</Name>"
          f"<Guid>{present} 0x0002c903deadbeef</Guid></Group></Groups>")
    assert fm.ask("reload")["applied"]
    assert '"old" has 1 GUID that no port has: 0x0002c903deadbeef' in problems(fm)["guid-absent"]
    sim.ctl("reboot", "node00002")
    wait_until(lambda: "pkey-not-at-index-zero" in problems(fm), "the notice")
    fm.stop()


@FAMILIES
def test_the_plan_names_whom_an_mtu_shuts_out_and_fails_if_a_reload_would(serve, family):
    sim = serve("ft2:4", *family)
    sim.ctl("mtu", "node00002:1", 2048)
    fm = Daemon(sim, settings=tenants()).wait_until_master()
    write(fm, tenants(terms="<Mtu>4096</Mtu>"))
    plan = fm.fmctl("plan")
    assert plan.returncode == 0 and "refused to 1 port" in plan.stdout
    assert "node00002" in plan.stdout
    write(fm, tenants() + "<Subnet><Lmc>1</Lmc></Subnet>")
    assert fm.fmctl("plan").returncode == fm.fmctl("reload").returncode == 1
    fm.stop()


@FAMILIES
def test_joins_that_find_no_mlid_are_a_fault(serve, family):
    mgids = " ".join(f"ff12:401b:ffff::1:{i:x}" for i in range(16383))
    sim = serve("ft2:4", "--hosts", *family)
    fm = Daemon(sim, settings="<MulticastGroups><MulticastGroup><Name>all</Name>"
                f"<Mgid>{mgids}</Mgid></MulticastGroup></MulticastGroups>")
    wait_until(lambda: "for lack of an MLID" in fm.fmctl("health").stdout, "the fault")
    assert fm.fmctl("status").returncode == 1
    fm.stop()


def test_a_later_fms_state_is_left_whole(serve):
    sim = serve("ft2:4")
    fm = Daemon(sim, settings=tenants()).wait_until_master()
    fm.stop()
    with closing(sqlite3.connect(fm.dir / "state.db")) as database:
        database.execute("PRAGMA user_version = 999")
    before = (fm.dir / "state.db").read_bytes()
    refused = sim.run(FM, "--config", fm.config, "--run-dir", fm.dir, "--state-dir", fm.dir)
    assert refused.returncode == 1 and "a later fm wrote it" in refused.stderr
    assert (fm.dir / "state.db").read_bytes() == before and not list(fm.dir.glob("*.bad*"))
