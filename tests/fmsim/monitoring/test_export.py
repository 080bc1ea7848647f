"""fmctl export, judged by ibnetdiscover, by Graphviz and by Slurm's rules."""
import json
import re
import subprocess

import pytest

from harness.daemon import FMCTL, Daemon, run
from harness.fmsim import REAL_FABRICS, Simulator, fmsim
from harness.web import HOSTILE, HOSTILE_SHOWN

SITE = REAL_FABRICS.parent / "configs"


def export(*words):
    result = run(FMCTL, "export", *words)
    assert result.returncode == 0, result.stderr
    return result.stdout


def expand(hostlist):
    names = []
    for stem, ranges in re.findall(r"([^,\[]+)(?:\[([^]]*)\])?", hostlist):
        if not ranges:
            names.append(stem)
            continue
        for part in ranges.split(","):
            first, _, last = part.partition("-")
            names += [stem + str(number).zfill(len(first))
                      for number in range(int(first), int(last or first) + 1)]
    assert len(set(names)) == len(names)
    return set(names)


def members(text, key):
    return {name: expand(hostlist)
            for name, hostlist in re.findall(rf"^SwitchName=(\S+) {key}=(\S+)$", text, re.M)}


def check_as_slurm_would(text):
    """Each switch is defined once, with no cycle, and one is above all hosts. Returns those."""
    leaves, uppers = members(text, "Nodes"), members(text, "Switches")
    assert len(leaves | uppers) == len(re.findall("^[^#]", text, re.M))

    def below(name):
        return leaves.get(name) or set().union(*map(below, uppers[name]))
    hosts = set().union(*leaves.values())
    assert hosts in [below(name) for name in leaves | uppers]
    return hosts


def dump_of(directory, cables, names=None):
    """'cables' maps each switch to its hosts and to the switches after it."""
    ports = {}
    for switch, neighbours in cables.items():
        for other in neighbours:
            near, far = ports.setdefault(switch, []), ports.setdefault(other, [])
            near.append((other, len(far) + 1))
            far.append((switch, len(near)))
    path = directory / "fabric.net"
    path.write_text("".join(
        f'{"Switch" if node in cables else "Hca"} {len(ends)} "{node}" '
        f'# "{(names or {}).get(node, node)}"\n'
        + "".join(f'[{port}] "{other}"[{far}]\n' for port, (other, far) in enumerate(ends, 1))
        + "\n" for node, ends in ports.items()))
    return path


@pytest.mark.skipif(not SITE.exists(), reason="the real clusters' files are absent")
def test_slurm_groups_hosts_as_a_site_does():
    ours = export("slurm", REAL_FABRICS / "psmn-x5.ibnetdiscover",
                  "--node-name-map", SITE / "psmn-x5.map")
    theirs = (SITE / "psmn-x5.slurm-topology.conf").read_text()
    assert members(ours, "Nodes") == members(theirs, "Nodes")
    assert len(check_as_slurm_would(ours)) == 89


@pytest.mark.parametrize("shape, hosts, upper", [
    ("ft2:8", 32, 4), ("ft3:4", 16, 12), ("torus:3,4", 24, 1), ("dragonfly:4,2,2", 72, 1)])
def test_slurm_can_place_a_job_on_all_hosts_of_any_shape(tmp_path, shape, hosts, upper):
    (tmp_path / "dump").write_text(fmsim("gen", shape).stdout)
    text = export("slurm", tmp_path / "dump")
    assert check_as_slurm_would(text) == {f"node{number:05}" for number in range(hosts)}
    assert len(members(text, "Switches")) == upper


