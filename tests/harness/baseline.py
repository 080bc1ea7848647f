"""Release 0.1.0, built from the history, for benchmarks that compare with it."""
import os
import subprocess
from pathlib import Path

from harness.processes import ROOT

COMMIT = "0ca9256"


def programs() -> Path:
    """The folder of that release's fm and fmctl."""
    tree = ROOT / "build" / "release-0.1.0"
    if not tree.exists():
        archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, check=True,
                                 stdout=subprocess.PIPE).stdout
        tree.mkdir(parents=True)
        subprocess.run(["tar", "x"], cwd=tree, input=archive, check=True)
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "BUILD=build", "build/bin/fm",
                    "build/bin/fmctl"], cwd=tree, check=True)
    return tree / "build" / "bin"
