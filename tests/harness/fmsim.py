"""A running `fmsim serve`, and the programs that run on its hosts."""
import json
import os
import subprocess
from pathlib import Path
from typing import Any

from harness.processes import BUILD, PATIENCE, ROOT, stop

FMSIM = BUILD / "bin" / "fmsim"
PROBES = ROOT / "tests/fmsim/probes"
# Dumps of real clusters. They are not part of the project, so tests skip where they are absent.
REAL_FABRICS = ROOT.parent / "shared" / "data" / "fabrics"
REAL_CLUSTERS = ["real:ibtopotool-3", "real:psmn-x5", "real:stage-qdr-2014", "real:topograph-ndr"]

Word = str | int | Path
Json = dict[str, Any]


def fmsim(*words: Word, timeout: float = PATIENCE) -> "subprocess.CompletedProcess[str]":
    """Run fmsim to its end, whatever its exit status."""
    return subprocess.run([FMSIM, *map(str, words)], capture_output=True, text=True,
                          errors="replace", timeout=timeout)


def build_judge(directory: Path) -> Path:
    """Compile the outside judge, which reads a fabric back through libibumad."""
    judge = directory / "judge"
    subprocess.run(["cc", "-O2", ROOT / "tests/yardstick/judge.c", "-libnetdisc", "-libmad",
                    "-libumad", "-o", judge], check=True)
    return judge


class Simulator:
    """Serves a dump or a shape. Closing it ends every program that it has started."""

    def __init__(self, fabric: Word, scratch: Path, *options: Word) -> None:
        self.fabric = fabric
        self.scratch = scratch
        self.dir = scratch / "fmsim"
        self.programs: list[subprocess.Popen[bytes]] = []
        self.server = subprocess.Popen(
            [FMSIM, "serve", str(fabric), "--dir", self.dir, *map(str, options)],
            stdout=subprocess.PIPE, text=True)
        assert self.server.stdout
        with self.server.stdout as output:
            if output.readline() != "ready\n":
                raise RuntimeError(f"fmsim serve exited with status {self.server.wait()}")

    def __enter__(self) -> "Simulator":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        for program in self.programs:
            program.kill()
            program.wait()
        status = stop(self.server)
        if status != 0:
            raise RuntimeError(f"fmsim serve exited with status {status}")

    def command(self, *words: Word, host: str | None = None) -> list[str]:
        """The command line that runs 'words' on a host: by default, the fabric's first."""
        where = ["--host", host] if host else []
        return [str(FMSIM), "exec", "--dir", str(self.dir), *where, "--", *map(str, words)]

    def run(self, *words: Word, host: str | None = None,
            timeout: float = PATIENCE) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(self.command(*words, host=host), cwd=self.scratch, text=True,
                              errors="replace", capture_output=True, timeout=timeout)

    def output(self, *words: Word, host: str | None = None) -> str:
        """What a command prints. It must succeed."""
        result = self.run(*words, host=host)
        assert result.returncode == 0, f"{words}: {result.stdout}{result.stderr}"
        return result.stdout

    def start(self, *words: Word, host: str | None = None, log: Path | None = None,
              env: dict[str, str] | None = None) -> "subprocess.Popen[bytes]":
        """Start a daemon. Its output goes to 'log', or else to the caller's."""
        output = log.open("ab") if log else None
        program = subprocess.Popen(self.command(*words, host=host), cwd=self.scratch,
                                   env=os.environ | (env or {}), stdin=subprocess.DEVNULL,
                                   stdout=output, stderr=output)
        if output:
            output.close()
        self.programs.append(program)
        return program

    def start_opensm(self, *options: Word, host: str | None = None) -> "subprocess.Popen[bytes]":
        home = self.scratch / f"opensm-{host or 'first'}"
        home.mkdir(exist_ok=True)
        return self.start("opensm", "-f", home / "log", *options, host=host,
                          log=home / "output",
                          env={"OSM_CACHE_DIR": str(home), "OSM_TMP_DIR": str(home)})

    def ctl(self, *words: Word) -> str:
        result = fmsim("ctl", "--dir", self.dir, *words)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def counts(self) -> Json:
        counts: Json = json.loads(self.ctl("counts"))
        return counts

    def check(self, *options: Word) -> Json:
        """The verdict, with the exit status of `fmsim check` under "passed"."""
        result = fmsim("check", "--dir", self.dir, *options, timeout=600)
        assert result.returncode in (0, 1), result.stderr
        verdict: Json = json.loads(result.stdout)
        return verdict | {"passed": result.returncode == 0}

    def wait_sound(self, *options: Word, timeout: float = PATIENCE) -> Json:
        """Wait until the fabric is sound with no rule broken, and return that verdict."""
        verdict = self.check("--wait", f"{timeout}s", *options)
        assert verdict["passed"], json.dumps(verdict, indent=2)
        return verdict
