"""One guest for the whole run, since booting takes long. The tests run in the order written."""
import re
import shutil
import subprocess

import pytest

from harness.fmsim import Simulator
from harness.guest import Guest
from harness.processes import BUILD


def make_later_versions(package, tree, share):
    """fm+1.deb to fm+3.deb, which all differ from the package in their default config."""
    subprocess.run(["dpkg-deb", "--raw-extract", package, tree], check=True)
    with open(tree / "etc/fm/fm.xml", "a") as config:
        config.write("<!-- a later default -->\n")
    control = (tree / "DEBIAN/control").read_text()
    for step in ("+1", "+2", "+3"):
        (tree / "DEBIAN/control").write_text(re.sub(r"(?m)^Version: .*", rf"\g<0>{step}", control))
        subprocess.run(["dpkg-deb", "--root-owner-group", "-Znone", "--build", tree,
                        share / f"fm{step}.deb"], check=True)


@pytest.fixture(scope="session")
def fabric(tmp_path_factory):
    with Simulator("ft2:24", tmp_path_factory.mktemp("fabric")) as simulator:
        yield simulator


@pytest.fixture(scope="session")
def guest(fabric):
    machine = Guest(fabric, fabric.scratch)
    try:
        [package] = (BUILD / "dist").glob("fm_*.deb")
        shutil.copy(package, machine.share / "fm.deb")
        make_later_versions(package, fabric.scratch / "package", machine.share)
        shutil.copy(BUILD / "tests/probe", machine.share)
        yield machine
    finally:
        machine.close()


@pytest.fixture
def journal(guest, fabric):
    """pytest shows what is printed here if the test fails."""
    yield
    print(guest.run("journalctl -q --cursor-file /run/cursor -o short-monotonic | tail -n 150"))
    print(fabric.counts())
