"""Debian's ibdmchk, as a judge of the routes that an InfiniBand fabric's switches hold.

ibdiagnet could write its input, but crashes in the same run, so infiniband-diags read the tables.
"""
import re
import signal
import subprocess
from collections import Counter
from typing import NamedTuple

from harness.fmsim import Simulator
from harness.processes import PATIENCE

# The columns in which `dump_fts -M` marks the ports, from port 0 on.
MARKS = slice(12, None, 2)


class Verdict(NamedTuple):
    host_pairs: int
    pairs: int  # of hosts and switches
    receivers: list[int]  # how many hosts each multicast group reaches, in ascending order
    errors: list[str]
    has_credit_loop: bool
    multicast_dependencies: int


def subnet_list(sim: Simulator) -> str:
    """The cables, as in OpenSM's subnet.lst. Each host must have one port."""
    end = r"(CA|SW) +(\d+) +(\d+) 0x(\w+)"
    printed = sim.output("ibnetdiscover", "-p")
    cables = re.findall(rf"(?m)^{end} .* - {end} ", printed)
    ports = Counter(guid for *_, guid in re.findall(rf"(?m)^{end} ", printed))

    def describe(kind: str, lid: str, port: str, guid: str) -> str:
        return (f"{{ {kind} Ports:{ports[guid]:02X} SystemGUID:{guid} NodeGUID:{guid} "
                f"PortGUID:{guid} VenID:000002C9 DevID:0000 Rev:00000000 {{{guid}}} "
                f"LID:{int(lid):04X} PN:{int(port):02X} }}")
    return "".join(f"{describe(*cable[:4])} {describe(*cable[4:])} PHY=4x LOG=ACT SPD=10\n"
                   for cable in cables)


def switch_tables(sim: Simulator, option: str) -> list[tuple[str, str]]:
    parts = re.split(r"(?m)^\w+cast m?lids .* guid (0x\w+).*", sim.output("dump_fts", option))
    return list(zip(parts[1::2], parts[2::2]))


def unicast_tables(sim: Simulator) -> str:
    lines = []
    for guid, table in switch_tables(sim, "-n"):
        lines.append(f"osm_ucast_mgr_dump_ucast_routes: Switch {guid}")
        lines += [f"0x{int(lid, 16):04X} : {port} : 00 : yes"
                  for lid, port in re.findall(r"(?m)^(0x\w{4}) (\d+)", table)]
    return "\n".join(lines) + "\n"


def multicast_tables(sim: Simulator) -> str:
    lines = []
    for guid, table in switch_tables(sim, "-M"):
        lines.append(f"Switch {guid}")
        for row in re.findall(r"(?m)^0x\w{4} .*", table):
            ports = [f"0x{port:03X}" for port, mark in enumerate(row[MARKS]) if mark == "x"]
            lines.append(f"0x{int(row[:6], 16):04X} : {' '.join(ports)}")
    return "\n".join(lines) + "\n"


def judge(sim: Simulator) -> Verdict:
    """All traffic is taken to be on one lane."""
    files = {"-s": subnet_list(sim), "-f": unicast_tables(sim), "-m": multicast_tables(sim)}
    # Debian's build crashes after its verdict, so its output must not wait in a buffer.
    command = ["prlimit", "--core=0", "stdbuf", "-oL", "ibdmchk", "--all", "--MFT"]
    for option, content in files.items():
        (sim.scratch / f"ibdmchk{option}").write_text(content)
        command += [option, f"ibdmchk{option}"]
    result = subprocess.run(command, cwd=sim.scratch, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True, timeout=PATIENCE)
    text = result.stdout
    assert result.returncode in (0, 1, -signal.SIGSEGV), text
    errors = re.findall(r"(?m)^-E- .*", text)
    assert errors or "-I- no credit loops found" in text, text

    def count(pattern: str) -> int:
        found = re.search(pattern, text)
        return int(found[1]) if found else 0
    return Verdict(
        host_pairs=count(r"Scanned:(\d+) CA to CA paths"), pairs=count(r"Scanned:(\d+) paths"),
        receivers=sorted(map(int, re.findall(r"Multicast Group:\w+ has.* and:(\d+) HCAs", text))),
        errors=errors, has_credit_loop="-E- credit loops in routing" in errors,
        multicast_dependencies=count(r"MFT added (\d+) edges"))
