"""Runs a subnet manager on ibsim under the outside judge."""
import json
import subprocess
import sys
from pathlib import Path

from harness.daemon import FM
from harness.ibsim import YARDSTICK

Figures = dict[str, float]


def fm_command(*options: str) -> list[str]:
    """On its defaults, whatever the machine's own config says."""
    config = Path(__file__).with_name("defaults.xml")
    return [str(FM), "--config", str(config), "--state-dir", "{dir}", "--run-dir", "{dir}",
            *options]


def opensm_command(*options: str) -> list[str]:
    return ["opensm", "-f", "{dir}/log", *options]


def race(fabric: Path, command: list[str], *options: str) -> list[Figures]:
    """The judge's figures for each phase; "sound" says whether the fabric was."""
    result = subprocess.run([sys.executable, str(YARDSTICK / "race"), str(fabric), *options, "--",
                             *command], stdout=subprocess.PIPE, text=True)
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    if not rows or (result.returncode and all(row["sound"] for row in rows)):
        raise RuntimeError(f"{command[0]} did not finish on {fabric.name}")
    return [row | {"smps": row["gets"] + row["sets"]} for row in rows]
