"""Fixtures for the tests that run whole programs on fmsim."""
import contextlib
from pathlib import Path
from typing import Callable, Iterator

import pytest

from harness.fmsim import REAL_FABRICS, Simulator, Word, build_judge


@pytest.fixture
def serve(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Simulator]]:
    """Starts simulators: of a shape, of a file, or of a real cluster given as "real:NAME"."""
    with contextlib.ExitStack() as stack:
        def start(fabric: Word, *options: Word) -> Simulator:
            if str(fabric).startswith("real:"):
                fabric = REAL_FABRICS / f"{str(fabric).removeprefix('real:')}.ibnetdiscover"
                if not fabric.exists():
                    pytest.skip(f"the dump of a real cluster, {fabric.name}, is not here")
            return stack.enter_context(Simulator(fabric, tmp_path_factory.mktemp("sim"), *options))

        yield start


@pytest.fixture(scope="session")
def judge(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build_judge(tmp_path_factory.mktemp("judge"))
