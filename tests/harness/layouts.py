"""The fields of the SMA's attributes, known independently of fm's own headers.

InfiniBand's come from libibmad, and so have smpquery's names. Omni-Path's have the names and widths
of opa-fm's stl_sm_types.h. Whatever has no name is a field too, so every bit is in one.
"""
import ctypes
import functools
import itertools
from typing import Iterator

# A field's name, its index if it is part of a table, its first bit and its width.
Field = tuple[str, int | None, int, int]
Values = dict[tuple[str, int | None], int]

# A layout is a row of NAME:BITS, where "-" is reserved. Fields that "+" joins form a record, which
# is repeated as often as *COUNT says, or up to the attribute's end after a bare "*".
EITHER_FAMILY = {
    "NodeDescription": "NodeString:512",
    "LedInfo": "LedMask:1",
    "P_KeyTable": "P_Key:16*",
    "LFT": "Port:8*",
    "VLArbLow": "VL:8+Weight:8*",
    "VLArbHigh": "VL:8+Weight:8*",
}
INFINIBAND = EITHER_FAMILY | {"SL2VL": "VL:4*", "GUIDInfo": "GUID:64*", "MFT": "PortMask:16*"}
# Runs of libibmad's table, by their first and last names.
IN_LIBIBMAD = {
    "NodeInfo": [("BaseVers", "VendorId")],
    "SwitchInfo": [("LinearFdbCap", "MulticastFDBTop")],
    "PortInfo": [("Mkey", "RoundTrip"), ("LinkSpeedExtActive", "LinkSpeedExtEnabled")],
}
PORT_STATES = """-:9 LEDEnabled:1 IsSMConfigurationStarted:1 NeighborNormal:1
    OfflineDisabledReason:4 -:8 PortPhysicalState:4 PortState:4"""
OMNI_PATH = EITHER_FAMILY | {
    "NodeInfo": """BaseVersion:8 ClassVersion:8 NodeType:8 NumPorts:8 -:32 SystemImageGUID:64
        NodeGUID:64 PortGUID:64 PartitionCap:16 DeviceID:16 Revision:32 LocalPortNum:8
        VendorID:24""",
    "SwitchInfo": """LinearFDBCap:32 PortGroupFDBCap:32 MulticastFDBCap:32 LinearFDBTop:32
        MulticastFDBTop:32 CollectiveCap:32 CollectiveTop:32 -:32 IPAddrIPV6:128 IPAddrIPV4:32 -:120
        LifeTimeValue:5 PortStateChange:1 -:18 PartitionEnforcementCap:16 PortGroupCap:8
        PortGroupTop:8 RoutingMode.Supported:8 RoutingMode.Enabled:8 -:4 EnhancedPort0:1 -:5
        CollectiveMask:3 MulticastMask:3 AdaptiveRouting:16 CapabilityMask:16
        CapabilityMaskCollectives:16""",
    "PortInfo": f"""LID:32 FlowControlMask:32 VL.PreemptCap:8 -:3 VL.Cap:5 VL.HighLimit:16
        VL.PreemptingLimit:16 VL.ArbitrationHighCap:8 VL.ArbitrationLowCap:8 {PORT_STATES}
        -:4 PortType:4 -:2 CollectiveMask:3 MulticastMask:3 M_KeyProtectBits:2 -:2 LMC:4 -:3
        MasterSMSL:5 LinkInitReason:4 PartitionEnforcementInbound:1 PartitionEnforcementOutbound:1
        -:5 OperationalVL:5 P_Key_8B:16 P_Key_10B:16 Violations.M_Key:16 Violations.P_Key:16
        Violations.Q_Key:16 -:8 SM_TrapQP:24 -:8 SA_QP:24 NeighborPortNum:8 LinkDownReason:8
        NeighborLinkDownReason:8 ClientReregister:1 MulticastPKeyTrapSuppressionEnabled:2
        Subnet.Timeout:5 LinkSpeed.Supported:16 LinkSpeed.Enabled:16 LinkSpeed.Active:16
        LinkWidth.Supported:16 LinkWidth.Enabled:16 LinkWidth.Active:16
        LinkWidthDowngrade.Supported:16 LinkWidthDowngrade.Enabled:16 LinkWidthDowngrade.TxActive:16
        LinkWidthDowngrade.RxActive:16 -:1 PortLinkMode.Supported:5 PortLinkMode.Enabled:5
        PortLinkMode.Active:5 -:4 PortLTPCRCMode.Supported:4 PortLTPCRCMode.Enabled:4
        PortLTPCRCMode.Active:4 -:9 IsActiveOptimizeEnabled:1 IsPassThroughEnabled:1
        IsVLMarkerEnabled:1 -:2 Is16BTrapQueryEnabled:1 -:1 PortPacketFormats.Supported:16
        PortPacketFormats.Enabled:16 -:2 DistanceSupported:2 DistanceEnabled:2
        MaxNestLevelTxEnabled:5 MaxNestLevelRxSupported:5 MinInitial:16 MinTail:16 LargePktLimit:8
        SmallPktLimit:8 MaxSmallPktLimit:8 PreemptionLimit:8 MaxLID:32 PortErrorAction:32
        PassThroughControl:16 M_KeyLeasePeriod:16 -:9 VL15Init:12 VL15CreditRate:5 CreditAck:3
        BufferAlloc:3 -:16 BundleNextPort:8 BundleLane:8 MasterSMLID:32 M_Key:64 SubnetPrefix:64
        NeighborMTU:4*32 VLStallCount:3+HOQLife:5*32 IPAddrIPV6:128 IPAddrIPV4:32 -:96
        NeighborNodeGUID:64 CapabilityMask:32 -:16 CapabilityMask3:16 -:32 OverallBufferSpace:16
        BufferDepthH:8 WireDepthH:8 DiagCode:16 BufferDepth:8 WireDepth:8 -:4 MgmtAllowed:1
        NeighborFWAuthenBypass:1 NeighborNodeType:2 -:4 MTU.Cap:4 -:3 Resp.TimeValue:5
        LocalPortNum:8""",
    "PortStateInfo": f"{PORT_STATES} LinkWidthDowngradeTxActive:16 LinkWidthDowngradeRxActive:16",
    "SLtoSC": "SC:8*",
    "SCtoSL": "SL:8*",
    "SCtoSC": "SC:8*",
    "SCtoVLt": "VL:8*",
    "SCtoVLnt": "VL:8*",
    "VLArbPreempt": "VL:8+Weight:8*",
    "VLArbMatrix": "Matrix:32*32",
    "MFT": "PortMask:64*",
    "BufferControlTable": "-:16 TxOverallSharedLimit:16 TxDedicatedLimit:16+TxSharedLimit:16*32",
    "CongestionInfo": "CongestionInfo:16 ControlTableCap:8 CongestionLogLength:8",
    "SwitchCongestionSetting": """Control_Map:32 Victim_Mask:256 Credit_Mask:256 Threshold:4 -:4
        Packet_Size:8 CS_Threshold:4 -:12 CS_ReturnDelay:16 Marking_Rate:16""",
    "HFICongestionSetting": """Control_Map:32 Port_Control:16
        CCTI_Increase:8+-:8+CCTI_Timer:16+TriggerThreshold:8+CCTI_Min:8*32""",
}


