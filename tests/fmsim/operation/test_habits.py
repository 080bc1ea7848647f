"""Help, man pages, completion, colour and progress. Each test covers every command there is."""
import json
import os
import pty
import re
import shlex
import socket
import subprocess
from contextlib import suppress

import pytest

from harness.daemon import FM, FMCTL, Daemon, run
from harness.fmsim import FMSIM, Simulator
from harness.processes import BUILD, ROOT
from harness.web import HOSTILE

USAGE_ERROR = 64


@pytest.fixture(scope="module")
def helps():
    """Each command's help, by its name."""
    listed = "".join(re.findall(r"^Commands.*:\n((?:  .*\n)+)", run(FMCTL, "--help").stdout, re.M))
    names = re.findall(r"^  ([a-z-]+(?: [a-z-]+)?) ", listed, re.M)
    assert len(names) == listed.count("\n") > 20
    return {name: run(FMCTL, *name.split(), "--help").stdout for name in names}


@pytest.fixture(scope="module")
def fm(tmp_path_factory):
    with Simulator("ft2:4", tmp_path_factory.mktemp("habits")) as fabric:
        fabric.ctl("describe", "node00001", "node$(>hit)")
        fabric.ctl("describe", "node00002", HOSTILE)
        daemon = Daemon(fabric).wait_until_master()
        yield daemon
        daemon.stop()


