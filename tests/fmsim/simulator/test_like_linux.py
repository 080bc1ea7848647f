"""fmsim's umad files against a record of Linux's, which `make test-kernel` keeps true."""
import subprocess

from harness.daemon import Daemon
from harness.processes import ROOT


def test_the_probe_prints_what_it_prints_on_linux(serve, tmp_path):
    probe = tmp_path / "probe"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-I", ROOT, ROOT / "tests/kernel/probe.c", "-libumad",
                    "-o", probe], check=True)
    sim = serve("ft2:4")
    Daemon(sim).wait_until_master().stop()
    recorded = (ROOT / "tests/kernel/linux.txt").read_text()
    assert sim.output(probe).splitlines() == recorded.splitlines()
