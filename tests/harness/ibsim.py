"""A running ibsim, the outside simulator, and the programs that run on its hosts."""
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

from harness.processes import ROOT, wait_until

YARDSTICK = ROOT / "tests" / "yardstick"
UMAD2SIM = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/umad2sim/libumad2sim.so"

# ibsim's preload reads past its own receive buffer, and never frees or joins what it makes.
SANITIZER_OPTIONS = {
    f"{tool.upper()}_OPTIONS": f"suppressions={Path(__file__).with_name(f'umad2sim.{tool}')}"
    for tool in ("asan", "lsan", "tsan")}

Word = str | int | Path


def generate(shape: str, path: Path, *options: str) -> Path:
    """Write a synthetic fabric to 'path'."""
    with path.open("w") as output:
        subprocess.run([sys.executable, YARDSTICK / "topogen", shape, *options], stdout=output,
                       check=True)
    return path


def sanitizer_runtime(program: Word) -> list[str]:
    """ASan's library if the program loads it, since it must come before any other preload."""
    libraries = subprocess.run(["ldd", str(program)], capture_output=True, text=True).stdout
    return re.findall(r"=> (\S*libasan\S*)", libraries)


class Ibsim:
    """Nodes are named by the first word of their description. Closing it ends all it started."""

    def __init__(self, fabric: Path, scratch: Path) -> None:
        self.scratch = scratch
        self.socket = f"fm-test-{os.getpid()}-{scratch.name}"[:40]
        self.ids = {description.split()[0]: node for node, description in re.findall(
            r'^(?:Switch|Ca)\s+\d+ "([^"]+)"\s+# "([^"]+)"', fabric.read_text(), re.M)}
        self.programs: list[subprocess.Popen[bytes]] = []
        with (scratch / "ibsim.log").open("w") as log:
            self.server = subprocess.Popen(
                ["ibsim", "-s", "-N", "50000", "-S", "6000", "-P", "400000", fabric],
                env=os.environ | {"IBSIM_SOCKNAME": self.socket}, stdin=subprocess.PIPE,
                stdout=log, stderr=log, text=True)
        wait_until(lambda: f"@{self.socket}:ctl" in Path("/proc/net/unix").read_text(), "ibsim")

    def __enter__(self) -> "Ibsim":
        return self

    def __exit__(self, *exception: object) -> None:
        for program in self.programs:
            program.kill()
            program.wait()
        self.server.kill()
        self.server.communicate()

    def environment(self, program: Word, host: str | None, extra: dict[str, str]) -> dict[str, str]:
        preloads = sanitizer_runtime(program) + extra.get("LD_PRELOAD", "").split() + [UMAD2SIM]
        where = {"SIM_HOST": self.ids[host]} if host else {}
        path = f"{os.environ['PATH']}:/usr/sbin"
        return os.environ | extra | where | SANITIZER_OPTIONS | {
            "IBSIM_SOCKNAME": self.socket, "LD_PRELOAD": " ".join(preloads), "PATH": path}

    def start(self, *words: Word, host: str | None = None, log: Path,
              env: dict[str, str] | None = None) -> "subprocess.Popen[bytes]":
        with log.open("ab") as output:
            program = subprocess.Popen(list(map(str, words)), cwd=self.scratch,
                                       env=self.environment(words[0], host, env or {}),
                                       stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        self.programs.append(program)
        return program

    def output(self, *words: Word, host: str | None = None) -> str:
        """What a command prints. It must succeed."""
        result = subprocess.run(list(map(str, words)), cwd=self.scratch, capture_output=True,
                                env=self.environment(words[0], host, {}), text=True, timeout=120)
        assert result.returncode == 0, f"{words}: {result.stdout}{result.stderr}"
        return result.stdout

    def console(self, command: str, node: str, port: int) -> None:
        """Unlink or ReLink."""
        print(f'{command} "{self.ids[node]}"[{port}]', file=self.server.stdin, flush=True)
