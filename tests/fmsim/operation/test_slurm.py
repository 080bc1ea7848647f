"""The hook for Slurm: alone, and driven by Debian's slurmctld."""
import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.daemon import FMCTL, Daemon
from harness.jobs import Routes
from harness.processes import PATIENCE, ROOT, wait_until

HOOK = ROOT / "slurm/hook"
SLURM = ROOT / "build/slurm/usr"
AS_NOBODY = ["unshare", "--map-user=65534", "--map-group=65534"]


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


class Site:
    """The host of slurmctld, with a network, settings and a syslog of its own."""

    def __init__(self, root):
        self.root = root
        self.syslog = root / "syslog"
        self.syslog.touch()
        (root / "default").mkdir()
        script(root / "logger", f'echo "$*" >> {self.syslog}')
        # As sshd would, it hands the words to a shell. A host is the run directory of its fm.
        self.ssh = script(root / "ssh", f'host=$1; shift\nPATH={root} HOST=$host /bin/sh -c "$*"')
        script(root / "fmctl", f'exec {FMCTL} --run-dir "$HOST" "$@"')
        (root / "xargs").symlink_to("/usr/bin/xargs")
        # Without a second address, Slurm cannot resolve even 127.0.0.1.
        self.confined = [*AS_NOBODY, "--keep-caps", "--mount", "--net", script(
            root / "confine", f"set -e; mount --bind {root}/default /etc/default\n"
            f"mount --bind {root}/logger /usr/bin/logger\n"
            'ip link set lo up; ip address add 127.0.0.2/8 dev lo; exec "$@"')]

    def configure(self, text):
        (self.root / "default/fm-slurm").write_text(text)

    def use(self, *managers, more=""):
        hosts = " ".join(str(fm.dir) for fm in managers)
        self.configure(f'FM_SSH={self.ssh}\nFM_HOSTS="{hosts}"\nFM_TIMEOUT={PATIENCE}\n{more}\n')

    def hook(self, when, nodes, job="7"):
        """What it has logged. It must succeed."""
        self.syslog.write_text("")
        result = subprocess.run(
            [*self.confined, "env", "-i", f"SLURM_SCRIPT_CONTEXT={when}_slurmctld",
             f"SLURM_JOB_ID={job}", f"SLURM_JOB_NODELIST={nodes}", HOOK],
            capture_output=True, text=True, timeout=PATIENCE / 2, cwd=self.root)
        assert (result.returncode, result.stdout) == (0, ""), result.stderr
        assert bool(result.stderr) == bool(self.syslog.read_text())
        return self.syslog.read_text()


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def job_ids(fm):
    return sorted(str(job["id"]) for job in fm.ask("job", "list")["jobs"])


def test_the_hook_finds_the_master_and_outlasts_any_trouble(serve, site):
    sim = serve("ft2:8")
    master = Daemon(sim, settings="<Priority>9</Priority>").wait_until_master()
    standby = Daemon(sim, host="node00009")
    standby.wait_for(state="standby")
    site.use(standby, master)
    assert site.hook("prolog", "node[00001,00005-00009]") == ""
    assert job_ids(master) == ["7"]

    site.use(standby)
    assert "master" in site.hook("epilog", "node[00001,00005-00009]")
    site.use(standby, master)
    standby.process.send_signal(signal.SIGSTOP)
    assert site.hook("epilog", "node[00001,00005-00009]") == ""
    assert job_ids(master) == []
    site.use(standby, more="FM_TIMEOUT=1")
    assert "no answer in 1 s" in site.hook("prolog", "node[00001-00002]")

    site.configure(f'FM_FMCTL="{FMCTL} --run-dir {master.dir}"\nFM_TIMEOUT={PATIENCE}')
    assert site.hook("prolog", "node00001,node00012", job="8") == ""
    assert job_ids(master) == ["8"]
    master.stop()
    assert "fm is not running" in site.hook("epilog", "node00001,node00012", job="8")


@pytest.mark.parametrize("settings, nodes, job, complaint", [
    ("", "n1", "7", ""),
    ("", "", "7", "SLURM_JOB_NODELIST"),
    ("", "n1,$(touch ran)", "7", "SLURM_JOB_NODELIST"),
    ("", "n1,n2';touch ran;'", "7", "SLURM_JOB_NODELIST"),
    ("", "n1,n2\nn3", "7", "SLURM_JOB_NODELIST"),
    ("", "--json,n1", "7", "SLURM_JOB_NODELIST"),
    ("", "n1,n2", "7 8", "SLURM_JOB_ID"),
    ("FM_HOSTS='", "n1,n2", "7", "check its settings"),
    ("exit 3", "n1,n2", "7", "check its settings"),
    ("FM_TIMEOUT=0 FM_FMCTL=true", "n1,n2", "7", "FM_TIMEOUT"),
    ("FM_HOSTS=", "n1,n2", "7", "no SM completed"),
    ("FM_FMCTL=/nonexistent", "n1,n2", "7", "/nonexistent")])
