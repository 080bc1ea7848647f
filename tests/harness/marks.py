"""Marks that tests in several files share."""
import pytest

from harness.omni_path import PACKAGES

needs_tools = pytest.mark.skipif(not PACKAGES.exists(),
                                 reason="`make omni-path-tools` has not unpacked opa-fm")
FAMILIES = pytest.mark.parametrize("family", [[], ["--omni-path"]], ids=["ib", "opa"])
