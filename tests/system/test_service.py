"""fm as a service: starting, stopping, telling systemd, and being installed."""
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness.daemon import FM, Daemon, run
from harness.fmsim import Simulator
from harness.ibsim import Ibsim, generate
from harness.processes import ROOT, wait_until


class Systemd:
    """The socket on which a service manager listens."""

    def __init__(self, directory):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(directory / "notify"))
        self.env = {"NOTIFY_SOCKET": str(directory / "notify")}

    def heard(self):
        messages = ""
        try:
            while True:
                messages += self.socket.recv(4096, socket.MSG_DONTWAIT).decode() + "\n"
        except BlockingIOError:
            return messages

    def wait_for(self, text):
        wait_until(lambda: text in self.heard(), text)


@pytest.fixture
def systemd(tmp_path):
    listener = Systemd(tmp_path)
    with listener.socket:
        yield listener


def test_systemd_hears_of_each_step(ibsim, systemd):
    fm = Daemon(ibsim, env=systemd.env)
    messages = []
    wait_until(lambda: messages.append(systemd.heard()) or
               "STATUS=master, healthy; switches 12, hosts 32" in messages[-1])
    assert "READY=1" in "".join(messages)
    fm.stop()
    assert "STOPPING=1" in systemd.heard()


def test_a_stuck_sweep_stops_the_watchdogs_pings(ibsim, systemd, tmp_path):
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", Path(__file__).with_name("stall.c"),
                    "-o", tmp_path / "stall.so"], check=True)
    stall = tmp_path / "stall"
    fm = Daemon(ibsim, env=systemd.env | {"LD_PRELOAD": str(tmp_path / "stall.so"),
                                          "STALL_FILE": str(stall), "WATCHDOG_USEC": "2000000"})
    systemd.wait_for("STATUS=master, healthy")
    systemd.wait_for("WATCHDOG=1")
    stall.touch()
    wait_until(lambda: systemd.heard() is not None and "sweep thread is stuck" in fm.log)
    systemd.heard()
    # Meanwhile the loop that would ping is alive, through two of its ticks.
    age = fm.ask("status")["last_sweep"]["seconds_ago"]
    wait_until(lambda: fm.ask("status")["last_sweep"]["seconds_ago"] >= age + 2)
    assert "WATCHDOG" not in systemd.heard()
    stall.unlink()
    systemd.wait_for("WATCHDOG=1")


@pytest.mark.threads
@pytest.mark.parametrize("last_line", ["using port", "now master"], ids=["reading", "writing"])
def test_sigterm_in_mid_sweep_exits_cleanly(last_line, tmp_path):
    with Simulator("ft3:8", tmp_path, "--delay", "10ms") as fabric:
        fm = Daemon(fabric)
        wait_until(lambda: last_line in fm.log)
        fm.stop()
        assert not (fm.dir / "fm.sock").exists()


def test_sigterm_with_smps_in_flight_on_ibsim(tmp_path):
    with Ibsim(generate("ft3:16", tmp_path / "fabric"), tmp_path) as fabric:
        fm = Daemon(fabric)
        wait_until(lambda: "now master" in fm.log)
        fm.stop()


def test_sighup_does_no_harm(fm):
    fm.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "0 settings changed" in fm.log)
    assert fm.fmctl("status").returncode == 0


def test_a_missing_port_is_waited_for_and_named_once(ibsim):
    fm = Daemon(ibsim, "--port", "mlx5_9")
    status = fm.wait_for(health="down")
    assert status["problems"][0]["code"] == "no-local-port"
    assert status["problems"][0]["text"] == "there is no port mlx5_9; this host has ibsim0:1"
    assert "there is no port" in fm.fmctl("sweep").stderr
    fm.stop()
    assert fm.log.count("there is no port") == 1


def test_a_second_sm_on_the_port_is_refused(fmsim):
    first = Daemon(fmsim).wait_until_master()
    second = Daemon(fmsim)
    assert second.process.wait(60) == 1
    assert re.search(r":1: cannot register .*errno \d+.*another subnet manager", second.log)
    assert first.fmctl("sweep").returncode == 0


def test_two_daemons_cannot_share_a_run_directory(fm):
    second = run(FM, "--config", fm.config, "--run-dir", fm.dir, "--port", "absent0")
    assert second.returncode == 1 and "another fm is using" in second.stderr
    assert fm.fmctl("status").returncode == 0


def test_a_run_directory_may_be_deep(ibsim, tmp_path):
    deep = tmp_path / ("a" * 90) / ("b" * 90)
    fm = Daemon(ibsim, "--run-dir", deep)
    wait_until(lambda: fm.fmctl("--run-dir", deep, "status").returncode == 0)


