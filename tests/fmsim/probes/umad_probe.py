"""Runs on a simulated host, and checks through the real libibumad what the kernel would do.

  umad_probe.py SCENARIO [ARGUMENT]
"""
import ctypes
import errno
import os
import select
import signal
import struct
import sys
import threading
import time

HEADER = 64
MAD = 256
GET, GET_TABLE = 0x01, 0x12
DIRECTED, SA = 0x81, 0x03
NODE_INFO, PORT_INFO = 0x11, 0x15
OMNI_PATH = 0x80
ISSM = "/dev/infiniband/issm0"

umad = ctypes.CDLL("libibumad.so.3", use_errno=True)


class Port:
    def __init__(self, mgmt_class: int = DIRECTED, class_version: int = 0, serves: int = 0) -> None:
        self.fd: int = umad.umad_open_port(None, 0)
        assert self.fd >= 0, self.fd
        is_sa = mgmt_class == SA
        methods = (1 << serves).to_bytes(16, sys.byteorder) if serves else None
        self.agent: int = umad.umad_register(self.fd, mgmt_class, class_version or 1 + is_sa,
                                             is_sa, methods)
        assert self.agent >= 0, self.agent

    def send(self, mad: bytes, lid: int = 0xffff, qp: int = 0, timeout_ms: int = 5000,
             pkey_index: int = 0) -> int:
        """0, or the errno."""
        buffer = ctypes.create_string_buffer(bytes(HEADER) + mad)
        umad.umad_set_addr(buffer, lid, qp, 0, 0)
        umad.umad_set_pkey(buffer, pkey_index)
        failed = umad.umad_send(self.fd, self.agent, buffer, len(mad), timeout_ms, 0)
        return ctypes.get_errno() if failed else 0

    def receive(self, room: int = MAD, timeout_ms: int = 30000) -> tuple[int, int, int, bytes]:
        """What umad_recv returns, the status, the length and the whole buffer."""
        buffer = ctypes.create_string_buffer(HEADER + room)
        length = ctypes.c_int(room)
        result = umad.umad_recv(self.fd, buffer, ctypes.byref(length), timeout_ms)
        return result, umad.umad_status(buffer), length.value, buffer.raw[HEADER:]


def directed_get(attribute: int, tid: int, *path: int) -> bytes:
    header = struct.pack(">BBBBHBBQHHIQHH", 1, DIRECTED, 1, GET, 0, 0, len(path), tid, attribute,
                         0, 0, 0, 0xffff, 0xffff)
    return (header.ljust(129, b"\0") + bytes(path)).ljust(MAD, b"\0")


def node_info(tid: int, *path: int) -> bytes:
    return directed_get(NODE_INFO, tid, *path)


def timeouts() -> None:
    port = Port()
    nowhere = node_info(7, 1, 99)
    sent = time.monotonic()
    assert port.send(nowhere, timeout_ms=300) == 0
    result, status, length, mad = port.receive()
    assert time.monotonic() - sent > 0.29
    assert (result, status, length, mad[3], mad[15]) == (port.agent, errno.ETIMEDOUT, 24, GET, 7)
    assert mad[24:] != nowhere[24:] and len(set(mad[24:])) == 1
    assert port.receive(timeout_ms=0)[0] == -errno.EAGAIN


def refused_writes() -> None:
    port = Port()
    assert port.send(node_info(7, 1, 99), timeout_ms=60000) == 0
    assert port.send(node_info(7, 1)) == errno.EINVAL
    assert port.send(node_info(8, 2)) == errno.EINVAL
    assert port.send(node_info(9, 1) + b"x") == errno.EINVAL
    for _ in range(2):
        assert port.send(node_info(10, 1)) == 0
        assert port.receive()[:3] == (port.agent, 0, MAD)
    assert umad.umad_unregister(port.fd, port.agent) == 0
    assert port.send(node_info(11, 1)) == errno.EIO


def resend_to_a_stalled_server() -> None:
    port, server = Port(), int(sys.argv[2])
    os.kill(server, signal.SIGSTOP)
    assert port.send(node_info(7, 1)) == 0
    # The second write waits for the server, so nothing else can tell when it has been made.
    threading.Timer(0.1, os.kill, (server, signal.SIGCONT)).start()
    assert port.send(node_info(7, 1)) == 0
    assert [port.receive()[:3] for _ in range(2)] == [(port.agent, 0, MAD)] * 2


