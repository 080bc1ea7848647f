"""Finding the built programs, and starting and stopping them without sleeping blindly."""
import os
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("FM_BUILD", "build")).resolve()

# Seconds after which a program counts as hung. On a busy disk, just deleting the files of a few
# hundred simulated hosts can take ten.
PATIENCE = 120

T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], what: str = "",
               timeout: float = PATIENCE) -> T:
    """Return the first true value of condition(), or fail saying what was awaited."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what or condition} after {timeout} s")
        time.sleep(0.02)
    return value


def stop(process: "subprocess.Popen[Any]", grace: float = PATIENCE) -> int:
    """End a process by SIGTERM, or by SIGKILL if it lingers, and return its exit status."""
    process.terminate()
    try:
        return process.wait(grace)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()