def test_nothing_wrong_fails_a_job_or_is_run(site, settings, nodes, job, complaint):
    site.configure(f"FM_FMCTL={script(site.root / 'spy', 'touch ran')}\n{settings}\n")
    logged = site.hook("prolog", nodes, job)
    assert complaint in logged and bool(logged) == bool(complaint)
    assert not (site.root / "ran").exists()


class Slurm:
    """slurmctld alone: it needs no slurmd to hand out nodes, and here authenticates nobody."""

    def __init__(self, site, nodes):
        self.root = site.root
        plugins = next(SLURM.glob("lib/*/slurm-wlm"))
        self.env = os.environ | {"SLURM_CONF": f"{self.root}/slurm.conf",
                                 "LD_LIBRARY_PATH": str(plugins)}
        (self.root / "slurm.conf").write_text("\n".join([
            "ClusterName=test", "SlurmUser=nobody", "SlurmctldHost=localhost(127.0.0.1)",
            "CommunicationParameters=NoCtldInAddrAny", "AuthType=auth/none", "CredType=cred/none",
            "SlurmdTimeout=0", "MessageTimeout=60", "SelectType=select/cons_tres",
            "MailProg=/bin/true", f"PluginDir={plugins}", f"StateSaveLocation={self.root}/state",
            f"SlurmctldPidFile={self.root}/pid", f"SlurmctldLogFile={self.root}/log",
            f"PrologSlurmctld={HOOK}", f"EpilogSlurmctld={HOOK}",
            *(f"NodeName={node} NodeAddr=127.0.0.1 State=IDLE" for node in nodes),
            "PartitionName=all Nodes=ALL Default=YES", ""]))
        # Under Debian's name it runs no hooks.
        (self.root / "slurmctld").symlink_to(SLURM / "sbin/slurmctld-wlm")
        self.process = subprocess.Popen([*site.confined, self.root / "slurmctld", "-D"],
                                        env=self.env, stdin=subprocess.DEVNULL, cwd=self.root,
                                        start_new_session=True)

    def wait_until_up(self):
        def is_up():
            assert self.process.poll() is None
            log = self.root / "log"
            return log.exists() and "Running as primary controller" in log.read_text()
        wait_until(is_up, "slurmctld")

    def run(self, program, *words):
        result = subprocess.run(
            ["nsenter", "--target", str(self.process.pid), "--user", "--net",
             "--preserve-credentials", SLURM / "bin" / program, *words],
            env=self.env, capture_output=True, text=True, timeout=PATIENCE)
        assert result.returncode == 0, result.stderr
        return result.stdout + result.stderr

    def allocate(self, nodes):
        said = self.run("salloc", "--no-shell", "--nodelist", ",".join(nodes))
        return re.search(r"Granted job allocation (\d+)", said)[1]


@pytest.mark.skipif(not SLURM.exists(), reason="run `make slurmctld`")
def test_slurmctld_drives_the_hook(serve, site):
    sim = serve("rails:16,2,4")
    fm = Daemon(sim).wait_until_master()
    before = Routes(sim)
    # Both rings leave the first unit for the first server of another, over one spine.
    jobs = [["gpu001", "gpu005"], ["gpu002", "gpu009"]]
    assert before.rings(jobs).slowest < 1
    site.use(fm)
    slurm = Slurm(site, before.cabling.servers)
    try:
        slurm.wait_until_up()
        # Each takes seconds, since salloc looks that seldom whether the prolog is over.
        with ThreadPoolExecutor() as pool:
            ids = list(pool.map(slurm.allocate, [*jobs, ["gpu016"]]))[:2]
        wait_until(lambda: Routes(sim).rings(jobs).slowest == 1, "the jobs' routes")
        wait_until(lambda: job_ids(fm) == sorted(ids), "both jobs, and no other")

        slurm.run("scancel", *ids)
        wait_until(lambda: not job_ids(fm) and Routes(sim).lfts == before.lfts, "the old routes")
        assert site.syslog.read_text() == ""

        fm.stop()
        last = slurm.allocate(["gpu003", "gpu012"])
        wait_until(lambda: "fm is not running" in site.syslog.read_text(), "the complaint")
        wait_until(lambda: slurm.run("squeue", "-h", "-j", last, "-o", "%T") == "RUNNING\n")
    finally:
        os.killpg(slurm.process.pid, signal.SIGKILL)
        slurm.process.wait()
