"""fm on ibsim, judged by programs that share no code with it."""
import json
import re

import pytest

from harness.daemon import Daemon
from harness.fmsim import REAL_FABRICS
from harness.ibsim import Ibsim, generate


def test_ibnetdiscover_sees_the_lids_that_fm_reports(ibsim, fm):
    seen = re.findall(r'"([^"]+)" lid (\d+)', ibsim.output("ibnetdiscover"))
    reported = {(node["name"], str(node["lid"])) for node in fm.ask("nodes")["nodes"]}
    assert set(seen) == reported
    assert len({lid for _, lid in reported} - {"0"}) == 44


def test_iblinkinfo_finds_every_link_active(ibsim, fm):
    states = re.findall(r"(\w+)/ *LinkUp", ibsim.output("iblinkinfo", "--line"))
    assert states == ["Active"] * 128


def test_ibtracert_takes_the_path_that_fm_reports(ibsim, fm):
    trace = ibsim.output("ibtracert", fm.lid("node00001"), fm.lid("node00030"))
    hops = fm.ask("path", "node00001", "node00030")["hops"]
    assert re.findall(r'^\[(\d+)\] -> .*"(.*)"', trace, re.M) == [
        (str(hop["from_port"]), hop["to"]) for hop in hops]
    assert len(hops) == 4


def test_sminfo_finds_the_master_and_a_count_that_moves(ibsim):
    fm = Daemon(ibsim, "--priority", 7).wait_until_master()
    by_lid = ibsim.output("sminfo", host="node00009")
    by_route = ibsim.output("sminfo", "-D", "0,1,1", host="node00001")
    assert f"sm lid {fm.lid('node00000')} " in by_lid
    assert all("priority 7 state 3 SMINFO_MASTER" in answer for answer in (by_lid, by_route))
    first, second = re.findall(r"activity count (\d+)", by_lid + by_route)
    assert int(second) > int(first)


def test_saquery_gets_a_path_and_the_class(ibsim, fm):
    source, destination = fm.lid("node00005"), fm.lid("node00030")
    path = ibsim.output("saquery", "--src-to-dst", f"{source}:{destination}", host="node00005")
    assert re.findall(r"[ds]lid\.+(\d+)", path) == [str(destination), str(source)]
    assert re.search(r"pkey\.+0xFFFF", path)
    assert re.search(r"Class version\.+2", ibsim.output("saquery", "-c", host="node00005"))


@pytest.mark.threads
@pytest.mark.parametrize("shape", ["ft3:6", "torus:4,4,3", "dragonfly:4,2,2", "random:24,4,2"])
def test_the_judge_finds_it_sound_before_and_after_a_cut(shape, tmp_path, judge):
    with Ibsim(generate(shape, tmp_path / "fabric", "--cut", "3"), tmp_path) as fabric:
        fm = Daemon(fabric).wait_until_master()
        assert json.loads(fabric.output(judge, "--sa", 500))["sound"]
        links = fm.ask("links")["links"]
        cut = [link for link in links if not link["to"].startswith("node")][-1]
        fabric.console("Unlink", cut["from"], cut["from_port"])
        fm.wait_for(links=len(links) - 1, health="healthy")
        assert json.loads(fabric.output(judge, "--sa", 500))["sound"]
        fm.stop()


@pytest.mark.parametrize("name", ["ibtopotool-3.ibnetdiscover", "psmn-x5.ibnetdiscover",
                                  "stage-qdr-2014.ibnetdiscover", "topograph-ndr.ibsim"])
def test_real_clusters(name, tmp_path, judge):
    if not (REAL_FABRICS / name).exists():
        pytest.skip("the dumps of real clusters are not part of the project")
    with Ibsim(REAL_FABRICS / name, tmp_path) as fabric:
        Daemon(fabric).wait_until_master()
        assert json.loads(fabric.output(judge, "--sa", 500))["sound"]


def test_settings_in_the_xml_arrive_in_the_fabric(ibsim):
    fm = Daemon(ibsim, settings="""
        <Subnet><Lmc>2</Lmc></Subnet>
        <Links><MaxVLs>2</MaxVLs><HoqLife>134ms</HoqLife><SwitchLifetime>67ms</SwitchLifetime>
        </Links>""").wait_until_master()
    host = ibsim.output("smpquery", "portinfo", fm.lid("node00017"), 1)
    assert re.search(r"^LMC:\.+2$", host, re.M) and re.search(r"OperVLs:\.+VL0-1$", host, re.M)
    assert re.search(r"HoqLife:\.+15", ibsim.output("smpquery", "portinfo", fm.lid("leaf003"), 6))
    assert re.search(r"LifeTime:\.+14", ibsim.output("smpquery", "switchinfo", fm.lid("leaf003")))
    assert fm.ask("status")["config_sha256"] == fm.ask("check", fm.config)["config_sha256"]
