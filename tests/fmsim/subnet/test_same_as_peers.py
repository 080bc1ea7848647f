"""fm leaves in the nodes what OpenSM and opa-fm leave there, bit for bit, but for the listed cases.

The fabric is a tree with one way between any two ports, so that the routes too must be equal.
"""
import contextlib
import ipaddress
import json
import re
import sys

import pytest

from harness.daemon import FMCTL, Daemon, run
from harness.differences import Block, compare, complaints
from harness.fmsim import PROBES
from harness.layouts import decode
from harness.marks import needs_tools
from harness.omni_path import Judges, OpaFm
from harness.processes import wait_until
from harness.rivals import memberships

FABRIC = """\
Ca 1 "H-0002c90300000010" # "sm"
[1](2c90300000011) "S-0002c90300000100"[1] # lid 0 lmc 0 "left" lid 0 4xEDR

Ca 1 "H-0002c90300000020" # "a1"
[1](2c90300000021) "S-0002c90300000100"[2] # lid 0 lmc 0 "left" lid 0 4xDDR

Ca 1 "H-0002c90300000030" # "a2"
[1](2c90300000031) "S-0002c90300000200"[1] # lid 0 lmc 0 "right" lid 0 4xHDR

Ca 1 "H-0002c90300000040" # "b1"
[1](2c90300000041) "S-0002c90300000200"[2] # lid 0 lmc 0 "right" lid 0 1xFDR

Switch 4 "S-0002c90300000100" # "left" enhanced port 0 lid 0 lmc 0
[1] "H-0002c90300000010"[1](2c90300000011) # "sm" lid 0 4xEDR
[2] "H-0002c90300000020"[1](2c90300000021) # "a1" lid 0 4xDDR
[3] "S-0002c90300000300"[1] # "top" lid 0 4xQDR

Switch 4 "S-0002c90300000200" # "right" base port 0 lid 0 lmc 0
[1] "H-0002c90300000030"[1](2c90300000031) # "a2" lid 0 4xHDR
[2] "H-0002c90300000040"[1](2c90300000041) # "b1" lid 0 1xFDR
[3] "S-0002c90300000300"[2] # "top" lid 0 4xEDR

Switch 2 "S-0002c90300000300" # "top" base port 0 lid 0 lmc 0
[1] "S-0002c90300000100"[3] # "left" lid 0 4xQDR
[2] "S-0002c90300000200"[3] # "right" lid 0 4xEDR
"""
ROUTES = ["sm=", "left=1", "a1=1,2", "top=1,3", "right=1,3,2", "a2=1,3,2,1", "b1=1,3,2,2"]
KINDS = {"left": ["enhanced0", "to-host", "to-host", "to-switch", "uncabled"],
         "right": ["base0", "to-host", "to-host", "to-switch", "uncabled"],
         "top": ["base0", "to-switch", "to-switch"]}
HOSTS = {"sm": ("left", 1), "a1": ("left", 2), "a2": ("right", 1), "b1": ("right", 2)}
GROUPS = 3  # that each host joins
JOINED_ON_OMNI_PATH = [f"ff12:401b:8001::{group}" for group in ["ffff:ffff", "1", "16"]]
MLID_INDEX = 0x3fff
# Seconds for which a difference may still go away, once both managers seem to be at rest.
GRACE = 3

OPENSM_OPTIONS = """\
qos TRUE
qos_max_vls 8
qos_high_limit 0
qos_vlarb_high 0:0
qos_vlarb_low 0:192,1:64
qos_sl2vl 0,1,0,0,0,0,0,0,0,0,0,0,0,0,0,0
"""
OPENSM_PARTITIONS = """\
Default=0x7fff, ipoib : ALL=limited, ALL_SWITCHES=full, SELF=full ;
all=0x10, ipoib, indx0 : ALL_CAS=full ;
io=0x20, ipoib, sl=1 : 0x2c90300000021=full, 0x2c90300000031=limited ;
"""
OPA_FM_POLICY = {
    "DeviceGroups+": "<DeviceGroup><Name>A1</Name><NodeDesc>a1</NodeDesc></DeviceGroup>"
                     "<DeviceGroup><Name>A2</Name><NodeDesc>a2</NodeDesc></DeviceGroup>",
    "VirtualFabrics+": "<VirtualFabric><Name>io</Name><Enable>1</Enable><PKey>0x20</PKey>"
                       "<Security>1</Security><QOS>1</QOS><Bandwidth>25%</Bandwidth>"
                       "<BaseSL>3</BaseSL><Member>A1</Member><LimitedMember>A2</LimitedMember>"
                       "<Application>Storage</Application></VirtualFabric>",
}