def epoll() -> None:
    port = Port()
    with select.epoll() as poller:
        poller.register(port.fd, select.EPOLLIN)
        assert poller.poll(0) == []
        port.send(node_info(1, 1))
        assert poller.poll(30) == [(port.fd, select.EPOLLIN)]
        port.receive(timeout_ms=0)
        assert poller.poll(0) == []


def two_threads() -> None:
    def ask(port: Port, answered: list[int]) -> None:
        for tid in range(1000):
            port.send(node_info(tid, 1))
            answered.append(struct.unpack(">I", port.receive()[3][12:16])[0])

    answers: list[list[int]] = [[], []]
    threads = [threading.Thread(target=ask, args=(Port(), answered)) for answered in answers]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert answers == [list(range(1000))] * 2


def big_table() -> None:
    with open("/sys/class/infiniband/fmsim0/ports/1/sm_lid") as file:
        sm_lid = int(file.read(), 16)
    port = Port(SA)
    port.send(struct.pack(">BBBBIQH", 1, SA, 2, GET_TABLE, 0, 1, NODE_INFO).ljust(MAD, b"\0"),
              lid=sm_lid, qp=1)
    result, _, needed, _ = port.receive()
    assert result == -errno.ENOSPC
    assert port.receive(needed - 1)[0] == -errno.ENOSPC
    assert port.receive(needed)[:3] == (port.agent, 0, needed)
    print((needed - 56) / 112)


def huge_reply() -> None:
    """One process is both the SA and its client."""
    with open("/sys/class/infiniband/fmsim0/ports/1/lid") as file:
        lid = int(file.read(), 16)
    client, server = Port(SA), Port(SA, serves=GET_TABLE)
    client.send(struct.pack(">BBBBIQH", 1, SA, 2, GET_TABLE, 0, 1, NODE_INFO).ljust(MAD, b"\0"),
                lid=lid, qp=1, timeout_ms=60000)
    header = bytearray(server.receive()[3][:56])
    header[3], header[26], header[45] = 0x80 | GET_TABLE, 1, 1
    records = os.urandom(64 << 20)
    assert server.send(bytes(header) + records, lid=lid, qp=1, timeout_ms=0) == 0
    assert client.receive(56 + len(records))[3][56:] == records


def omni_path_lengths() -> None:
    port = Port(class_version=OMNI_PATH)
    request = struct.pack(">BBBBIQHHIQII", OMNI_PATH, DIRECTED, OMNI_PATH, GET, 0, 1, PORT_INFO, 0,
                          1 << 24, 0, 0xffffffff, 0xffffffff)
    assert port.send(request.ljust(2049, b"\0"), pkey_index=2) == errno.EINVAL
    assert port.send(request, pkey_index=2) == 0
    assert port.receive(MAD)[0] == -errno.EINVAL
    assert port.receive(2048)[:3] == (port.agent, 0, 176 + 248)


def issm() -> None:
    held = os.open(ISSM, os.O_RDWR | os.O_NONBLOCK)
    try:
        os.open(ISSM, os.O_RDWR | os.O_NONBLOCK)
        raise AssertionError("issm opened twice")
    except BlockingIOError:
        pass
    waiter = threading.Thread(target=os.open, args=(ISSM, os.O_RDWR))
    waiter.start()
    waiter.join(0.2)
    assert waiter.is_alive()
    os.close(held)
    waiter.join()
    with open("/sys/class/infiniband/fmsim0/ports/1/cap_mask") as file:
        assert int(file.read(), 16) & 2


def events() -> None:
    """Prints the number of each libibverbs event, until the device goes."""
    verbs = ctypes.CDLL(None)
    verbs.ibv_get_device_list.restype = ctypes.POINTER(ctypes.c_void_p)
    verbs.ibv_open_device.restype = ctypes.c_void_p
    port = Port()
    device = ctypes.c_void_p(verbs.ibv_get_device_list(None)[0])
    context = ctypes.c_void_p(verbs.ibv_open_device(device))
    event = ctypes.create_string_buffer(16)
    print("listening", flush=True)
    while verbs.ibv_get_async_event(context, event) == 0:
        print(struct.unpack("Pi", event.raw[:12])[1], flush=True)
    assert port.receive()[0] == -errno.EIO
    assert port.send(node_info(1)) == errno.EIO


if __name__ == "__main__":
    globals()[sys.argv[1]]()
