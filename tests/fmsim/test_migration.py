"""The steps of docs/migration.md, beside a live OpenSM."""
import re

import pytest

from harness.daemon import FMCTL, Daemon, run
from harness.processes import stop, wait_until

PARTITIONS = "Default=0x7fff, ipoib, mtu=5 : ALL=full ;\nlab=0x10, ipoib, indx0 : {guid}=full ;\n"
AWAY = "node00006"


def nodes(sim):
    """The LID of each node, by its name."""
    pairs = re.findall(r'# "(\w+)[^"]*" (?:\w+ port 0 )?lid (\d+)', sim.ctl("dump"))
    return {name: int(lid) for name, lid in pairs}


def managers(sim):
    return re.findall(r"GUID\.+(\w+)", sim.output("saquery", "SMIR", host="node00001"))


def is_master(sim, lid):
    return "SMINFO_MASTER" in sim.run("sminfo", lid, host="node00001").stdout


@pytest.mark.parametrize("host", ["node00000", "node00005"], ids=["same host", "another host"])
def test_nothing_changes_before_the_takeover_and_nothing_moves_in_it(serve, host):
    sim = serve("ft2:4", "--hosts")
    guid = re.search(r'\((\w+)\)\s+# "node00003', sim.ctl("dump"))[1]
    options, partitions = sim.scratch / "opensm.conf", sim.scratch / "partitions.conf"
    options.write_text("sm_priority 5\nsweep_interval 1\nrouting_engine updn\n")
    partitions.write_text(PARTITIONS.format(guid=f"0x{guid}"))
    opensm = sim.start_opensm("-F", options, "-P", partitions)
    sim.wait_sound()
    guid2lid = sim.scratch / "opensm-first/guid2lid"
    wait_until(lambda: guid2lid.exists() and guid2lid.read_text().count("\n0x") >= 13, "guid2lid")
    lids = nodes(sim)
    before = sim.counts()

    result = run(FMCTL, "import", options, partitions, guid2lid)
    assert "routing_engine updn" in result.stderr
    settings = re.sub(r"</?Config>", "", result.stdout)
    # With the highest priority, an observer would win if it took part at all.
    observer = Daemon(sim, "--observe", "--priority", 15, host=host, settings=settings)
    observer.wait_for(state="not-active", hosts=8)
    forecast = wait_until(lambda: observer.ask("plan")["fabric"], "a forecast")
    assert forecast["ports"]["lids_moved"] == [] and forecast["partitions"] == []
    assert forecast["access"]["pairs_lost"] == 0 and forecast["routes"]["routes_moved"] == 0
    assert len(managers(sim)) == 1 and is_master(sim, lids["node00000"])
    observer.stop()
    assert sim.counts()["sets"] == before["sets"]

    if host == "node00000":
        stop(opensm)
    fm = Daemon(sim, "--priority", 4, host=host, settings=settings)
    if host != "node00000":
        wait_until(lambda: "shadow" in fm.fmctl("sms").stdout, "a copy of OpenSM's groups")
        assert is_master(sim, lids["node00000"])
        stop(opensm)
    fm.wait_until_master()
    sim.wait_sound()
    assert fm.ask("counters")["counters"]["route.healthy_moved"] == 0
    assert nodes(sim) == lids and sim.counts()["link_resets"] == before["link_resets"]

    fm.stop()
    sim.start_opensm("-F", options, "-P", partitions)
    wait_until(lambda: is_master(sim, lids["node00000"]), "OpenSM as master again")
    sim.wait_sound()
    assert nodes(sim) == lids and sim.counts()["lid_changes"] == before["lid_changes"]


def test_a_fabric_that_has_lost_its_lids_gets_those_of_guid2lid(serve):
    sim = serve("ft2:4", "--clean")
    guid = re.search(rf'\((\w+)\)\s+# "{AWAY}', sim.ctl("dump"))[1]
    guid2lid = sim.scratch / "guid2lid"
    guid2lid.write_text(f"0x{guid} 0x0064 0x0064\n\n0x0002c90300ffffff 0x0002 0x0002\n")
    settings = re.sub(r"</?Config>", "", run(FMCTL, "import", guid2lid).stdout)
    fm = Daemon(sim, settings=settings).wait_until_master()
    lids = nodes(sim)
    assert lids[AWAY] == 100 and 2 not in lids.values() and len(set(lids.values())) == 14
    fm.stop()
