"""Unmodified opa-fm and its tools on fmsim: the check that the simulated Omni-Path is right."""
import pytest

from harness.omni_path import FM_CMD, PACKAGES, Judges, OpaFm
from harness.processes import wait_until

pytestmark = pytest.mark.skipif(not PACKAGES.exists(),
                                reason="`make omni-path-tools` has not unpacked opa-fm")

RING_BY_DIMENSION = {
    "Sm/RoutingAlgorithm": "dor",
    "Sm/MeshTorusTopology+":
        "<Dimension><Toroidal>1</Toroidal><Length>6</Length><PortPair>3,4</PortPair></Dimension>",
}


def sweep_after(sim, manager, *fault):
    sweeps = manager.sweeps()
    sim.ctl(*fault)
    manager.wait_for_sweep(after=sweeps)
    return sim.wait_sound()


def test_opa_fm_brings_up_a_fat_tree_of_48_port_switches_and_heals_it(serve):
    sim = serve("ft2:48", "--omni-path")
    manager = OpaFm(sim)
    manager.wait_for_sweep()
    verdict = sim.wait_sound("--switch-lids")
    assert (verdict["hosts"], verdict["left_out"]) == (1152, 0) and verdict["paths_checked"] > 0
    sweep_after(sim, manager, "unlink", "leaf001:30")
    assert len(Judges(sim).links()) == 2 * 1152 - 1
    assert manager.complaints() == [] and sim.counts()["refused"] == 0


def test_the_tools_agree_before_and_after_faults(serve):
    sim = serve("ft2:8", "--omni-path", "--hosts", "--managing-hosts", 50)
    manager = OpaFm(sim, settings={"Sm/Lmc": 1})
    judges = Judges(sim)
    assert "Type: SW" in judges.run("opasmaquery", "-o", "nodeinfo", 1)
    manager.wait_for_sweep()
    assert sim.wait_sound()["memberships"] == 32 * 3
    judges.assert_queries()
    judges.assert_routes()
    for fault in [["unlink", "leaf001:6"], ["relink", "leaf001:6"], ["reboot", "leaf002"]]:
        assert sweep_after(sim, manager, *fault)["memberships"] == 32 * 3
    judges.assert_routes()
    assert manager.complaints() == []

    # Its control socket is this host's own.
    wait_until(lambda: "Successfully" in sim.run(FM_CMD, "-i0", "smForceSweep").stdout, "a reply")
    assert "Successfully" not in sim.run(FM_CMD, "-i0", "smForceSweep", host="node00001").stdout


def test_both_judges_find_a_credit_loop_and_a_change_of_sc_cures_it(serve, tmp_path):
    ring = tmp_path / "ring"
    ring.write_text("".join(f'Ca 1 "H{i}"\n[1] "S{i}"[1]\n'
                            f'Switch 48 "S{i}"\n[3] "S{(i + 1) % 6}"[4]\n' for i in range(6)))
    looping, cured = serve(ring, "--omni-path"), serve(ring, "--omni-path")
    for manager in [OpaFm(looping), OpaFm(cured, settings=RING_BY_DIMENSION)]:
        manager.wait_for_sweep()
    assert list(looping.check()["problems"]) == ["credit-loop"]
    assert Judges(looping).has_credit_loop()
    cured.wait_sound()
    assert Judges(cured).incomplete_routes("-m") == 0


def test_a_standby_opa_fm_takes_over_a_fabric_that_has_an_m_key(serve):
    sim = serve("ft2:4", "--omni-path")
    # opa-fm sends its key in two byte orders, so this one reads the same in both.
    quick = {"Sm/MasterPingInterval": 1, "Sm/MasterPingMaxFail": 2, "Sm/MKey": "0x1200000000000012"}
    master = OpaFm(sim, settings=quick | {"Shared/Priority": 9})
    sim.wait_sound()
    standby = OpaFm(sim, host="node00006", settings=quick)
    # Its own sync with the master can miss its first message, and plays no part here.
    wait_until(lambda: "DISCOVERING to STANDBY" in standby.log(), "a standby")
    sim.wait_sound()
    master.process.kill()
    master.process.wait()
    assert sim.wait_sound()["managers"] == 1
    assert sim.counts()["lid_changes"] == 0
