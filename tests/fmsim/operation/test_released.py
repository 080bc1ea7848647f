"""What each release stored still opens, and what programs could rely on is still there."""
import json
import re

import pytest

from harness.processes import ROOT
from harness.release import Site, interface

RELEASES = sorted((ROOT / "tests/released").iterdir())


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def site(request, tmp_path):
    site = Site(request.param, tmp_path)
    with site.sim:
        yield site


def test_its_config_and_state_open_whole(site):
    expected = json.loads((site.files / "expected.json").read_text())
    assert expected["settings"].items() <= site.settings().items()

    # Only the stored state now knows the fixed LID, and then the M_Key.
    edited = site.files / "edited.xml"
    edited.write_text(re.sub("<FixedLids>.*</FixedLids>", "", site.config.read_text()))
    site.restore_state()
    site.start(edited).stop()
    (site.files / "fm.keys").write_text("m_key_secret = none that any port has been given\n")

    # Registrations outlast a restart, but not their hosts' links, which are up by now.
    site.restore_state()
    fm = site.start(edited)
    assert site.kept(fm) == expected["kept"]
    assert not list(site.state.glob("*.bad*"))
    fm.stop()


def test_its_commands_options_keys_and_metrics_remain(site):
    fm = site.start()
    site.populate(fm)
    released = set((site.files / "interface.txt").read_text().splitlines())
    assert sorted(released - interface(site, fm)) == []
    fm.stop()
