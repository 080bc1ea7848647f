"""A running fm on either simulator, and fmctl."""
import ctypes
import json
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from harness.fmsim import Simulator
from harness.ibsim import Ibsim, Word
from harness.processes import BUILD, stop, wait_until

FM = BUILD / "bin" / "fm"
FMCTL = BUILD / "bin" / "fmctl"


def run(*words: Word) -> "subprocess.CompletedProcess[str]":
    """Run a program to its end, whatever its exit status."""
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=120)


class Daemon:
    """Always given a config file, so that the host's own does not matter."""

    def __init__(self, fabric: Ibsim | Simulator, *options: Word, host: str | None = None,
                 settings: str = "", env: dict[str, str] | None = None,
                 program: Path = FM) -> None:
        self.dir = Path(tempfile.mkdtemp(prefix="fm-", dir=fabric.scratch))
        self.config = self.dir / "fm.xml"
        self.config.write_text(f"<Config>{settings}</Config>")
        self._start = partial(fabric.start, program, "--config", self.config, "--run-dir", self.dir,
                              "--state-dir", self.dir, *options, host=host, log=self.dir / "log",
                              env=env)
        self.process = self._start()

    @property
    def log(self) -> str:
        return (self.dir / "log").read_text(errors="replace")

    def fmctl(self, *words: Word) -> "subprocess.CompletedProcess[str]":
        return run(FMCTL, "--run-dir", self.dir, *words)

    def ask(self, *words: Word) -> Any:
        return json.loads(self.fmctl("--json", *words).stdout)

    def wait_for(self, **expected: object) -> Any:
        """Wait until the status has these values, and return it."""
        def status_if_reached() -> Any:
            assert self.process.poll() is None, self.log
            status = self.ask("status")
            return status if expected.items() <= status.items() else None
        try:
            return wait_until(status_if_reached, str(expected))
        except TimeoutError as error:
            raise TimeoutError(f"{error}\n{self.fmctl('status').stdout}{self.log}") from None

    def wait_until_master(self) -> "Daemon":
        self.wait_for(state="master", health="healthy")
        return self

    def lid(self, node: str) -> int:
        return int(self.ask("nodes", node)["nodes"][0]["lid"])

    def cpu_seconds(self) -> float:
        """Of all its threads, including the workers that have ended."""
        clock = ctypes.c_int()
        assert ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(clock)) == 0
        return time.clock_gettime(clock.value)

    def stop(self) -> None:
        """End it by SIGTERM. Under a sanitizer, a leak or a race makes the exit status non-zero."""
        assert stop(self.process) == 0, self.log

    def restart(self) -> "Daemon":
        self.stop()
        self.process = self._start()
        return self

    def crash_and_restart(self) -> "Daemon":
        self.process.kill()
        self.process.wait()
        self.process = self._start()
        return self
