"""Runs on a simulated host, and times the SA's answers.

  sa_timer.py SM_LID PKEY_INDEX

Each line of its input is a request in hexadecimal. For each it prints the seconds until the whole
answer was there, its bytes and its status.
"""
import ctypes
import sys
import time

HEADER, LARGEST = 64, 65 << 20
SA_CLASS, SA_QP, GSI_QKEY = 0x03, 1, 0x80010000
TIMEOUT_MS = 60000

umad = ctypes.CDLL("libibumad.so.3")


def main() -> None:
    port = umad.umad_open_port(None, 0)
    agents: dict[int, int] = {}
    answer = ctypes.create_string_buffer(HEADER + LARGEST)
    for tid, line in enumerate(sys.stdin, 1):
        mad = bytearray.fromhex(line)
        mad[12:16] = tid.to_bytes(4, "big")
        if mad[2] not in agents:
            agents[mad[2]] = umad.umad_register(port, SA_CLASS, mad[2], 1, None)
        request = ctypes.create_string_buffer(bytes(HEADER) + mad)
        length = ctypes.c_int(LARGEST)
        umad.umad_set_addr(request, int(sys.argv[1]), SA_QP, 0, GSI_QKEY)
        umad.umad_set_pkey(request, int(sys.argv[2]))
        start = time.perf_counter()
        assert umad.umad_send(port, agents[mad[2]], request, len(mad), TIMEOUT_MS, 0) == 0
        assert umad.umad_recv(port, answer, ctypes.byref(length), -1) >= 0
        seconds = time.perf_counter() - start
        assert umad.umad_status(answer) == 0, "the SA did not answer"
        status = int.from_bytes(ctypes.string_at(ctypes.addressof(answer) + HEADER + 4, 2), "big")
        print(seconds, length.value, status, flush=True)


if __name__ == "__main__":
    main()