def test_each_command_has_examples_that_fmctl_understands(helps, fm):
    for name, text in helps.items():
        examples = re.findall(rf"^  fmctl ({name}\b.*?)(?: [|<>].*)?$", text, re.M)
        assert examples, f"commands.def has no example of {name}"
        for example in examples:
            # With no daemon, no files and no such port, each fails right after parsing.
            nowhere = ["--port", "absent", "--timeout", "0"] if "  --port " in text else []
            result = subprocess.run(
                [FMCTL, "--run-dir", "absent", *nowhere, *shlex.split(example)], cwd=fm.dir,
                stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
            assert result.returncode in (0, 1, 2), f"{example}: {result.stderr}"


@pytest.mark.parametrize("words, remedy", [
    (["exprot", "slurm"], '"export"'), (["export", "slrum"], "ibnetdiscover|graphviz|slurm"),
    (["help", "staus"], '"status"'), (["status", "--jsno"], "Did you mean --json?")])
def test_a_slip_gets_the_likely_remedy(words, remedy):
    result = run(FMCTL, *words)
    assert result.returncode == USAGE_ERROR and remedy in result.stderr


@pytest.mark.parametrize("words, cause", [
    (["events", "--since", "x"], "--since"), (["status", "--jsno"], "--jsno"), (["-x"], "-x"),
    (["events", "--follow=1"], "--follow"), (["status", "--port", "x"], "--port"),
    (["qos", "node1"], "FROM TO"), (["service", "delete", "db", "--sa"], "--sa")])
def test_a_mistake_is_json_too_wherever_that_is_asked_for(words, cause):
    for result in run(FMCTL, "--json", *words), run(FMCTL, *words, "--json"):
        assert result.returncode == USAGE_ERROR and cause in json.loads(result.stdout)["error"]


def man_page(name):
    """As text on long lines. mandoc must find no fault in it."""
    source = run(ROOT / "man/make-page", name, BUILD / "bin", "1").stdout
    result = subprocess.run(["mandoc", "-Tascii", "-Owidth=900", "-Wwarning"], input=source,
                            text=True, capture_output=True)
    assert (result.returncode, result.stderr) == (0, "")
    return re.sub(".\b", "", result.stdout)


def options_in(text):
    return set(re.findall(r"--[a-z][a-z-]+", text))


def test_the_man_pages_cover_every_command_option_and_setting(helps, tmp_path):
    page = man_page("fmctl.1")
    for text in helps.values():
        assert text.splitlines()[0].removeprefix("Usage: fmctl ") in page
        assert options_in(text) <= options_in(page)
    assert options_in(run(FM, "--help").stdout) <= options_in(man_page("fm.8"))

    page, text = man_page("fmsim.1"), run(FMSIM, "--help").stdout
    assert [word for word in re.findall(r"^  ([a-z][\w-]+)", text, re.M) if word not in page] == []

    (tmp_path / "fm.xml").write_text("<Config/>")
    checked = run(FMCTL, "--json", "check", tmp_path / "fm.xml").stdout
    settings, page = re.findall(r'"([A-Z][\w/]+)":', checked), man_page("fm.xml.5")
    assert len(settings) > 20 and [name for name in settings if name not in page] == []


def complete(line, directory):
    script = ('source "$1"; COMP_LINE=$2; COMP_POINT=${#2}; "_fm_complete_${2%% *}"; '
              'printf "%s\\n" "${COMPREPLY[@]}"')
    result = subprocess.run(["bash", "-c", script, "-", ROOT / "completion/fmctl.bash", line],
                            env=os.environ | {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"},
                            cwd=directory, capture_output=True, text=True)
    assert result.stderr == ""
    return set(result.stdout.split())


def test_completion_knows_commands_options_files_and_nodes(helps, fm):
    assert complete("fmctl ", fm.dir) == {name.split()[0] for name in helps}
    for line, expected in {
        "fmctl --json stat": {"status"},
        "fmctl export ": {"ibnetdiscover", "graphviz", "slurm"},
        "fmctl export gr": {"graphviz"},
        "fmctl port ": {"disable", "enable", "bounce"},
        "fmctl --run-dir . port bounce spine": {"spine000", "spine001"},
        "fmctl --run-dir . explain node00000 leaf003": {"leaf003"},
        "fmctl rebalance --d": {"--dry-run"},
        "fmctl status --d": set(),
        "fmctl check fm.x": {"fm.xml"},
        "fmctl export slurm --node-name-map fm.x": {"fm.xml"},
        "fmctl --run-dir=. lft spine": {"spine000", "spine001"},
        "fmctl --run-dir . path leaf000 node": {f"node0000{n}" for n in (0, 3, 4, 5, 6, 7)},
        "fm --ob": {"--observe"},
        "fmsim se": {"serve"},
        "fmsim ctl --dir . unl": {"unlink"},
    }.items():
        assert complete(line, fm.dir) == expected, line
    assert not (fm.dir / "hit").exists()


def start_on_terminal(*words, **environment):
    ours, theirs = pty.openpty()
    process = subprocess.Popen([FMCTL, *words], stdout=theirs, stderr=theirs,
                               env=os.environ | {"TERM": "xterm", "NO_COLOR": ""} | environment)
    os.close(theirs)
    return process, os.fdopen(ours, "rb", buffering=0)


def read_to_the_end(process, terminal):
    output = b""
    with terminal, suppress(OSError):
        while more := terminal.read(4096):
            output += more
    process.wait()
    return output.decode()


def test_colour_is_for_terminals_only(fm):
    def shown(command, **environment):
        return read_to_the_end(*start_on_terminal("--run-dir", fm.dir, command, **environment))
    assert "\x1b[32mhealthy\x1b[0m" in shown("status")
    assert set(re.findall("\x1b[^m]*m", shown("links"))) == {"\x1b[32m", "\x1b[0m"}
    for plain in (shown("links", NO_COLOR="1"), shown("links", TERM="dumb"),
                  fm.fmctl("links").stdout):
        assert "leaf000" in plain and "\x1b" not in plain


def test_long_work_shows_progress_and_wipes_it(tmp_path):
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.settimeout(60)
        daemon.bind(str(tmp_path / "fm.sock"))
        daemon.listen()
        process, terminal = start_on_terminal("--run-dir", tmp_path, "sweep")
        waiting = None
        seen = b""
        while b'at the stage "lft"' not in seen:
            client = daemon.accept()[0]
            if b"status" not in client.recv(100):
                waiting = client
                continue
            with client, suppress(BrokenPipeError):
                client.sendall(b'{"sweeping": "lft"}\n')
            seen += terminal.read(4096)
        with waiting:
            waiting.sendall(b'{"error": "enough"}\n')
    assert read_to_the_end(process, terminal).endswith("\r\x1b[Kfmctl: enough\r\n")