def make(*words):
    # Under another spelling of the folder, make would miss the headers that objects depend on.
    build = os.environ.get("FM_BUILD", "build")
    subprocess.run(["make", "-s", "-C", ROOT, f"BUILD={build}", *words], check=True)


def install(*variables):
    make("install", *variables)


def test_install_honours_destdir_and_keeps_the_config(tmp_path):
    config = tmp_path / "etc/fm/fm.xml"
    install(f"DESTDIR={tmp_path}", "PREFIX=/opt/fm")
    assert run(tmp_path / "opt/fm/bin/fmctl", "check", config).returncode == 0
    unit = (tmp_path / "opt/fm/lib/systemd/system/fm.service").read_text()
    assert "\nExecStart=/opt/fm/sbin/fm\n" in unit
    assert os.access(tmp_path / "opt/fm/lib/fm/slurm-hook", os.X_OK)
    config.write_text("edited")
    install(f"DESTDIR={tmp_path}", "PREFIX=/opt/fm")
    assert config.read_text() == "edited"


def test_uninstall_leaves_only_the_config_and_what_is_not_ours(tmp_path):
    other = tmp_path / "usr/local/share/man/man8/fmt.8"
    install(f"DESTDIR={tmp_path}")
    other.touch()
    make("uninstall", f"DESTDIR={tmp_path}")
    left = {path for path in tmp_path.rglob("*") if not path.is_dir()}
    assert left == {tmp_path / "etc/fm/fm.xml", other}


def test_install_builds_nothing_that_make_does_not(tmp_path):
    """Or `sudo make install` would leave files that the user cannot delete."""
    def built_by(target):
        plan = run("make", "-n", "-C", ROOT, target, f"BUILD={tmp_path}").stdout
        return set(re.findall(rf"(?:-o|>) ({re.escape(str(tmp_path))}\S+)", plan))

    assert built_by("install") == built_by("all") != set()


def test_systemd_accepts_the_installed_units(tmp_path):
    # The link makes the units' paths real without installing outside the scratch directory.
    prefix = tmp_path / "prefix"
    install(f"DESTDIR={tmp_path}/root", f"PREFIX={prefix}")
    prefix.symlink_to(f"{tmp_path}/root{prefix}")
    units = prefix / "lib/systemd/system"
    for unit in (units / "fm.service", units / "fm@.service", "fm@mlx5_0.service"):
        result = run("env", f"SYSTEMD_UNIT_PATH={units}:", "systemd-analyze", "verify", "--man=no",
                     unit)
        assert (result.returncode, result.stderr) == (0, "")


def test_the_two_units_differ_only_by_the_port():
    template = (ROOT / "systemd/fm@.service").read_text()
    without_port = re.sub(r" on port %i| --(port|run-dir) %.*|-%i", "", template)
    assert without_port == (ROOT / "systemd/fm.service").read_text()


@pytest.mark.threads
def test_an_adapter_that_vanishes_is_opened_again(fmsim):
    fm = Daemon(fmsim).wait_until_master()
    lid = fm.lid("node00031")
    fmsim.ctl("remove-device", "node00000")
    fm.wait_for(health="down", port=None)
    fmsim.ctl("unlink", "leaf003:6")
    fmsim.ctl("restore-device", "node00000")
    fm.wait_for(state="master", health="healthy", links=63)
    fmsim.wait_sound()
    assert fm.lid("node00031") == lid and fm.log.count("has vanished") == 1
    fm.stop()


def test_the_tarball_holds_the_sources_of_this_version(tmp_path):
    def pack(folder):
        subprocess.run(["make", "-s", "-C", folder, "dist", f"BUILD={tmp_path}/build"], check=True)
        [tarball] = (tmp_path / "build/dist").iterdir()
        return tarball, tarball.read_bytes()

    tarball, packed = pack(ROOT)
    subprocess.run(["tar", "-xf", tarball, "-C", tmp_path], check=True)
    version = run(FM, "--version").stdout.split()[-1]
    sources = tmp_path / f"fm-{version}"
    assert (sources / "debian/changelog").read_text().startswith(f"fm ({version}) ")
    assert not (sources / "build").exists()
    assert pack(sources)[1] == packed


def test_no_tarball_is_made_if_git_cannot_list_the_sources(tmp_path):
    result = run("make", "-s", "-C", ROOT, "dist", f"BUILD={tmp_path}", "LIST_SOURCES=false")
    assert result.returncode != 0 and not list(tmp_path.rglob("*.tar.gz"))


def test_the_installed_fmsim_finds_its_preload(fmsim, tmp_path):
    install(f"DESTDIR={tmp_path}/root", "PREFIX=/opt/fm")
    prefix = tmp_path / "root/opt/fm"
    result = run(prefix / "bin/fmsim", "exec", "--dir", fmsim.dir, "--", "cat", "/proc/self/maps")
    assert f"{prefix}/lib/fm/libfmsim-preload.so" in result.stdout
