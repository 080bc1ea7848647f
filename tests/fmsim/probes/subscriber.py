"""Runs on a simulated host, and subscribes to one trap.

  subscriber.py SM_LID TRAP PKEY_INDEX
"""
import struct
import sys

from umad_probe import MAD, SA, Port

SET, INFORM_INFO = 0x02, 0x03
SA_DATA = 56
ANY_LID, ANY_TYPE, ANY_PRODUCER = 0xffff, 0xffff, 0xffffff
QP1 = 1


def subscribe(sm_lid: int, trap: int, pkey_index: int) -> None:
    header = struct.pack(">BBBBIQH", 1, SA, 2, SET, 0, 1, INFORM_INFO)
    inform = struct.pack(">16xH4x??HHII", ANY_LID, True, True, ANY_TYPE, trap, QP1 << 8,
                         ANY_PRODUCER)
    request = (header.ljust(SA_DATA, b"\0") + inform).ljust(MAD, b"\0")
    port = Port(SA)
    assert port.send(request, sm_lid, QP1, pkey_index=pkey_index) == 0
    _, status, _, reply = port.receive()
    assert (status, reply[4:6]) == (0, bytes(2))


if __name__ == "__main__":
    subscribe(*map(int, sys.argv[1:]))
