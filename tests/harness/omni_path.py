"""Debian's unmodified opa-fm and Omni-Path tools on fmsim.

The judges talk only to the fabric and its SA, so they serve for any subnet manager.
"""
import re
import xml.etree.ElementTree as ElementTree
from pathlib import Path

from harness.fmsim import Simulator, Word
from harness.processes import ROOT, stop, wait_until

# `make omni-path-tools` unpacks the packages here.
PACKAGES = ROOT / "build" / "omni-path"
SM = PACKAGES / "usr/lib/opa-fm/runtime/sm"


class OpaFm:
    """opa-fm's `sm`, with the shipped configuration less the performance manager.

    'settings' maps paths below <Common>, such as "Sm/Lmc", to their values.
    """

    def __init__(self, sim: Simulator, host: str | None = None,
                 settings: dict[str, Word] | None = None) -> None:
        home = sim.scratch / f"opa-fm-{host or 'first'}"
        home.mkdir(exist_ok=True)
        self.log_file = home / "log"
        self.log_file.write_text("")
        own: dict[str, Word] = {
            "Shared/SubnetSize": max(sim.check("--paths", 0)["hosts"], 64),
            "Shared/LogFile": self.log_file,
            "Shared/CoreDumpLimit": 0,
            "Shared/CoreDumpDir": "/dev/null",
            "Shared/SslSecurityEnable": 0,
            "Pm/Start": 0,
        }
        write_config(home / "opafm.xml", own | (settings or {}))
        self.process = sim.start(SM, "-e", "sm_0", "-X", home / "opafm.xml", host=host,
                                 log=home / "output")

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def sweeps(self) -> int:
        return self.log().count("DISCOVERY CYCLE END")

    def wait_for_sweep(self, after: int = 0) -> None:
        wait_until(lambda: self.sweeps() > after or self.process.poll() is not None, "a sweep")
        assert self.process.poll() is None, self.log()

    def stop(self) -> int:
        return stop(self.process)


def write_config(path: Path, settings: dict[str, Word]) -> None:
    tree = ElementTree.parse(PACKAGES / "etc/opa-fm/opafm.xml")
    for name, value in settings.items():
        element = tree.getroot()
        for tag in ["Common", *name.split("/")]:
            found = element.find(tag)
            element = ElementTree.SubElement(element, tag) if found is None else found
        element.text = str(value)
    tree.write(path)
