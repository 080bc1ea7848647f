"""Runs on a simulated host, and asks a port for SMInfo without pause, until its SM has come and
gone. Fails if a question goes unanswered while the port has IsSM, and prints the GUIDs answered.

  sm_caller.py PORT...     the directed route
"""
import itertools
import sys

from umad_probe import PORT_INFO, Port, directed_get

SM_INFO = 0x20
SMP_DATA = 64
CAPABILITIES, IS_SM = SMP_DATA + 23, 0x02
DIRECTION = 0x8000
MOST_UNANSWERED = 8
WAIT_MS = 10000


class Caller:
    def __init__(self, path: list[int]) -> None:
        self.port, self.path = Port(), path
        self.tids = itertools.count(1)
        self.replies: dict[int, bytes | None] = {}  # None for a timeout or a refusal

    def ask(self, attribute: int) -> int:
        tid = next(self.tids)
        assert self.port.send(directed_get(attribute, tid, *self.path), timeout_ms=WAIT_MS) == 0
        return tid

    def reply_to(self, tid: int) -> bytes | None:
        while tid not in self.replies:
            result, status, _, mad = self.port.receive()
            assert result >= 0, result
            is_good = not status and int.from_bytes(mad[4:6], "big") == DIRECTION
            self.replies[int.from_bytes(mad[12:16], "big")] = mad if is_good else None
        return self.replies[tid]

    def has_sm(self) -> bool:
        reply = self.reply_to(self.ask(PORT_INFO))
        assert reply
        return bool(reply[CAPABILITIES] & IS_SM)


def call(caller: Caller) -> None:
    owed: list[int] = []
    asked: list[int] = []
    had_sm = caller.has_sm()
    print("calling", flush=True)
    while True:
        asked.append(caller.ask(SM_INFO))
        has_sm = caller.has_sm()
        if had_sm and not has_sm:
            break
        if had_sm:
            owed.append(asked[-1])
            if len(owed) == 1:
                print("seen", flush=True)
        had_sm = has_sm
        if len(asked) >= MOST_UNANSWERED:
            caller.reply_to(asked[-MOST_UNANSWERED])
    assert owed and all(map(caller.reply_to, owed)), "the SM was silent while it had IsSM"
    answers = filter(None, map(caller.replies.get, asked))
    print(*{f"0x{answer[SMP_DATA:SMP_DATA + 8].hex()}" for answer in answers})


if __name__ == "__main__":
    call(Caller([int(port) for port in sys.argv[1:]]))
