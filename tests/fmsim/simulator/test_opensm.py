"""Unmodified OpenSM and its tools on fmsim: the check that the simulator itself is right."""
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.fmsim import REAL_CLUSTERS, fmsim
from harness.processes import ROOT, wait_until

ROUTE_FIGURES = ["switches", "hosts", "unreachable_pairs", "credit_loop", "mean_hops",
                 "max_link_load", "shift_bw", "random_bw", "sound"]


def nodes_and_cables(dump):
    """Each node's lines, in no order, without spacing or LIDs."""
    records = re.sub(r"lid \d+|[ \t]", "", dump).split("\n\n")
    return sorted(record.strip() for record in records if "guid=" in record)


@pytest.mark.parametrize("fabric", ["ft2:36", *REAL_CLUSTERS])
def test_opensm_brings_it_up_and_the_tools_see_all_of_it(serve, fabric):
    sim = serve(fabric)
    loaded = sim.fabric.read_text() if fabric in REAL_CLUSTERS else sim.ctl("dump")
    # On this one, the default engine makes a credit loop, on ibsim as well.
    sim.start_opensm(*["-R", "nue"] * ("topograph" in fabric))
    verdict = sim.wait_sound()
    assert verdict["left_out"] == 0 and verdict["paths_checked"] > 0

    assert nodes_and_cables(sim.output("ibnetdiscover")) == nodes_and_cables(loaded)
    records = sim.output("saquery", "-N").count("NodeRecord dump")
    assert records == verdict["switches"] + verdict["hosts"]


def test_route_figures_equal_those_on_ibsim(serve, judge, tmp_path):
    fabric = tmp_path / "net"
    fabric.write_text(fmsim("gen", "ft2:16", "--cut", 5).stdout)
    race = subprocess.run([sys.executable, ROOT / "tests/yardstick/race", fabric, "--", "opensm",
                           "-f", "{dir}/log"], capture_output=True, text=True)
    on_ibsim = json.loads(race.stdout)

    sim = serve(fabric)
    sim.start_opensm()
    wait_until(lambda: set(sim.check()["problems"]) <= {"credit-loop"}, "OpenSM's first sweep")
    on_fmsim = json.loads(sim.run(judge).stdout)
    assert [on_fmsim[name] for name in ROUTE_FIGURES] == [on_ibsim[name] for name in ROUTE_FIGURES]
    assert sim.check()["sound"] == on_ibsim["sound"]


def test_osmtest(serve):
    def run(flow, sim):
        sim.start_opensm()
        sim.wait_sound()
        for step in ["c", flow]:
            printed = sim.output("osmtest", "-f", step, "-i", "inventory", "-l", f"{step}.log",
                                 host="node00005")
            assert "PASS" in printed
        return sim.check()["rules_broken"]

    # Three of the flows mostly wait, so all run at once.
    flows = "vsmfq"
    with ThreadPoolExecutor(len(flows)) as pool:
        broken = pool.map(run, flows, [serve("ft2:4", "--clean") for _ in flows])
        assert list(broken) == [{}] * len(flows)


def test_a_credit_loop_is_found_and_lanes_cure_it(serve):
    looping = serve("torus:5,5")
    looping.start_opensm()
    wait_until(lambda: list(looping.check()["problems"]) == ["credit-loop"], "a credit loop")

    cured = serve("torus:5,5")
    cured.start_opensm("-R", "lash", "-Q")
    verdict = cured.wait_sound("--paths", 100)
    assert len(verdict["sls"]) > 1 and verdict["paths_checked"] == 50 * 49


def test_hosts_get_their_groups_back_after_faults(serve):
    sim = serve("ft2:8", "--hosts", "--clean")
    sim.start_opensm("-R", "ftree,updn", "-s", 1)
    assert sim.wait_sound()["memberships"] == 32 * 3
    for fault in [["unlink", "leaf001:5"], ["relink", "leaf001:5"], ["reboot", "node00009"]]:
        sim.ctl(*fault)
        assert sim.wait_sound()["memberships"] == 32 * 3


def test_opensm_recovers_when_link_resets_lose_their_replies(serve):
    """It goes on with its stale copy of such a port, which the next sweep puts right."""
    sim = serve("ft2:8", "--reset-loses-reply", "on", "--armed-turns-active", "off",
                "--traps-repeat", "off")
    sim.start_opensm("-s", 1, "-t", 50)
    verdict = sim.check("--wait", "60s")
    assert verdict["sound"] and sim.counts()["link_resets"] > 0
    assert set(verdict["rules_broken"]) <= {"invalid-lid", "peer-not-armed", "link-mismatch"}


def test_lmc_m_key_and_an_sm_on_a_switch(serve):
    # OpenSM forgets the key of a port 0 that reads Down, so there is no junk here.
    sim = serve("ft2:8", "--clean")
    config = sim.scratch / "opensm.conf"
    config.write_text("m_key 0x1234\nm_key_protection_level 2\nlmc 2\n")
    sim.start_opensm("-F", config, host="spine001")
    sim.wait_sound()
    assert sim.run("smpquery", "-t", 10, "-D", "nodedesc", "0,1").returncode != 0
    assert "leaf000" in sim.output("smpquery", "-y", "0x1234", "-D", "nodedesc", "0,1")


def test_a_standby_opensm_takes_over_from_a_dead_master(serve):
    sim = serve("ft2:4", "--hosts")
    config = sim.scratch / "opensm.conf"
    config.write_text("sminfo_polling_timeout 200\n")
    master = sim.start_opensm("-p", 9)
    sim.wait_sound()
    sim.start_opensm("-F", config, "-p", 1, host="node00006")
    wait_until(lambda: "state 2" in sim.run("sminfo", "-D", 0, host="node00006").stdout, "standby")
    master.kill()
    master.wait()
    assert sim.wait_sound()["memberships"] == 8 * 3
    assert "priority 1 state 3" in sim.output("sminfo")
    assert sim.counts()["lid_changes"] == 0
