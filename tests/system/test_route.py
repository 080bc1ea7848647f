"""`fmctl route`, against what the outside judge measures of the daemon's routes."""
import json
import re

import pytest

from harness.daemon import FMCTL, Daemon, run
from harness.fmsim import Simulator, fmsim
from harness.ibsim import Ibsim, generate

SHARES = ("shift_bw", "random_bw", "shift_slowest", "random_slowest")


def route(*words):
    result = run(FMCTL, "--json", "route", *words)
    return json.loads(result.stdout) | {"exit": result.returncode}


@pytest.fixture
def tree(tmp_path):
    return generate("ft2:8", tmp_path / "fabric")


@pytest.mark.parametrize("shape", ["ft3:6", "torus:4,5", "dragonfly:4,2,2", "random:24,4,2"])
def test_it_predicts_the_daemon(shape, tmp_path, judge):
    dump = generate(shape, tmp_path / "fabric", "--cut", "3")
    predicted = route(dump)
    with Ibsim(dump, tmp_path) as fabric:
        Daemon(fabric).wait_until_master()
        judged = json.loads(fabric.output(judge))
    assert predicted["exit"] == 0 and predicted["load_bound"] <= predicted["max_link_load"]
    for key in ("switches", "hosts", "mean_hops", "max_link_load", "sound"):
        assert predicted[key] == judged[key]
    for key in SHARES:
        assert predicted[key] == pytest.approx(judged[key], rel=0.15)


def with_speeds(dump, speed_of):
    """Gives each cable the speed that speed_of() names for the first words of its ends' names."""
    lines, near = [], ""
    for line in dump.read_text().splitlines():
        if name := re.search(r'#[^"]*"(\S+)[^"]*"', line):
            if line.startswith("["):
                line = re.sub(r"( \d+x\w+)?$", " " + speed_of({near, name[1]}), line, count=1)
            else:
                near = name[1]
        lines.append(line + "\n")
    dump.write_text("".join(lines))
    return dump


def made_tree(tmp_path, shape="ft2:8"):
    (tmp_path / "made").write_text(fmsim("gen", shape).stdout)
    return tmp_path / "made"


