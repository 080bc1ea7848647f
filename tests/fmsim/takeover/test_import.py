"""Another manager on its own files, and fm on their import, each on a fresh fabric."""
import random
import re

import pytest

from harness.daemon import FMCTL, Daemon, run
from harness.omni_path import PACKAGES, SM, Judges, OpaFm
from harness.processes import ROOT, wait_until

SAMPLES = ROOT / "tests/import"
REAL_FILES = ROOT.parent / "shared/data/configs"
FABRIC = SAMPLES / "fabric.txt"
PORTS = [0x0002c90300000000 + low
         for low in (0x11, 0x21, 0x31, 0x41, 0x51, 0x61, 0x62, 0x100, 0x200)]
PATH_QUERIES = ["", *(f"--pkey {pkey}" for pkey in (0xffff, 0x8010, 0x8020, 0x8030, 0x8040))]
POLICY_QUERIES = [
    *(f"--service_id {id}" for id in (0x10000 + 30000, 0x1000f, 0x10100, 0x1060007, 0x10648ca,
                                      0x1060384, 0x1060cbc, 0x6234, 0x5000, 0x5001)),
    "--service_id 0x5010 --pkey 0x8040", "--service_id 0x5010 --pkey 0xffff", "--qos_class 8",
    "--qos_class 10", "--qos_class 20 --service_id 0x5000", "--sl 1"]


def imported(*words):
    """What goes between <Config> and </Config>."""
    result = run(FMCTL, "import", *words)
    assert result.returncode == 0, result.stderr
    return re.sub(r"</?Config/?>", "", result.stdout)


def records(text, *fields):
    return {tuple(re.search(rf"\b{field}\.+(\S+)", record)[1].lower() for field in fields)
            for record in text.split("dump:")[1:]}


def keys_of_ports(sim):
    """By SMPs alone, since some files leave a host with no way to the SA."""
    lids = re.findall(r"\((\w+)\)[^#]*#(?: \S+ base port 0)? lid (\d+)", sim.ctl("dump"))
    seen = {}
    for guid, lid in lids:
        table = re.findall(r"0x\w{4}", sim.output("smpquery", "pkeys", lid))
        seen[f"keys of {int(guid, 16):#x}"] = {f"{table[0]} at index 0", *table}
    assert len(seen) == len(PORTS)
    return seen


def observe(sim, queries):
    seen = keys_of_ports(sim)
    for host in ("blue1", "blue2"):
        seen[f"groups for {host}"] = records(
            sim.output("saquery", "MCMR", host=host), "MGID", "qkey", "mtu", "TClass", "pkey",
            "rate", "pkt_life", "SL", "FlowLabel", "HopLimit", "Scope")
    for query in queries:
        paths = records(sim.run("saquery", "-t", 20000, "PR", *query.split()).stdout,
                        "sgid", "dgid", "sl", "mtu", "rate", "pkt_life")
        seen[f"paths for {query}"] = {path for path in paths if path[0] != path[1]}
    return seen


def compare(serve, queries, options=None, partitions=None, policy=None):
    theirs = serve(FABRIC, "--clean")
    absent = theirs.scratch / "absent"
    theirs.start_opensm("-F", options or "/dev/null", "-P", partitions or absent,
                        "-Y", policy or absent)
    ours = serve(FABRIC, "--clean")
    fm = Daemon(ours, settings=imported(*filter(None, [options, partitions, policy])))
    theirs.wait_sound()
    fm.wait_until_master()
    wanted, found = observe(theirs, queries), observe(ours, queries)
    differences = [f"{what}: {side} {item}" for what in wanted
                   for side, items in (("only OpenSM has", wanted[what] - found[what]),
                                       ("only fm has", found[what] - wanted[what]))
                   for item in sorted(items)]
    assert not differences, "\n".join(differences)
    assert wanted["paths for "] and wanted["groups for blue1"]
    fm.stop()
    return wanted