# An import leaves out a value that is the vendor's default.
OPA_FM_TIMERS = ("<Links><SwitchLifetime>33ms</SwitchLifetime><HoqLife>8ms</HoqLife>"
                 "<HostHoqLife>8ms</HostHoqLife></Links>")

# The accepted differences: the setups that show them, the reason, and the rows as a failure prints
# them. On Omni-Path, "mgmt" stands for a host with MgmtAllowed.
DEFAULTS, POLICY = ["defaults"], ["policy"]
BOTH = DEFAULTS + POLICY
WITH_TURNS = "enhanced0,host,mgmt,to-host,to-mgmt,to-switch"
FROM_OPENSM = [
    (BOTH, "OpenSM delivers to send-only members, which would only discard the packets.",
     ["MFT ff12:401b:ffff::16 switch 14 8"]),
    (BOTH, "Port 0 has no cable on which such errors could occur.",
     ["PortInfo LocalPhysErr enhanced0 8 0", "PortInfo OverrunErr enhanced0 8 0"]),
    (DEFAULTS, "Without partitions, fm does not filter.",
     ["PortInfo PartEnforceInb to-host 1 0", "PortInfo PartEnforceOutb to-host 1 0"]),
    (POLICY, "The keys are the same. Only a host's index 0 has a meaning.",
     ["P_KeyTable P_Key[1-2] host 0x8020,0x7fff 0x7fff,0x8020",
      "P_KeyTable P_Key[1-2] host 32,0x7fff 0x7fff,32",
      "P_KeyTable P_Key[0-1] to-host 0x8010,0x7fff 0x7fff,0x8010",
      "P_KeyTable P_Key[0-1] to-host 0x8010,0xffff 0xffff,0x8010",
      "P_KeyTable P_Key[0-2] to-host 0x8010,0x8020,0x7fff 0x7fff,0x8010,0x8020",
      "P_KeyTable P_Key[0-2] to-host 0x8010,32,0x7fff 0x7fff,0x8010,32"]),
    (POLICY, "fm maps the lanes from a port when that gets a link.",
     ["SL2VL VL[2-7,9-15] from-uncabled 0*13 2,3,4,5,6,7,1,2,3,4,5,6,7"]),
    (POLICY, "Both are 3 to 1: the entries are for VLs 0, 1, 0 and 0.",
     ["VLArbLow Weight[0-3] enhanced0,host,to-host,to-switch 192,64,0*2 255*4"]),
]
FROM_OPA_FM = [
    (BOTH, "fm activates each port itself.",
     ["PortInfo IsActiveOptimizeEnabled base0,enhanced0,to-host,to-mgmt,to-switch 1 0"]),
    (BOTH, "fm has no LIDs that need 16B packets.",
     ["PortInfo PortPacketFormats.Enabled base0,enhanced0,to-host,to-mgmt,to-switch 10 2"]),
    (BOTH, "Port 0 has no cable that could lose lanes.",
     ["PortInfo LinkWidthDowngrade.Enabled enhanced0 12 15"]),
    (BOTH, "opa-fm's is a constant. fm's is the packet lifetime, for which both have 1 s.",
     ["PortInfo Subnet.Timeout base0,enhanced0,host,mgmt 17 18"]),
    (BOTH, "The limited key admits nothing beside the full one. opa-fm adds it to a live port.",
     ["P_KeyTable P_Key[1] base0,to-mgmt 0 0x7fff"]),
    (BOTH, "fm has no congestion control. These only say which fields opa-fm has written as 0.",
     ["SwitchCongestionSetting Control_Map switch 4 0",
      "HFICongestionSetting Control_Map host,mgmt 0xffffffff 0",
      "HFICongestionSetting Port_Control host,mgmt 1 0"]),
    (BOTH, "fm raises the top by 32 MLIDs at a time, and has no tree for a group without members.",
     ["SwitchInfo MulticastFDBTop switch 0xf0000007 0xf000001f",
      "MFT NoMembers[0-4] switch 8*5 none*5", "MFT NoMembers[0-4] switch 6*5 none*5"]),
    (BOTH, "fm maps the lanes of a port when that gets a link.",
     ["SCtoVLt VL[8-14,16-31] uncabled 0,1,2,3,4,5,6,0,1,2,3,4,5,6,7,0,1,2,3,4,5,6,7"
      " 8,9,10,11,12,13,14,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"]),
    (DEFAULTS, "There is one VL, so its weight does not matter.",
     [f"VLArbLow Weight[0] {WITH_TURNS} 160 254"]),
    (POLICY, "Both give VL 0 three turns, and VL 1 one of the same weight.",
     [f"VLArbLow Weight[0-3] {WITH_TURNS} 160*4 254*4", f"VLArbLow VL[1,3] {WITH_TURNS} 0,1 1,0"]),
    (POLICY, "opa-fm opens a class's VL only for its members. fm opens it on every link, so that a"
     " host can join later without draining its VLs.",
     ["PortInfo NeighborMTU[1] enhanced0,host,mgmt,to-host,to-mgmt 0 7",
      "PortInfo HOQLife[1] to-host,to-mgmt 31 11", "PortInfo OperationalVL host,mgmt 1 2",
      "BufferControlTable TxDedicatedLimit[1] host,mgmt,to-host,to-mgmt 0 230",
      "BufferControlTable TxOverallSharedLimit host,mgmt 1938 1708",
      "BufferControlTable TxOverallSharedLimit to-host,to-mgmt 1810 1580",
      "BufferControlTable TxSharedLimit[0-1,15] host,mgmt 1938,0,1938 1708*3",
      "BufferControlTable TxSharedLimit[0-1,15] to-host,to-mgmt 1810,0,1810 1580*3",
      "SLtoSC SC[3] base0,enhanced0,host,mgmt 15 1", "SCtoSL SL[1] host,mgmt 15 3",
      "SCtoSL SL[1] base0,enhanced0 15 0"]),
    (POLICY, "No SL leads to these SCs.",
     ["SCtoSC SC[16-22,24-31] from-uncabled,to-host,to-mgmt,to-switch"
      " 16,17,18,19,20,21,22,24,25,26,27,28,29,30,31 0*15"]),
]


