"""`fmctl job`, as an administrator or a scheduler uses it."""
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.daemon import FMCTL, Daemon
from harness.jobs import Routes
from harness.processes import wait_until


@pytest.fixture
def sim(serve):
    return serve("rails:64,2,8+aggregation")


def ids(daemon):
    return [job["id"] for job in daemon.ask("job", "list")["jobs"]]


def test_add_list_replace_and_remove(sim):
    fm = Daemon(sim).wait_until_master()
    added = fm.fmctl("job", "add", "17", "gpu[001,009,002,017,003,025],gpu999,<b>")
    assert added.returncode == 0
    assert "6 servers on 2 rails" in added.stdout and "carries 1 flow; before, 3" in added.stdout
    assert "these names: gpu999 <b>" in added.stdout and '"gpu999"' in fm.log
    assert "gpu[001,009,002,017,003,025]" in fm.fmctl("job", "list").stdout
    assert not fm.ask("job", "add", "17", "gpu[001,009,002,017,003,025]")["changed"]

    assert fm.ask("job", "add", "18_2", "gpu[025-026]")["replaced"] == ["17"]
    assert ids(fm) == ["18_2"]
    gone = fm.fmctl("job", "remove", "17")
    assert (gone.returncode, gone.stdout) == (0, "There is no job 17.\n")
    assert fm.ask("job", "remove", "18_2")["changed"] and not ids(fm)
    fm.stop()


def test_bad_input_changes_nothing(sim):
    fm = Daemon(sim).wait_until_master()
    fm.ask("job", "add", "1", "gpu[001-002]")
    for job, hosts, cause in [("1", "gpu[001-", "closing bracket"), ("1", "cpu[1-4]", '"cpu1"'),
                              ("1", "", "empty"), ("a b", "gpu001", "one word"),
                              ("x" * 65, "gpu001", "at most 64"), ("", "gpu001", "one word")]:
        refused = fm.fmctl("job", "add", job, hosts)
        assert refused.returncode == 1 and cause in refused.stderr
    assert fm.ask("job", "list")["jobs"][0]["hosts"] == "gpu[001-002]"
    fm.stop()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_long_hostfile_as_people_save_it(sim, encoding):
    fm = Daemon(sim).wait_until_master()
    ranks = "".join(f"gpu{server:03}\r\n" * 200 for server in (9, 1, 17))
    subprocess.run([FMCTL, "--run-dir", fm.dir, "job", "add", "1", "-"], check=True,
                   input=ranks.encode(encoding), timeout=60)
    job, = fm.ask("job", "list")["jobs"]
    assert job["servers"] == 3 and job["hosts"].startswith("gpu009,")
    fm.stop()


def test_many_prologs_at_once_outlast_a_crash_and_a_failover(sim):
    master = Daemon(sim, "--priority", 5).wait_until_master()
    standby = Daemon(sim, host="gpu064 mlx5_0")
    standby.wait_for(state="standby")
    cold = Routes(sim)
    scattered = random.Random(1).sample(sorted(cold.cabling.servers), 64)
    jobs = {str(n): scattered[4 * n:4 * n + 4] for n in range(16)}
    with ThreadPoolExecutor(len(jobs)) as pool:
        answers = list(pool.map(lambda job: master.ask("job", "add", job, ",".join(jobs[job])),
                                jobs))
    assert all(answer["routed"] for answer in answers)
    assert "not master" in standby.ask("job", "remove", "1")["error"]
    wait_until(lambda: [job["routed"] for job in standby.ask("job", "list")["jobs"]]
               == [True] * len(jobs), "the copy")
    routed = Routes(sim)
    assert routed.lfts != cold.lfts

    master.process.kill()
    standby.wait_until_master()
    standby.restart().wait_until_master()
    assert Routes(sim).lfts == routed.lfts
    for job in jobs:
        assert standby.ask("job", "remove", job)["changed"]
    assert Routes(sim).lfts == cold.lfts
    standby.stop()


def test_a_crash_right_after_the_answer_loses_no_way_back(sim):
    fm = Daemon(sim).wait_until_master()
    cold = Routes(sim)
    for seed in range(4):
        servers = random.Random(seed).sample(sorted(cold.cabling.servers), 48)
        assert fm.ask("job", "add", seed, ",".join(servers))["routes_moved"]
        fm.crash_and_restart().wait_until_master()
        assert fm.ask("job", "remove", seed)["routed"]
        assert Routes(sim).lfts == cold.lfts
    fm.stop()
