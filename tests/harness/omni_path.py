"""Debian's unmodified opa-fm and Omni-Path tools on fmsim.

`Judges` talks only to the fabric and its SA, so it serves for any subnet manager.
"""
import re
import xml.etree.ElementTree as ElementTree
from collections import Counter
from pathlib import Path

from harness.fmsim import Simulator, Word
from harness.processes import ROOT, stop, wait_until

# `make omni-path-tools` unpacks the packages here.
PACKAGES = ROOT / "build" / "omni-path"
SM = PACKAGES / "usr/lib/opa-fm/runtime/sm"
FM_CMD = PACKAGES / "usr/lib/opa-fm/bin/fm_cmd"

END_PORT_ATTRIBUTES = ["nodedesc", "nodeinfo", "portinfo", "pstateinfo", "pkey", "slsc", "scsl",
                       "scvlt", "scvlnt", "vlarb", "bfrctrl", "ledinfo"]
SWITCH_ATTRIBUTES = [*END_PORT_ATTRIBUTES, "swinfo", "scsc", "linfdb", "mcfdb"]
RECORDS = ["classportinfo", "node", "portinfo", "link", "swinfo", "sminfo", "linfdb", "fabricinfo",
           "path", "pkey", "vlarb", "slsc", "scvlt", "bfrctrl", "vfinfo", "mcfdb", "mcmember"]
RECORDS_THAT_MAY_BE_NONE = ["service", "inform"]
# The parts of a snapshot that an SM writes and its SA repeats. Of SCtoSC, fm knows only the SCs in
# use, so the search for credit loops by lane judges that.
TABLES = {"LID", "SMLID", "PortState_Int", "LinearFDBTop", "MulticastFDBTop", "LinearFDB",
          "MulticastFDB", "PKeyTable", "SLtoSCMap", "SCtoSLMap", "SCtoVLtMap",
          "SCtoVLntMap", "VLArbitrationLow", "VLArbitrationHigh", "BufferControlTable"}

# The two ends of a cable, each as node GUID and port number.
Link = frozenset[tuple[int, int]]
# A node's or port's id, the name of one of its tables, and that table.
Table = tuple[str, str, str]


class OpaFm:
    """opa-fm's `sm`, with the shipped configuration less the performance manager.

    'settings' maps paths below <Common> to values, such as "Sm/Lmc" to 2. A path that ends in "+"
    adds its value, which is XML, to that element.
    """

    def __init__(self, sim: Simulator, host: str | None = None,
                 settings: dict[str, Word] | None = None) -> None:
        home = sim.scratch / f"opa-fm-{host or 'first'}"
        home.mkdir(exist_ok=True)
        self.log_file = home / "log"
        self.log_file.write_text("")
        own: dict[str, Word] = {
            "Shared/SubnetSize": max(sim.ctl("dump").count("caguid="), 64),
            "Shared/LogFile": self.log_file,
            "Shared/CoreDumpLimit": 0,
            "Shared/CoreDumpDir": "/dev/null",
            "Shared/SslSecurityEnable": 0,
            "Pm/Start": 0,
        }
        write_config(home / "opafm.xml", own | (settings or {}))
        self.process = sim.start(SM, "-e", "sm_0", "-X", home / "opafm.xml", host=host,
                                 log=home / "output")

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def complaints(self) -> list[str]:
        """The log's warnings and errors."""
        return re.findall(r".*(?:WARN|ERROR|FATAL).*", self.log())

    def sweeps(self) -> int:
        return self.log().count("DISCOVERY CYCLE END")

    def wait_for_sweep(self, after: int = 0) -> None:
        wait_until(lambda: self.sweeps() > after or self.process.poll() is not None, "a sweep")
        assert self.process.poll() is None, self.log()

    def stop(self) -> int:
        return stop(self.process)


def write_config(path: Path, settings: dict[str, Word]) -> None:
    tree = ElementTree.parse(PACKAGES / "etc/opa-fm/opafm.xml")
    for name, value in settings.items():
        element = tree.getroot()
        for tag in ["Common", *name.rstrip("+").split("/")]:
            found = element.find(tag)
            element = ElementTree.SubElement(element, tag) if found is None else found
        if name.endswith("+"):
            element.extend(ElementTree.fromstring(f"<added>{value}</added>"))
        else:
            element.text = str(value)
    tree.write(path)


def links_of_dump(dump: str) -> set[Link]:
    links = set()
    for record in dump.split("\n\n"):
        node = re.search(r'^(?:Switch|Ca)\s+\d+\s+"\w-(\w+)"', record, re.M)
        cables = re.findall(r'^\[(\d+)\]\S*\s+"\w-(\w+)"\[(\d+)\]', record, re.M)
        for port, peer, peer_port in cables:
            assert node
            links.add(frozenset({(int(node[1], 16), int(port)), (int(peer, 16), int(peer_port))}))
    return links


