"""Runs on a simulated host, and prints as JSON the bytes of all that an SM can leave in the nodes.
The vendor's tools print only the fields that they know, and Omni-Path has no smpdump.

  attribute_reader.py infiniband|omni-path NODE=PORT,PORT...     each node's directed route
"""
import itertools
import json
import struct
import sys

from umad_probe import DIRECTED, GET, MAD, NODE_INFO, OMNI_PATH, PORT_INFO, Port, directed_get

NODE_DESCRIPTION, SWITCH_INFO, GUID_INFO, P_KEYS, SL_MAP, VL_ARBITRATION = (
    0x10, 0x12, 0x14, 0x16, 0x17, 0x18)
LFT, MFT, LED_INFO = 0x19, 0x1b, 0x31
SC_TO_SC, SC_TO_SL, SC_TO_VLT, SC_TO_VLNT, PORT_STATE_INFO, BUFFER_CONTROL = (
    0x81, 0x82, 0x84, 0x85, 0x87, 0x8a)
CONGESTION_INFO, SWITCH_CONGESTION, HFI_CONGESTION = 0x8b, 0x8d, 0x90
SWITCH = 2
DIRECTION = 0x8000
BLOCK = 64
WAIT_MS = 25000
EXTENDED_SPEEDS = 1 << 31
ONE_BLOCK = 1 << 24
FULL_MANAGEMENT_INDEX = 2

tids = itertools.count(1)


def number(data, offset, size):
    return int.from_bytes(data[offset:offset + size], "big")


def data_of_reply(port, room, header, size):
    result, status, length, mad = port.receive(room)
    assert result >= 0 and not status and number(mad, 4, 2) == DIRECTION, mad[:24].hex()
    assert length >= header + size
    return mad[header:header + size]


def table(get, attribute, modifier, size):
    """The first 'size' bytes of a table whose blocks the modifier's lowest bits count."""
    blocks = range(-(-size // BLOCK))
    return b"".join(get(attribute, modifier + block, BLOCK) for block in blocks)[:size]


def infiniband(port, path):
    """Each attribute's name, its ports, and its bytes. A map between ports has ingress, egress."""
    def get(attribute, modifier=0, size=BLOCK):
        mad = bytearray(directed_get(attribute, next(tids), *path))
        mad[20:24] = modifier.to_bytes(4, "big")
        assert port.send(bytes(mad), timeout_ms=WAIT_MS) == 0
        return data_of_reply(port, MAD, 64, size)

    node = get(NODE_INFO)
    is_switch = node[2] == SWITCH
    ports = range(node[3] + 1) if is_switch else [1]
    yield "NodeInfo", [], node
    yield "NodeDescription", [], get(NODE_DESCRIPTION)
    yield "LedInfo", [], get(LED_INFO)
    if is_switch:
        switch = get(SWITCH_INFO)
        mft_top = number(switch, 18, 2)
        mlids = mft_top - 0xbfff if mft_top else number(switch, 4, 2)
        yield "SwitchInfo", [], switch
        yield "LFT", [], table(get, LFT, 0, number(switch, 6, 2) + 1)
        yield "MFT", [], table(get, MFT, 0, 2 * mlids)
    for at in ports:
        info = get(PORT_INFO, EXTENDED_SPEEDS | at)
        is_external = is_switch and at > 0
        pkeys = number(switch, 14, 2) if is_external else number(node, 28, 2)
        yield "PortInfo", [at], info
        yield "P_KeyTable", [at], table(get, P_KEYS, at << 16, 2 * pkeys)
        yield "VLArbLow", [at], get(VL_ARBITRATION, 1 << 16 | at)
        yield "VLArbHigh", [at], get(VL_ARBITRATION, 3 << 16 | at)
        for ingress in ports:
            yield "SL2VL", [ingress, at], get(SL_MAP, ingress << 8 | at, 8)
        if not is_external:
            yield "GUIDInfo", [at], table(get, GUID_INFO, 0, 8 * info[50])


def omni_path(port, path):
    def get(attribute, modifier, size):
        mad = struct.pack(">BBBBHBBQHHIQII", OMNI_PATH, DIRECTED, OMNI_PATH, GET, 0, 0, len(path),
                          next(tids), attribute, 0, modifier, 0, 0xffffffff, 0xffffffff)
        assert port.send((mad + bytes([0, *path])).ljust(176, b"\0"), timeout_ms=WAIT_MS,
                         pkey_index=FULL_MANAGEMENT_INDEX) == 0
        return data_of_reply(port, 2048, 176, size)

    node = get(NODE_INFO, 0, 44)
    is_switch = node[2] == SWITCH
    ports = range(node[3] + 1) if is_switch else [1]
    yield "NodeInfo", [], node
    yield "NodeDescription", [], get(NODE_DESCRIPTION, 0, 64)
    yield "CongestionInfo", [], get(CONGESTION_INFO, 0, 4)
    yield "SLtoSC", [ports[0]], get(SL_MAP, 0, 32)
    yield "SCtoSL", [ports[0]], get(SC_TO_SL, 0, 32)
    if is_switch:
        switch = get(SWITCH_INFO, 0, 84)
        mlids = max(number(switch, 16, 4) - 0xefffffff, 0)
        yield "SwitchInfo", [], switch
        yield "SwitchCongestionSetting", [], get(SWITCH_CONGESTION, 0, 76)
        yield "LFT", [], table(get, LFT, ONE_BLOCK, number(switch, 12, 4) + 1)
        yield "MFT", [], table(get, MFT, ONE_BLOCK, 8 * mlids)
        for ingress, egress in itertools.product(ports[1:], repeat=2):
            yield "SCtoSC", [ingress, egress], get(SC_TO_SC, ONE_BLOCK | ingress << 8 | egress, 32)
    else:
        yield "HFICongestionSetting", [], get(HFI_CONGESTION, 0, 200)
    for at in ports:
        pkeys = number(switch, 70, 2) if is_switch and at else number(node, 32, 2)
        yield "P_KeyTable", [at], table(get, P_KEYS, ONE_BLOCK | at << 16, 2 * pkeys)
        for name, attribute, section, size in [
                ("PortInfo", PORT_INFO, 0, 242), ("PortStateInfo", PORT_STATE_INFO, 0, 8),
                ("SCtoVLt", SC_TO_VLT, 0, 32), ("SCtoVLnt", SC_TO_VLNT, 0, 32),
                ("VLArbLow", VL_ARBITRATION, 0, 256), ("VLArbHigh", VL_ARBITRATION, 1, 256),
                ("VLArbPreempt", VL_ARBITRATION, 2, 256), ("VLArbMatrix", VL_ARBITRATION, 3, 256),
                ("BufferControlTable", BUFFER_CONTROL, 0, 132), ("LedInfo", LED_INFO, 0, 8)]:
            yield name, [at], get(attribute, ONE_BLOCK | section << 16 | at, size)


if __name__ == "__main__":
    read, own_port = ((omni_path, Port(class_version=OMNI_PATH)) if sys.argv[1] == "omni-path"
                      else (infiniband, Port()))
    routes = dict(word.split("=") for word in sys.argv[2:])
    print(json.dumps([
        [node, name, ports, data.hex()] for node, route in routes.items()
        for name, ports, data in read(own_port, [int(hop) for hop in route.split(",") if hop])]))