def service_levels(seen):
    return {path[2] for what, paths in seen.items() if what.startswith("paths") for path in paths}


def test_the_whole_grammar_of_partitions_and_policy(serve):
    seen = compare(serve, PATH_QUERIES + POLICY_QUERIES, SAMPLES / "opensm.conf",
                   SAMPLES / "partitions.conf", SAMPLES / "qos-policy.conf")
    assert len(service_levels(seen)) == 8


@pytest.mark.parametrize("options, levels", [("qos TRUE\n", 5), ("part_enforce off\n", 1)])
def test_partitions_without_a_policy(serve, tmp_path, options, levels):
    (tmp_path / "opensm.conf").write_text(options)
    seen = compare(serve, PATH_QUERIES, tmp_path / "opensm.conf", SAMPLES / "partitions.conf")
    assert len(service_levels(seen)) == levels


def test_both_keys_of_a_partition(serve, tmp_path):
    (tmp_path / "opensm.conf").write_text("allow_both_pkeys TRUE\n")
    (tmp_path / "partitions.conf").write_text(
        "Default=0x7fff, ipoib : ALL=both ;\n"
        f"vf=0x10, defmember=both : ALL_CAS, {PORTS[1]}=full ;")
    seen = compare(serve, PATH_QUERIES[:3], tmp_path / "opensm.conf", tmp_path / "partitions.conf")
    assert {"0x0010", "0x8010"} < seen[f"keys of {PORTS[2]:#x}"]


def random_partitions(chance):
    members = ["ALL", "ALL_CAS", "ALL_SWITCHES", "SELF", *map(hex, chance.sample(PORTS, 5))]
    lines = []
    for _ in range(chance.randint(4, 9)):
        pkey = chance.choice([0x7fff, 0x10, 0x20, 0x100])
        listed = [chance.choice(members) + chance.choice(["", "=full", "=limited", "=both"])
                  for _ in range(chance.randint(1, 3))]
        lines.append(f"p{pkey:x}={pkey}{chance.choice(['', ',indx0'])} : {', '.join(listed)} ;\n")
    return "".join(lines) + "Default=0x7fff, ipoib : SELF=full ;\n"


def keys_under_both(serve, home, options, partitions):
    files = [home / "opensm.conf", home / "partitions.conf"]
    files[0].write_text(options)
    files[1].write_text(partitions)
    theirs, ours = serve(FABRIC, "--clean"), serve(FABRIC, "--clean")
    opensm = theirs.start_opensm("--once", "-F", files[0], "-P", files[1])
    fm = Daemon(ours, settings=imported(*files)).wait_until_master()
    fm.stop()
    assert opensm.wait(timeout=120) == 0
    return keys_of_ports(theirs), keys_of_ports(ours)


@pytest.mark.parametrize("seed", range(6))
def test_random_partitions_give_the_same_keys_and_the_same_first(serve, tmp_path, seed):
    wanted, found = keys_under_both(serve, tmp_path, "lmc 0\n",
                                    random_partitions(random.Random(seed)))
    assert found == wanted


@pytest.mark.parametrize("name", ["qnib.opensm.conf", "ibv_message_passing.opensm.conf",
                                  "esos.partitions.conf"])
def test_files_of_real_sites(serve, name):
    if not (REAL_FILES / name).exists():
        pytest.skip(f"the file of a real site, {name}, is not here")
    kind = "partitions" if "partitions" in name else "options"
    compare(serve, PATH_QUERIES[:2], **{kind: REAL_FILES / name})


