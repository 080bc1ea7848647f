"""One guest for the whole run, since booting takes long. The tests run in the order written."""
import shutil

import pytest

from harness.fmsim import Simulator
from harness.guest import Guest
from harness.processes import BUILD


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