def joined_groups(sim, omni_path):
    """The MGID of each, by its index in the MFT."""
    if not omni_path:
        return {int(mlid, 16) & MLID_INDEX: mgid for mgid, port, mlid in memberships(sim, "sm")
                if port != "::"}
    records = re.findall(r"GID: 0x(\w+):0x(\w+)\n.*\nMLID: (\w+)",
                         Judges(sim).run("opasaquery", "-o", "mcmember"))
    mgids = {int(mlid, 16) & MLID_INDEX: str(ipaddress.IPv6Address(int(high + low, 16)))
             for high, low, mlid in records}
    return {index: mgid for index, mgid in mgids.items() if mgid in JOINED_ON_OMNI_PATH}


def by_group(mft, groups):
    """MLIDs depend on the order of the joins. An empty entry is as good as one above the top."""
    rest = [mask for (_, index), mask in mft.items() if mask and index not in groups]
    return ({(mgid, None): mft.get(("PortMask", index)) for index, mgid in sorted(groups.items())}
            | {("NoMembers", index): mask for index, mask in enumerate(rest)})


def kind_of(node, ports, managing):
    if node in HOSTS:
        return "mgmt" if node in managing else "host"
    if not ports:
        return "switch"
    ingress, egress = KINDS[node][ports[0]], KINDS[node][ports[-1]]
    if ingress == "uncabled" != egress:
        return "from-uncabled"
    return "to-mgmt" if (node, ports[-1]) in map(HOSTS.get, managing) else egress


