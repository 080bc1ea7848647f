"""The config file of fm@PORT. Each program gets a scratch folder as its /etc."""
import json

import pytest

from harness.daemon import FM, FMCTL, run
from harness.processes import stop, wait_until

COMMON = "/etc/fm/fm.xml"
OWN = "/etc/fm/fm-fmsim0:1.xml"


class Instance:
    def __init__(self, fabric):
        self.fabric = fabric
        self.root = fabric.scratch
        self.run_dir = self.root / "run/fm-fmsim0:1"
        self.run_dir.parent.mkdir()
        (self.root / "etc/fm").mkdir(parents=True)
        self.confined = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                         'mount --bind "$0" /etc && exec "$@"', self.root / "etc"]
        self.write(COMMON, 1)

    def write(self, file, priority):
        (self.root / file[1:]).write_text(f"<Config><Priority>{priority}</Priority></Config>")

    def start(self, *options):
        self.process = self.fabric.start(*self.confined, FM, "--port", "fmsim0:1", "--run-dir",
                                         self.run_dir, "--state-dir", self.root / "state", *options)
        wait_until(lambda: self.ask("status").get("state") == "master")

    def ask(self, *words):
        return json.loads(run(*self.confined, FMCTL, "--json", "--run-dir", f"{self.run_dir}/",
                              *words).stdout)

    def in_force(self):
        status = self.ask("status")
        return status["config_file"], status["priority"]


@pytest.fixture
def instance(fmsim):
    instance = Instance(fmsim)
    if run(*instance.confined, "true").returncode != 0:
        pytest.skip("this user may not make a mount namespace")
    yield instance
    assert stop(instance.process) == 0


def test_its_own_file_is_the_one_for_every_command(instance):
    instance.write(OWN, 2)
    instance.start()
    assert instance.in_force() == (OWN, 2)
    instance.write(OWN, 3)
    check = instance.ask("check")
    assert (check["config_file"], check["changed"]) == (OWN, {"Priority": "3"})
    for command in "plan", "reload":
        assert instance.ask(command)["changes"] == [{"setting": "Priority", "from": "2", "to": "3"}]
    assert instance.in_force() == (OWN, 3)


def test_a_reload_takes_up_a_file_that_has_appeared(instance):
    instance.start()
    assert instance.in_force() == (COMMON, 1)
    assert instance.ask("check")["config_file"] == COMMON
    instance.write(OWN, 99)
    assert not instance.ask("reload")["applied"]
    assert instance.in_force() == (COMMON, 1)
    instance.write(OWN, 2)
    assert instance.ask("reload")["applied"]
    assert instance.in_force() == (OWN, 2)


def test_a_reload_does_not_fall_back_when_the_file_has_gone(instance):
    instance.write(OWN, 2)
    instance.start()
    (instance.root / OWN[1:]).unlink()
    for command in "plan", "reload":
        [error] = instance.ask(command)["errors"]
        assert error.startswith(f"{OWN} has gone") and COMMON in error
    assert instance.in_force() == (OWN, 2)


def test_a_file_on_the_command_line_comes_first(instance):
    instance.write(OWN, 2)
    instance.start("--config", COMMON)
    assert instance.ask("reload")["applied"]
    assert instance.in_force() == (COMMON, 1)