def fields_of_layout(layout: str, bits: int) -> Iterator[Field]:
    at = 0
    for word in layout.split():
        record, repeated, count = word.partition("*")
        parts = [(name, int(width)) for name, width in (p.split(":") for p in record.split("+"))]
        fitting = (bits - at) // sum(width for _, width in parts)
        for index in range(int(count or fitting) if repeated else 1):
            for name, width in parts:
                if name != "-":
                    yield name, index if repeated else None, at, width
                at += width
    assert at <= bits


def fields_of_libibmad(first: str, last: str) -> Iterator[Field]:
    """The library does not tell where a field lies, so it is asked to fill each with ones."""
    library = ctypes.CDLL("libibmad.so.5")
    library.mad_field_name.restype = ctypes.c_char_p
    names = ((number, library.mad_field_name(number).decode()) for number in itertools.count(1))
    for number, name in itertools.dropwhile(lambda field: field[1] != first, names):
        block = ctypes.create_string_buffer(64)
        library.mad_encode_field(block, number, b"\xff" * 8)
        bits = f"{int.from_bytes(block.raw, 'big'):0512b}"
        yield name, None, bits.index("1"), bits.count("1")
        if name == last:
            return


@functools.cache
def fields(omni_path: bool, attribute: str, bits: int) -> list[Field]:
    if not omni_path and attribute in IN_LIBIBMAD:
        found = [field for run in IN_LIBIBMAD[attribute] for field in fields_of_libibmad(*run)]
    else:
        found = list(fields_of_layout((OMNI_PATH if omni_path else INFINIBAND)[attribute], bits))
    named = {bit for _, _, at, width in found for bit in range(at, at + width)}
    for byte, run in itertools.groupby(sorted(set(range(bits)) - named), lambda bit: bit // 8):
        found += [(f"unnamed{byte}", bit % 8, bit, 1) for bit in run]
    return found


def decode(omni_path: bool, attribute: str, data: bytes) -> Values:
    whole, bits = int.from_bytes(data, "big"), 8 * len(data)
    return {(name, index): whole >> (bits - at - width) & ((1 << width) - 1)
            for name, index, at, width in fields(omni_path, attribute, bits)}