@pytest.mark.parametrize("hosts, trunks, load, shifts", [
    ("4xEDR", "4xEDR", 28, 1), ("4xEDR", "1xEDR", 4 * 28, 0.25), ("1xEDR", "4xEDR", 28 // 4, 1)])
def test_a_link_is_judged_against_the_speed_of_the_hosts(tmp_path, hosts, trunks, load, shifts):
    answer = route(with_speeds(made_tree(tmp_path),
                               lambda ends: hosts if max(ends).startswith("node") else trunks))
    assert (answer["max_link_load"], answer["load_bound"]) == (load, load)
    assert answer["shift_slowest"] == shifts
    assert (answer["random_slowest"] == 1) == (hosts == "1xEDR")


def test_mixed_speeds_and_built_in_nodes_are_judged_as_from_outside(tmp_path, judge):
    def speed_of(ends):
        if "spine001" in ends:
            return "1xEDR"
        return "4xSDR" if ends & {"node00003", "node00017"} else \
            "4xQDR" if "leaf005" in ends else "4xEDR"

    dump = with_speeds(made_tree(tmp_path, "ft2:8+aggregation+routers"), speed_of)
    with Simulator(dump, tmp_path) as fabric:
        daemon = Daemon(fabric)
        daemon.wait_until_master()
        judged = json.loads(fabric.output(judge, "--speeds"))
        unweighed = json.loads(fabric.output(judge))
        measured = daemon.ask("rebalance", "--dry-run")["before"]
    assert measured["load_bound"] <= measured["max_link_load"] != unweighed["max_link_load"]
    for key in ("mean_hops", "max_link_load"):
        assert measured[key] == judged[key]
    for key in SHARES:
        assert measured[key] == pytest.approx(judged[key], rel=0.1)


def test_built_in_nodes_go_with_their_switch(tmp_path):
    answer = route(made_tree(tmp_path, "ft2:8+aggregation+routers"), "--without", "spine001")
    assert (answer["exit"], answer["pairs"], answer["unreachable_pairs"]) == (0, 32 * 31, 0)


def test_a_whole_tree_meets_the_bound(tree):
    answer = route(tree)
    assert (answer["max_link_load"], answer["load_bound"], answer["shift_bw"]) == (28, 28, 1)
    assert "no credit loop" in run(FMCTL, "route", tree).stdout


def test_a_repair_is_spread_over_what_is_left(tmp_path):
    dump = generate("ft3:12", tmp_path / "fabric")
    whole = route(dump)["max_link_load"]
    for link in ("leaf03-02:9", "spine04-01:10"):
        repaired = route(dump, "--without", link)
        assert repaired["routes_moved"] == 0
        assert repaired["sound"] and whole < repaired["max_link_load"] < 1.5 * whole


def test_lanes_shorten_the_routes_of_a_torus_and_need_no_second_sl(tmp_path, judge):
    dump = generate("torus:6,6", tmp_path / "fabric")
    one, four = route(dump), route(dump, "--lanes", "4")
    with Ibsim(dump, tmp_path) as fabric:
        Daemon(fabric, "--lanes", "4").wait_until_master()
        judged = json.loads(fabric.output(judge, "--sl"))
    assert four["max_link_load"] == judged["max_link_load"] < one["max_link_load"]
    assert four["mean_hops"] < one["mean_hops"]
    assert (judged["sound"], judged["sls"], judged["asymmetric_sl_pairs"]) == (True, 1, 0)
    assert four["routing"].startswith("torus of 6 x 6") and four["routing"].endswith("4 lanes")


def test_a_config_gives_lanes_and_roots_and_a_wrong_name_in_it_is_a_warning(tree, tmp_path):
    config = tmp_path / "fm.xml"
    text = "<Config><Routing><Lanes>2</Lanes><Roots>{}</Roots></Routing></Config>"
    config.write_text(text.format("spine000 spine001 spine002 spine003"))
    answer = route(tree, "--config", config)
    assert answer["lanes"] == 2 and "8 + 4 switches under the given roots" in answer["routing"]
    assert route(tree, "--config", config, "--lanes", "3")["lanes"] == 3
    assert answer["warnings"] == []
    config.write_text(text.format("spine000 spine9"))
    answer = route(tree, "--config", config)
    assert answer["exit"] == 0 and "spine9" in answer["warnings"][0]
    assert "spine9" in run(FMCTL, "route", tree, "--config", config).stderr
    config.write_text("<Config><Routing><Roots>")
    assert route(tree, "--config", config)["exit"] == 1


def test_what_is_cut_off_is_counted(tree):
    assert route(tree, "--without", "spine001", "--without", "leaf002:5")["links"] == 55
    answer = route(tree, "--without", "leaf002")
    assert (answer["exit"], answer["unreachable_pairs"]) == (1, 2 * 4 * 28)


@pytest.mark.parametrize("name, complaint", [
    ("leaf2", "no node is called"), ("leaf002:1", "neither a switch"), ("node00003", "neither")])
def test_a_wrong_name_is_refused(tree, name, complaint):
    answer = route(tree, "--without", name)
    assert answer["exit"] == 1 and complaint in answer["error"]


def test_hosts_back_to_back_and_a_file_that_is_no_dump(tmp_path):
    dump = tmp_path / "dump"
    dump.write_text('Ca 1 "H-02" # "a"\n[1] "H-04"[1]\n\nCa 1 "H-04" # "b"\n[1] "H-02"[1]\n')
    assert run(FMCTL, "route", dump).returncode == 0
    dump.write_text("<Config/>")
    assert str(dump) in route(dump)["error"]
    assert run(FMCTL, "status", "--without", "a").returncode == 64
