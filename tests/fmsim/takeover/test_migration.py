"""The steps of docs/operate/migration.md, beside a live OpenSM or opa-fm."""
import re
import signal

import pytest

from harness.daemon import FMCTL, Daemon, run
from harness.omni_path import SM, Judges, OpaFm
from harness.processes import stop, wait_until

PARTITIONS = "Default=0x7fff, ipoib, mtu=5 : ALL=full ;\nlab=0x10, ipoib, indx0 : {guid}=full ;\n"
AWAY = "node00006"


def nodes(sim):
    """The LID of each node, by its name."""
    pairs = re.findall(r'# "(\w+)[^"]*" (?:\w+ port 0 )?lid (\d+)', sim.ctl("dump"))
    return {name: int(lid) for name, lid in pairs}


def tables(sim):
    """Each node's P_Keys in their order, and each switch's routes, as the nodes hold them."""
    entries = set()
    for name, lid in nodes(sim).items():
        entries.add((name, sim.output("smpquery", "pkeys", lid)))
        if not name.startswith("node"):
            routes = re.findall(r"^0x\w+ \d+", sim.output("ibroute", "-n", lid), re.M)
            entries |= {(name, route) for route in routes}
    return entries


def managers(sim):
    return re.findall(r"GUID\.+(\w+)", sim.output("saquery", "SMIR", host="node00001"))


def is_master(sim, lid):
    return "SMINFO_MASTER" in sim.run("sminfo", lid, host="node00001").stdout


@pytest.mark.parametrize("host", ["node00000", "node00005"], ids=["same host", "another host"])
def test_nothing_changes_before_the_takeover_and_nothing_moves_in_it(serve, host):
    sim = serve("ft2:4", "--hosts")
    guid = re.search(r'\((\w+)\)\s+# "node00003', sim.ctl("dump"))[1]
    options, partitions = sim.scratch / "opensm.conf", sim.scratch / "partitions.conf"
    options.write_text("sweep_interval 1\nrouting_engine updn\n")
    partitions.write_text(PARTITIONS.format(guid=f"0x{guid}"))
    opensm = sim.start_opensm("-F", options, "-P", partitions)
    sim.wait_sound()
    guid2lid = sim.scratch / "opensm-first/guid2lid"
    wait_until(lambda: guid2lid.exists() and guid2lid.read_text().count("\n0x") >= 13, "guid2lid")
    lids, held = nodes(sim), tables(sim)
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
    else:
        # Both have priority 0, and fm has the lower GUID.
        options.write_text(options.read_text() + "sm_priority 15\n")
        opensm.send_signal(signal.SIGHUP)
        wait_until(lambda: "priority 15" in sim.run("sminfo").stdout, "OpenSM's new priority")
    fm = Daemon(sim, host=host, settings=settings)
    if host != "node00000":
        wait_until(lambda: "shadow" in fm.fmctl("sms").stdout, "a copy of OpenSM's groups")
        assert is_master(sim, lids["node00000"])
        stop(opensm)
    fm.wait_until_master()
    sim.wait_sound()
    assert fm.ask("counters")["counters"]["route.healthy_moved"] == 0
    assert nodes(sim) == lids and sim.counts()["link_resets"] == before["link_resets"]
    # fm adds the routes between spines, which updn leaves out.
    assert tables(sim) >= held and len(held) > 90

    fm.stop()
    sim.start_opensm("-F", options, "-P", partitions)
    wait_until(lambda: is_master(sim, lids["node00000"]), "OpenSM as master again")
    sim.wait_sound()
    assert nodes(sim) == lids and sim.counts()["lid_changes"] == before["lid_changes"]


def test_the_same_beside_opa_fm(serve):
    def omni_path_tables():
        return {name: judges.run("opasmaquery", "-l", lid, "-o",
                                 "pkey" if name.startswith("node") else "linfdb")
                for name, lid in nodes(sim).items()}

    if not SM.exists():
        pytest.skip("opa-fm is not unpacked")
    sim = serve("ft2:4", "--omni-path")
    judges, opa_fm = Judges(sim), OpaFm(sim)
    opa_fm.wait_for_sweep()
    held, before = omni_path_tables(), sim.counts()
    result = run(FMCTL, "import", opa_fm.log_file.with_name("opafm.xml"))
    settings = re.sub(r"</?Config>", "", result.stdout)
    observer = Daemon(sim, "--observe", "--priority", 15, host="node00005", settings=settings)
    observer.wait_for(state="not-active", hosts=8)
    forecast = wait_until(lambda: observer.ask("plan")["fabric"], "a forecast")
    assert forecast["partitions"] == [] and forecast["routes"]["routes_moved"] == 0
    observer.stop()
    assert sim.counts()["sets"] == before["sets"]

    opa_fm.stop()
    fm = Daemon(sim, settings=settings).wait_until_master()
    sim.wait_sound()
    assert omni_path_tables() == held and len(held) == 14
    assert all(sim.counts()[count] == before[count] for count in ("lid_changes", "link_resets"))
    fm.stop()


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