def read(sim, omni_path):
    printed = sim.output(sys.executable, PROBES / "attribute_reader.py",
                         "omni-path" if omni_path else "infiniband", *ROUTES)
    found = [(attribute, node, ports, decode(omni_path, attribute, bytes.fromhex(data)))
             for node, attribute, ports, data in json.loads(printed)]
    managing = {node for _, node, _, values in found
                if node in HOSTS and values.get(("MgmtAllowed", None))}
    groups = joined_groups(sim, omni_path)
    assert len(groups) == GROUPS
    return [Block(attribute, node, kind_of(node, ports, managing),
                  by_group(values, groups) if attribute == "MFT" else values)
            for attribute, node, ports, values in found]


def field(blocks, attribute, *names):
    """Of the nodes and end ports, the field that has one of these names in their family."""
    return {block.node: block.values[name, None] for block in blocks for name in names
            if block.attribute == attribute and (name, None) in block.values
            and block.kind in ("switch", "host", "mgmt", "base0", "enhanced0")}


def read_at_rest(sim, omni_path):
    """Once the hosts have joined their groups, and the manager has seen every change of state."""
    def blocks_if_at_rest():
        sets = sim.counts()["sets"]
        blocks = read(sim, omni_path)
        unseen = field(blocks, "SwitchInfo", "StateChange", "PortStateChange")
        return sim.counts()["sets"] == sets and not any(unseen.values()) and blocks

    wait_until(lambda: sim.wait_sound()["memberships"] == GROUPS * len(HOSTS), "the hosts to join")
    return wait_until(blocks_if_at_rest, "the manager to rest")


def assert_same(theirs, ours, omni_path, files, accepted, setup, settings=""):
    """Starts fm with the peer's files imported, and with the LIDs that the peer gave."""
    of_peer = read_at_rest(theirs, omni_path)
    guids = field(of_peer, "NodeInfo", "PortGuid", "PortGUID")
    lids = [f"{guids[node]:#x}={lid}"
            for node, lid in field(of_peer, "PortInfo", "Lid", "LID").items()]
    imported = run(FMCTL, "import", *files)
    assert imported.returncode == 0, imported.stderr
    daemon = Daemon(ours, settings=re.sub(r"</?Config>", "", imported.stdout) + settings
                    + f"<Subnet><FixedLids>{' '.join(lids)}</FixedLids></Subnet>")
    daemon.wait_for(state="master")
    listed = [row for setups, _, rows in accepted if setup in setups for row in rows]
    report = complaints(compare(of_peer, read_at_rest(ours, omni_path)), listed)

    def agree_now():
        nonlocal report
        report = complaints(compare(read(theirs, omni_path), read(ours, omni_path)), listed)
        return not report

    if report:
        with contextlib.suppress(TimeoutError):
            wait_until(agree_now, timeout=GRACE)
    if report:
        pytest.fail(report, pytrace=False)
    daemon.stop()


@pytest.fixture
def twins(serve, tmp_path):
    """Starts two fabrics with the same junk."""
    (tmp_path / "fabric").write_text(FABRIC)
    return lambda *options: [serve(tmp_path / "fabric", "--seed", 1, "--hosts", *options)
                             for _ in range(2)]


@pytest.mark.parametrize("setup", BOTH)
def test_opensm(twins, tmp_path, setup):
    theirs, ours = twins()
    options, partitions = tmp_path / "opensm.conf", tmp_path / "partitions.conf"
    options.write_text("sweep_interval 1\n" + OPENSM_OPTIONS * (setup in POLICY))
    files = [options]
    if setup in POLICY:
        partitions.write_text(OPENSM_PARTITIONS)
        files.append(partitions)
    theirs.start_opensm("-F", options, "-P", partitions)
    assert_same(theirs, ours, False, files, FROM_OPENSM, setup)


@needs_tools
@pytest.mark.parametrize("setup", BOTH)
def test_opa_fm(twins, setup):
    theirs, ours = twins("--omni-path", "--managing-hosts", 50)
    opa_fm = OpaFm(theirs, settings=OPA_FM_POLICY if setup in POLICY else {})
    opa_fm.wait_for_sweep()
    assert_same(theirs, ours, True, [opa_fm.log_file.with_name("opafm.xml")], FROM_OPA_FM, setup,
                OPA_FM_TIMERS)