def figure(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    assert found, f"no {pattern!r} in:\n{text}"
    return int(found[1])


class Judges:
    """The tools, on one host. They exit 0 whatever they find, so their text is read."""

    def __init__(self, sim: Simulator, host: str | None = None) -> None:
        self.sim = sim
        self.host = host

    def run(self, tool: str, *words: Word) -> str:
        return self.sim.output(PACKAGES / "usr/sbin" / tool, *words, host=self.host)

    def report(self, name: str, *options: Word) -> str:
        return self.run("opareport", "-q", "-c", PACKAGES / "etc/opa/opamon.conf", "-o", name,
                        *options)

    def links(self) -> set[Link]:
        end = r"\S+ +(0x\w+) +(\d+) .*\n"
        return {frozenset({(int(a, 16), int(m)), (int(b, 16), int(n))})
                for a, m, b, n in re.findall(f"{end}(?=<->){end}", self.report("links"))}

    def incomplete_routes(self, *options: Word) -> int:
        text = self.report("validateroutes", *options)
        assert figure(r"(\d+) Analyzed Routes", text) > 0
        return figure(r"(\d+) Incomplete Route", text)

    def has_credit_loop(self, *options: Word, by_lane: bool = False) -> bool:
        """Unless it is told to follow the SC2SC tables, the tool takes every link for one lane."""
        text = self.report("validatevlcreditloops" if by_lane else "validatecreditloops", *options)
        assert figure(r"(\d+) analyzed routes", text) > 0
        assert figure(r"(\d+) incomplete routes", text) == 0
        return "Routes are deadlock free" not in text

    def bad_multicast_paths(self, *options: Word) -> int:
        """There must be a group with members: serve the fabric with --hosts.

        The tool says that it ignores -m here, so only `assert_tables` vouches for the nodes' MFTs.
        """
        text = self.report("validatemcroutes", *options)
        assert figure(r"Entry Switch to HFI: (\d+)", text) > 0
        return figure(r"MC Bad Paths (\d+)", text)

    def tables(self, *options: Word) -> set[Table]:
        snapshot = ElementTree.fromstring(self.report("snapshot", "-r", "-V", *options))
        switches = {node.findtext("NodeGUID") for node in snapshot.iterfind("*/Node[SwitchInfo]")}
        tables = set()
        for node in snapshot.iter("Node"):
            for part in node:
                # No SM has a say in the P_Keys of a link between switches.
                ends = {node.findtext("NodeGUID"), part.findtext("NeighborNodeGUID")}
                names = TABLES - {"PKeyTable"} if ends <= switches else TABLES
                tables |= {(part.get("id") or node.attrib["id"], table.tag,
                            ElementTree.tostring(table, "unicode"))
                           for table in part if table.tag in names}
        assert {name for _, name, _ in tables} == TABLES
        return tables

    def assert_tables(self) -> None:
        """The SA's records come to say what the nodes hold. They may lag behind a join."""
        differences: set[Table] = set()

        def agree() -> bool:
            nonlocal differences
            differences = self.tables() ^ self.tables("-m")
            return not differences
        try:
            wait_until(agree, "the SA to agree with the nodes")
        except TimeoutError as error:
            raise TimeoutError(f"{error}: {sorted(differences)[:4]}") from None

    def assert_routes(self) -> None:
        """The reports find no fault, by the SA's records and by the nodes' own tables."""
        self.assert_tables()
        assert self.links() == links_of_dump(self.sim.ctl("dump"))
        sources: list[list[str]] = [[], ["-m"]]
        for source in sources:
            assert self.incomplete_routes(*source) == 0
            assert not self.has_credit_loop(*source)
            assert self.bad_multicast_paths(*source) == 0

    def assert_queries(self) -> None:
        """The SA lists every node, and it and the nodes answer each kind of query."""
        dump = self.sim.ctl("dump")
        nodes = re.findall(r"LID: (\w+) Type: (\w+) +Name: (.*)", self.run("opasaquery"))
        assert Counter(kind for _, kind, _ in nodes) == {
            "FI": dump.count("caguid="), "SW": dump.count("switchguid=")}
        for wanted, attributes in [("FI", END_PORT_ATTRIBUTES), ("SW", SWITCH_ATTRIBUTES)]:
            lid, _, name = [node for node in nodes if node[1] == wanted][-1]
            answers = {attribute: self.run("opasmaquery", "-l", lid, "-o", attribute)
                       for attribute in attributes}
            assert all(answers.values()) and answers["nodedesc"].strip() == name.strip()
            assert "PortState: Active" in answers["pstateinfo"]
            path = self.run("opasaquery", "-o", "path", "-l", lid)
            assert f"DLID: {int(lid, 16):#06x} " in path
            assert "NodeType: SW" in self.run("opasaquery", "-o", "trace", "-l", lid)
        for record in RECORDS + RECORDS_THAT_MAY_BE_NONE:
            text = self.run("opasaquery", "-o", record)
            assert text and (record not in RECORDS or "No Records" not in text), record
        master = re.search(r"LID: (\w+) .* Master", self.run("opasaquery", "-o", "sminfo"))
        assert master and "Master" in self.run("opasmaquery", "-l", master[1], "-o", "sminfo")
