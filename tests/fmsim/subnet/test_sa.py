"""fm's SA beside OpenSM's, by osmtest and saquery. docs/reference/sa.md lists the differences."""
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.daemon import FMCTL, Daemon
from harness.processes import stop, wait_until

ASKER = "node00005"
# H and G are hosts' first LIDs, L is H's last, and S is a switch's.
QUERIES = """
    CPI; NR; NR {L}; NR 999; -D; -s; PIR; PIR {L}; PIR {S}/2; PIR {S}/99; SWIR; SWIR {S}; SWIR {H}
    SMIR; --smkey 1 SMIR; LR; LR {L}; LR {S}/1; LR /1 {S}; LFTR; LFTR {S}/0; LFTR {S}/900; LFTR {H}
    SL2VL; SL2VL {H}/1; SL2VL {S}/1/2; VLAR; VLAR {H}/0; VLAR {L}/1/3; VLAR {S}/1; GIR; GIR {L}/1
    PKTR {H}; --smkey 1 PKTR {L}; --smkey 1 PKTR {H}/1/2; --smkey 1 PKTR {S}/0; MFTR {H}; IIR
    SR; --smkey 1 SR; MCMR; -g; -m; --smkey 1 -m; MCMR --mlid 0xc000; MCMR --pkey 0x8005
    MCMR --mtu 0x03; MCMR --mtu 0x04; MCMR --rate 0x47; PR; --src-to-dst {H}:{G}
    --src-to-dst {H}:{S}; PR --slid {L}; PR --dlid {G} -n 1; PR --slid {H} --dlid 999
    PR --slid {H} --dgid fe80::5; PR --slid {H} --dlid {G} --mtu 0x83
    PR --slid {H} --dlid {G} --pkey 0x7fff; PR --slid {H} --dlid {G} --pkey 0x8005
"""
# What differs for a documented reason.
DIFFERENCES = {
    "CPI": r"Capability mask.*",
    "SMIR": r"ActCount.*",
    "SWIR": r"MulticastFDBTop.*",
    "PKTR": r"Block.*",
    "SL2VL": r"VL: .*",
    "PIR": r"(LinkState|LocalPort):.*",
    "LFTR": r"(?m)(?<=\d\t)\d+$",
}


def answers(sim, queries):
    """For each query, its exit status and its records in no order."""
    def answer(query):
        result = sim.run("saquery", "-t", 20000, *query.split(), host=ASKER)
        text = result.stdout
        for word in set(query.split()) & DIFFERENCES.keys():
            text = re.sub(DIFFERENCES[word], "", text)
        separator = r"\n" if query == "-D" else r"\n(?=\S)"
        return result.returncode, sorted(record.strip() for record in re.split(separator, text))
    return {query: answer(query) for query in queries}


def register(sim):
    sim.output(FMCTL, "service", "register", "db", "--key", "secret", "--lease", "1h", host=ASKER)


@pytest.mark.parametrize("shape, lmc", [("ft3:4", 0), ("ft2:4", 2)])
def test_saquery_gets_the_same_answers_from_both(serve, shape, lmc):
    sim = serve(shape, "--clean")
    opensm = sim.start_opensm("--lmc", lmc)
    sim.wait_sound()
    nodes = re.findall(r"\blid\.+(\d+).*?node_type\.+(\w+)", sim.output("saquery", "NR"), re.S)
    hosts = [int(lid) for lid, kind in nodes if kind == "Channel"]
    switch = next(lid for lid, kind in nodes if kind == "Switch")
    queries = [query.strip().format(H=hosts[2], L=hosts[2] + 2**lmc - 1, G=hosts[4], S=switch)
               for query in re.split("[;\n]", QUERIES) if query.strip()]
    register(sim)
    theirs = answers(sim, queries)
    stop(opensm)

    fm = Daemon(sim, settings=f"<Subnet><Lmc>{lmc}</Lmc></Subnet>").wait_until_master()
    register(sim)
    ours = answers(sim, queries)
    for query in queries:
        assert ours[query] == theirs[query], query
    assert sum(records != [""] for _, records in ours.values()) > len(queries) * 2 // 3
    fm.stop()


def test_records_of_tables_are_what_the_ports_hold(serve):
    """Routes, trees and lanes are each manager's own choice, so the fabric is the judge here."""
    sim = serve("ft2:4", "--hosts")
    fm = Daemon(sim, settings="<QoS><Class><Name>x</Name><SL>3</SL><Share>30</Share></Class></QoS>")
    fm.wait_until_master()
    sim.wait_sound()
    lid = fm.lid("leaf001")

    def numbers(text, label):
        return [int(word, 0) for line in re.findall(rf"^\s*(?:{label}).*?:(.*)", text, re.M)
                for word in re.findall(r"\w+", line)]

    exits = re.findall(r"^0x(\w+) (\d+) :", sim.output("ibroute", lid), re.M)
    listed = re.findall(r"^\s+(\d+)\t(\d+)$", sim.output("saquery", "LFTR", lid), re.M)
    assert {(int(to, 16), int(port)) for to, port in exits} == {
        (int(to), int(port)) for to, port in listed if port != "255"}
    lanes = numbers(sim.output("saquery", "SL2VL", f"{lid}/1/3"), "VL")
    assert lanes[3] == 1 and lanes == numbers(sim.output("smpquery", "sl2vl", lid, 3),
                                              "ports: in  1, out  3")
    weights = numbers(sim.output("saquery", "VLAR", f"{lid}/3/1"), "Weight")
    assert any(weights) and weights[:8] == numbers(sim.output("smpquery", "vlarb", lid, 3),
                                                   "WEIGHT")[:8]
    row = re.search(r"^0xc000 {5}(.*)", sim.output("ibroute", "-M", lid), re.M)[1]
    mask = sum(1 << port for port, mark in enumerate(row[1::2]) if mark == "x")
    wait_until(lambda: f"0xc000\t0x{mask:04x}" in sim.output("saquery", "MFTR", lid), hex(mask))
    fm.stop()


def test_osmtest(serve):
    """test_opensm.py runs the same flows against OpenSM."""
    def run(flow, sim):
        fm = Daemon(sim).wait_until_master()
        for step in ["c", flow]:
            assert "PASS" in sim.output("osmtest", "-f", step, "-i", "inventory", "-l",
                                        f"{step}.log", host=ASKER)
        broken = sim.check()["rules_broken"]
        fm.stop()
        return broken

    # Two of the flows mostly wait, so all run at once.
    flows = "vsmfq"
    with ThreadPoolExecutor(len(flows)) as pool:
        broken = pool.map(run, flows, [serve("ft2:4") for _ in flows])
        assert list(broken) == [{}] * len(flows)
