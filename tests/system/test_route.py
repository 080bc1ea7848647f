"""`fmctl route`, against what the outside judge measures of the daemon's routes."""
import json

import pytest

from harness.daemon import FMCTL, Daemon, run
from harness.ibsim import Ibsim, generate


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
    for key in ("shift_bw", "random_bw"):
        assert predicted[key] == pytest.approx(judged[key], rel=0.15)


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


def test_a_config_gives_lanes_and_roots_and_a_wrong_name_in_it_is_refused(tree, tmp_path):
    config = tmp_path / "fm.xml"
    text = "<Config><Routing><Lanes>2</Lanes><Roots>{}</Roots></Routing></Config>"
    config.write_text(text.format("spine000 spine001 spine002 spine003"))
    answer = route(tree, "--config", config)
    assert answer["lanes"] == 2 and "8 + 4 switches under the given roots" in answer["routing"]
    assert route(tree, "--config", config, "--lanes", "3")["lanes"] == 3
    config.write_text(text.format("spine9"))
    answer = route(tree, "--config", config)
    assert answer["exit"] == 1 and "spine9" in answer["error"]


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