def test_slurm_copes_with_hosts_on_a_spine_an_empty_leaf_and_odd_names(tmp_path):
    padded = ["n8", "n9", "n10", "n08", "n09", "n010", "n", "n1x", "n12345678901"]
    names = {"a": "gpu1.example.org mlx5_0", "b": "gpu1 mlx5_1", "c": "x,y[1-9] mlx5_0",
             "d": "MT4129 ConnectX7   Mellanox Technologies", "left": "MF0;rack-1:MQM8700/U1",
             "e": "Mellanox Technologies Aggregation Node"}
    dump = dump_of(tmp_path, {"spine": ["left", "right", "empty", "admin", "e"], "left": padded,
                              "right": ["a", "b", "c", "d"], "empty": []}, names)
    result = run(FMCTL, "export", "slurm", dump)
    leaves = members(result.stdout, "Nodes")
    assert members(result.stdout, "Switches") == {"spine": {"rack-1", "right", "spine.hosts"}}
    assert leaves["rack-1"] == set(padded) and leaves["spine.hosts"] == {"admin"}
    assert sorted(name[:2] for name in leaves["right"]) == ["H-", "H-", "gp"]
    assert "no host name is known for 2 adapters" in result.stderr


def test_an_empty_file_for_slurm_comes_with_a_warning(tmp_path):
    (tmp_path / "pair").write_text('Hca 1 "a"\n[1] "b"[1]\n\nHca 1 "b"\n[1] "a"[1]\n')
    assert "no switch" in run(FMCTL, "export", "slurm", tmp_path / "pair").stderr


def test_the_live_fabric_in_each_format(tmp_path):
    with Simulator("ft2:4", tmp_path) as fabric:
        guid = re.search(r'"H-(\w+)"\s+# "node00002', fabric.ctl("dump"))[1]
        (tmp_path / "names").write_text(f'0x{guid} "login1"\n')
        fabric.ctl("describe", "node00001", HOSTILE)
        fm = Daemon(fabric, settings=f"<NodeNameMap>{tmp_path / 'names'}</NodeNameMap>")
        fm.wait_until_master()
        theirs = fabric.output("ibnetdiscover")
        assert '"login1"' in fm.ask("export", "ibnetdiscover", "--node-name-map",
                                    tmp_path / "names")["text"]
        ours, slurm, graph = (fm.ask("export", kind)["text"]
                              for kind in ("ibnetdiscover", "slurm", "graphviz"))
        fm.stop()

    def lines(dump):
        return sorted(line.split() for line in dump.splitlines()
                      if line.startswith(("[", "Ca", "Switch")) and "<img" not in line)
    assert lines(ours) == lines(theirs) and len(lines(ours)) > 40
    assert "login1" in check_as_slurm_would(slurm) and "<img" not in slurm

    drawn = json.loads(subprocess.run(["dot", "-Tjson"], input=graph, text=True, check=True,
                                      capture_output=True).stdout)
    labels = [step["text"] for node in drawn["objects"] for step in node.get("_ldraw_", [])
              if "text" in step]
    assert len(labels) == 14 and len(drawn["edges"]) == 16 and HOSTILE_SHOWN in labels


def test_a_live_omni_path_fabric_exports_what_fmsim_can_serve(tmp_path):
    with Simulator("ft2:4", tmp_path, "--omni-path") as fabric:
        fm = Daemon(fabric).wait_until_master()
        (tmp_path / "dump").write_text(fm.fmctl("export", "ibnetdiscover").stdout)
        slurm = fm.fmctl("export", "slurm").stdout
        fm.stop()
    assert check_as_slurm_would(slurm) == {f"node{number:05}" for number in range(8)}
    assert fmsim("gen", tmp_path / "dump").stdout.count("\n[") == 32


def test_what_cannot_be_read_is_named(tmp_path):
    dump = dump_of(tmp_path, {"switch": ["a", "b"]})
    (tmp_path / "names").write_text("0x1 one\nnonsense\n")
    for words, complaint in (([tmp_path / "absent"], "absent"),
                             ([dump, "--node-name-map", tmp_path / "names"], "names:2")):
        result = run(FMCTL, "export", "slurm", *words)
        assert (result.returncode, result.stdout) == (1, "") and complaint in result.stderr
