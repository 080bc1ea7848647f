"""The package, as Debian's own checker sees it."""
import subprocess

from harness.processes import BUILD


def test_lintian_has_no_error_or_warning():
    [changes] = (BUILD / "dist").glob("fm_*.changes")
    subprocess.run(["lintian", "--fail-on", "error,warning", changes], check=True)