VIRTUAL_FABRICS = {
    "DeviceGroups+": """<DeviceGroup><Name>Low</Name><NodeDesc>node[00002-00004] *</NodeDesc>
        <NodeDesc>node00006? *</NodeDesc><Select>Self</Select></DeviceGroup>""",
    "VirtualFabrics+": """
        <VirtualFabric><Name>Disks</Name><Enable>1</Enable><Security>1</Security><QOS>1</QOS>
          <Bandwidth>30%</Bandwidth><Member>Low</Member><LimitedMember>AllFIs</LimitedMember>
          <Application>Storage</Application></VirtualFabric>
        <VirtualFabric><Name>IP</Name><Enable>1</Enable><PKey>0x0002</PKey><Security>0</Security>
          <QOS>1</QOS><BaseSL>4</BaseSL><LimitedMember>AllFIs</LimitedMember>
          <Application>IPv4</Application><Application>IPv6</Application></VirtualFabric>
        <VirtualFabric><Name>Jobs</Name><Enable>1</Enable><PKey>0x0001</PKey><QOS>1</QOS>
          <MaxMTU>4096</MaxMTU><Member>All</Member><Application>PSM</Application>
        </VirtualFabric>""",
    "Sm/Multicast/MulticastGroup/MTU": 4096,
}


def observe_omni_path(sim):
    judges = Judges(sim)
    nodes = re.findall(r"LID: (\w+) Type: \w+ +Name: (\S+)", judges.run("opasaquery"))
    seen = {}
    for lid, name in nodes:
        keys = set(re.findall(r"0x\w{4}\b", judges.run("opasmaquery", "-l", lid, "-o", "pkey")))
        # Beside the full management key, the limited one makes no difference.
        seen[f"keys of {name}"] = keys - {"0x7fff"} if "0xffff" in keys else keys
    for query in ("-S 0x3", "-S 0x777", "-k 0x8002", "-k 0x8003"):
        paths = sim.run(PACKAGES / "usr/sbin/opasaquery", "-o", "path", *query.split()).stdout
        seen[query] = set(re.findall(r"(DGID: \S+)\n.*(PKey: \w+)\n(SL: +\d+)", paths))
    seen["broadcast groups"] = set(re.findall(
        r"GID: (\w+:0x0+ffffffff)\n.*\n.* (PKey.* Rate: +\w+).*\n(QKey: \w+ SL: +\d+)",
        judges.run("opasaquery", "-o", "mcmember")))
    return seen


@pytest.mark.parametrize("settings", [{}, VIRTUAL_FABRICS], ids=["shipped", "virtual fabrics"])
def test_files_of_opa_fm(serve, settings):
    if not SM.exists():
        pytest.skip("opa-fm is not unpacked")
    theirs, ours = (serve("ft2:4", "--omni-path") for _ in range(2))
    opa_fm = OpaFm(theirs, settings=settings)
    file = opa_fm.log_file.with_name("opafm.xml") if settings else PACKAGES / "etc/opa-fm/opafm.xml"
    fm = Daemon(ours, settings=imported(file)).wait_until_master()
    ours.wait_sound()
    opa_fm.wait_for_sweep()
    wanted = observe_omni_path(theirs)
    assert observe_omni_path(ours) == wanted
    assert wanted["-S 0x3"] and len(wanted["broadcast groups"]) == 1
    assert "0x8001" in wanted["keys of node00001"]
    fm.stop()


def test_a_reload_changes_and_ends_the_listed_multicast_groups(serve):
    def listing(mgids, sl):
        return (f"<MulticastGroups><MulticastGroup><Name>m</Name><Mgid>{mgids}</Mgid><SL>{sl}</SL>"
                "</MulticastGroup></MulticastGroups>")

    def groups():
        return {group for group in records(sim.output("saquery", "MCMR"), "MGID", "SL")
                if "401b" not in group[0]}

    sim = serve(FABRIC, "--clean")
    fm = Daemon(sim, settings=listing("ff12::1 ff12::2", 1)).wait_until_master()
    assert groups() == {("ff12::1", "0x1"), ("ff12::2", "0x1")}
    fm.config.write_text(f"<Config>{listing('ff12::2 ff12::3', 2)}</Config>")
    assert fm.ask("reload")["applied"]
    wait_until(lambda: groups() == {("ff12::2", "0x2"), ("ff12::3", "0x2")}, "the new groups")
    fm.stop()
