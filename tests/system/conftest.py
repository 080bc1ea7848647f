import pytest

from harness.daemon import Daemon
from harness.fmsim import Simulator, build_judge
from harness.ibsim import Ibsim, generate


@pytest.fixture
def ibsim(tmp_path):
    """8 leaves with 4 hosts each on ports 1-4, and 4 spines on their ports 5-8."""
    with Ibsim(generate("ft2:8", tmp_path / "fabric"), tmp_path) as fabric:
        yield fabric


@pytest.fixture
def fmsim(tmp_path):
    """The same fabric."""
    with Simulator("ft2:8", tmp_path) as fabric:
        yield fabric


@pytest.fixture
def fm(ibsim):
    daemon = Daemon(ibsim).wait_until_master()
    yield daemon
    daemon.stop()


@pytest.fixture(scope="session")
def judge(tmp_path_factory):
    return build_judge(tmp_path_factory.mktemp("judge"))
