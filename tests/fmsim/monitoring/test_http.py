"""The HTTP listener: what it refuses, and its metrics as Debian's Prometheus sees them."""
import json
import re
import socket
import subprocess
import urllib.parse
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from harness.daemon import FM, Daemon, run
from harness.fmsim import Simulator
from harness.ibsim import sanitizer_runtime
from harness.processes import ROOT, stop, wait_until
from harness.web import HOSTILE, HOSTILE_SHOWN, LISTEN, fetch, fetch_json, port_of

PROMETHEUS = ROOT / "build/prometheus/usr/bin/prometheus"
PROMTOOL = PROMETHEUS.with_name("promtool")
MONITORING = ROOT / "monitoring"
ROUTES = ["/", "/main.js", "/metrics", "/metrics/ports", "/api/status", "/api/health",
          "/api/events", "/api/map", "/api/path"]
needs_prometheus = pytest.mark.skipif(not PROMETHEUS.exists(), reason="run `make prometheus`")


@pytest.fixture
def fabric(tmp_path):
    with Simulator("ft2:4", tmp_path) as simulator:
        yield simulator


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Simulator("ft2:4", tmp_path_factory.mktemp("http")) as simulator:
        simulator.ctl("describe", "node00001", HOSTILE)
        simulator.ctl("errors", "node00002:1", "PortRcvErrors", 30)
        fm = Daemon(simulator, settings="<Health><Interval>500ms</Interval></Health><Http>"
                    "<Listen>0</Listen><Names>sm.example.org</Names></Http>").wait_until_master()
        wait_until(lambda: fm.ask("health")["polling"]["rounds"], "the first readings")
        simulator.ctl("errors", "node00002:1", "SymbolErrorCounter", 7)
        wait_until(lambda: "symbol_errors" in fetch(port_of(fm), "/metrics")[1], "the errors")
        yield fm
        fm.stop()


@pytest.fixture
def port(shared):
    return port_of(shared)


def listening_addresses(fm):
    """As the kernel prints them: 0100007F:PORT for loopback."""
    process = Path(f"/proc/{fm.process.pid}")
    own = set()
    for descriptor in (process / "fd").iterdir():
        with suppress(FileNotFoundError):
            own.add(str(descriptor.readlink()))
    rows = [line.split() for table in (process / "net").glob("tcp*")
            for line in table.read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]


def test_it_is_off_until_a_reload_asks_and_then_on_loopback(fabric):
    fm = Daemon(fabric).wait_until_master()
    assert listening_addresses(fm) == []
    fm.config.write_text(f"<Config>{LISTEN}</Config>")
    assert fm.fmctl("reload").returncode == 0
    port = port_of(fm)
    assert listening_addresses(fm) == [f"0100007F:{port:04X}"]
    assert fetch_json(port, "/api/status")["hosts"] == 8
    with socket.create_connection(("127.0.0.1", port)):
        fm.config.write_text("<Config/>")
        assert fm.fmctl("reload").returncode == 0
        wait_until(lambda: not listening_addresses(fm), "the listener to close")
    fm.stop()


def test_a_port_in_use_stops_nothing_and_is_taken_once_free(fabric):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        fm = Daemon(fabric, settings=f"<Http><Listen>{port}</Listen></Http>").wait_until_master()
        assert f"cannot listen on 127.0.0.1:{port}: Address already" in fm.fmctl("status").stdout
    assert port_of(fm) == port
    assert fm.ask("status")["problems"] == []
    fm.stop()


def test_a_reload_to_an_address_that_cannot_be_had_changes_nothing(fabric):
    fm = Daemon(fabric, settings=LISTEN).wait_until_master()
    port, in_force = port_of(fm), fm.ask("status")["config_sha256"]
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        taken = f"127.0.0.1:{squatter.getsockname()[1]}"
        for address, cause in (taken, "already in use"), ("192.0.2.1:9420", "Cannot assign"):
            fm.config.write_text(f"<Config><Priority>7</Priority>"
                                 f"<Http><Listen>{address}</Listen></Http></Config>")
            assert any(cause in warning for warning in fm.ask("plan")["warnings"])
            refusal = fm.fmctl("reload")
            assert refusal.returncode == 1 and address in refusal.stdout + refusal.stderr
            assert fm.ask("status")["config_sha256"] == in_force
            assert fetch(port, "/metrics")[0] == 200
    fm.stop()


@pytest.mark.parametrize("host, status", [
    ("localhost:80", 200), ("[::1]:9420", 200), ("192.0.2.1", 200), ("SM.example.org:1", 200),
    (socket.gethostname(), 200), ("example.org", 421), ("localhost.example.org", 421),
    ("127.0.0.1.example.org:80", 421), (f"{socket.gethostname()}.example.org", 421),
    ("sm.example.org.example.org", 421), ("[", 421), ("", 421)])
def test_it_answers_only_to_its_own_names(port, host, status):
    assert [fetch(port, route, Host=host)[0] for route in ROUTES] == [status] * len(ROUTES)


def test_it_only_reads_and_refuses_what_is_too_large(port):
    for method in ("POST", "PUT", "DELETE", "PATCH", "OPTIONS", "TRACE"):
        assert fetch(port, "/api/status", method)[0] in (405, 501)
    for path in ("/api/sweep", "/api/reload", "/../fm.xml", "/%00", "/api/"):
        assert fetch(port, path)[0] == 404
    assert fetch(port, "/", body="x")[0] == 413
    assert fetch(port, "/", Cookie="x" * 20000)[0] in (400, 413)
    for query in ("", "?from=%ff%1b&to=", "?&&=", "?from=" + "x" * 5000):
        assert "error" in fetch_json(port, "/api/path" + query)
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"HEAD /metrics HTTP/1.0\r\n\r\n")
        with connection.makefile("rb") as reply:
            assert re.fullmatch(rb"HTTP/1.0 200 OK\r\n(.+\r\n)+\r\n", reply.read())


def test_clients_that_linger_lock_nobody_out_and_hold_little(shared, port):
    descriptors = Path(f"/proc/{shared.process.pid}/fd")
    before = len(list(descriptors.iterdir()))
    with ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(socket.create_connection(("127.0.0.1", port))).send(b"GET /")
        assert fetch(port, "/metrics")[0] == 200
        assert len(list(descriptors.iterdir())) <= before + 64
    wait_until(lambda: len(list(descriptors.iterdir())) <= before, "their sockets to close")


@pytest.mark.allocator
@pytest.mark.skipif(bool(sanitizer_runtime(FM)), reason="ASan keeps freed memory")
def test_readers_that_stall_share_a_reply_and_leave_no_memory_behind(tmp_path):
    def resident_mib():
        status = Path(f"/proc/{fm.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) >> 10

    def stall_one_more():
        reader = stack.enter_context(socket.create_connection(("127.0.0.1", port_of(fm))))
        reader.sendall(b"GET /metrics/ports HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert reader.recv(1)

    with Simulator("ft3:24", tmp_path) as simulator:
        fm = Daemon(simulator, settings=f"<Health><Interval>2s</Interval></Health>{LISTEN}")
        wait_until(lambda: fm.wait_until_master().ask("health")["polling"]["rounds"], "readings")
        before = resident_mib()
        with ExitStack() as stack:
            for _ in range(40):
                stall_one_more()
            assert before + 5 < resident_mib() < before + 150  # a reply has about 12 MB
        wait_until(lambda: resident_mib() < before + 5, "the memory to be given back")
        fm.stop()


def test_clients_and_the_listener_may_go_while_a_listing_is_made(tmp_path):
    def ask(path):
        reader = socket.create_connection(("127.0.0.1", port))
        reader.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        return reader

    def ask_for_links():
        caller = socket.socket(socket.AF_UNIX)
        caller.connect(str(next(path for path in fm.dir.iterdir() if path.is_socket())))
        caller.sendall(b'["links"]\n')
        return caller

    with Simulator("ft3:12", tmp_path) as simulator, ExitStack() as stack:
        fm = Daemon(simulator, settings=LISTEN).wait_until_master()
        port = port_of(fm)
        for _ in range(100):
            ask("/api/map").close()
        ask_for_links().close()
        callers = [stack.enter_context(ask_for_links()) for _ in range(3)]
        links = fm.ask("status")["links"]
        assert len(fetch_json(port, "/api/map")["links"]) == links
        assert [len(json.load(caller.makefile())["links"]) for caller in callers] == [links] * 3

        fm.config.write_text("<Config/>")
        stack.enter_context(ask("/metrics/ports"))
        assert fm.fmctl("reload").returncode == 0
        wait_until(lambda: not listening_addresses(fm), "the listener to close")
        stack.enter_context(ask_for_links())
        fm.stop()


def test_a_client_that_asks_on_and_never_reads_is_held_back(port):
    with socket.create_connection(("127.0.0.1", port), timeout=1) as greedy:
        with pytest.raises(TimeoutError):
            for _ in range(2000):
                greedy.sendall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1000)
        assert fetch(port, "/metrics")[0] == 200


def test_no_route_tells_a_key(fabric):
    key = "5ec2e75ec2e70001"
    key_file = fabric.scratch / "keys"
    key_file.write_text(f"sm_key 0x{key}\n")
    key_file.chmod(0o600)
    fm = Daemon(fabric, settings=f"{LISTEN}<Security><KeyFile>{key_file}</KeyFile></Security>")
    secrets = [key, str(int(key, 16)), fm.wait_until_master().ask("status")["config_sha256"]]
    for route in ROUTES:
        status, body = fetch(port_of(fm), route)
        assert status == 200 and not any(secret in body for secret in secrets)
    fm.stop()


def test_no_error_counter_begins_with_a_port_s_first_errors(port):
    """rate() would miss those."""
    def totals():
        return re.findall(r"^fm_port_link_errors_total{.*} (\d+)$",
                          fetch(port, "/metrics/ports")[1], re.M)
    wait_until(lambda: sorted(totals()) == ["0"] * 31 + ["37"], "a series for every port")
    recent, = re.findall(r"^fm_port_.*", fetch(port, "/metrics")[1], re.M)
    assert re.fullmatch(r'fm_port_recent_errors{.*"node00002.*kind="symbol_errors"} 7', recent)


@needs_prometheus
def test_promtool_accepts_the_metrics_and_the_rules(port):
    for route in ("/metrics", "/metrics/ports"):
        result = subprocess.run([PROMTOOL, "check", "metrics"], input=fetch(port, route)[1],
                                text=True, capture_output=True)
        assert result.returncode == 0, result.stderr
    for words in (("check", "rules", MONITORING / "alerts.yml"),
                  ("test", "rules", MONITORING / "alerts_test.yml")):
        result = run(PROMTOOL, *words)
        assert result.returncode == 0, result.stdout + result.stderr


def test_omni_path_has_metrics_and_a_map_that_shows_loads_and_holds(tmp_path):
    with Simulator("ft2:4", tmp_path, "--omni-path") as fabric:
        fabric.ctl("load", "node00003:1", 100)
        fm = Daemon(fabric, settings=LISTEN + "<Health><Interval>1s</Interval></Health>")
        port = port_of(fm.wait_until_master())
        assert fm.fmctl("drain", "leaf001:3").returncode == 0

        def links():
            return [(condition, load or 0) for *_, condition, _, load
                    in fetch_json(port, "/api/map")["links"]]
        wait_until(lambda: [condition for condition, _ in links()].count("drained") == 1, "a hold")
        wait_until(lambda: sum(load > 80 for _, load in links()) == 1, "one busy link")
        assert re.search(r'^fm_port_sent_bytes_total{.*"node00003.*} [1-9]',
                         fetch(port, "/metrics/ports")[1], re.M)
        fm.stop()


def test_rules_dashboard_and_manual_name_the_metrics_that_exist(port):
    text = fetch(port, "/metrics")[1] + fetch(port, "/metrics/ports")[1]
    served = set(re.findall(r"# TYPE (\w+)", text))

    def named_in(path):
        return set(re.findall(r"\bfm_[a-z_]+", path.read_text()))
    assert named_in(MONITORING / "alerts.yml") | named_in(MONITORING / "dashboard.json") <= served
    assert named_in(ROOT / "docs/operate/monitoring.md") == served


@pytest.fixture
def prometheus(port, tmp_path):
    """Gives a function that answers a query."""
    config, log = tmp_path / "prometheus.yml", tmp_path / "prometheus.log"
    targets = [{"targets": [f"127.0.0.1:{port}"]}]
    config.write_text(json.dumps({
        "global": {"scrape_interval": "1s"},
        "rule_files": [str(MONITORING / "alerts.yml")],
        "scrape_configs": [
            {"job_name": "fm", "static_configs": targets},
            {"job_name": "ports-of-fm", "metrics_path": "/metrics/ports",
             "static_configs": targets}]}))
    with log.open("w") as output:
        server = subprocess.Popen([PROMETHEUS, f"--config.file={config}",
                                   f"--storage.tsdb.path={tmp_path / 'data'}",
                                   "--web.listen-address=127.0.0.1:0"], stderr=output)

    def query(expression):
        answer = fetch_json(own_port, "/api/v1/query?query=" + urllib.parse.quote(expression))
        assert answer["status"] == "success", answer
        return answer["data"]["result"]
    try:
        own_port = int(wait_until(lambda: re.search(
            r"127\.0\.0\.1:([1-9]\d+)", log.read_text()), "Prometheus to listen")[1])
        wait_until(lambda: fetch(own_port, "/-/ready")[0] == 200, "Prometheus to be ready")
        yield query
    finally:
        stop(server)


@needs_prometheus
def test_prometheus_scrapes_it_and_runs_the_dashboards_queries(prometheus):
    assert wait_until(lambda: prometheus("fm_hosts"), "a scrape")[0]["value"][1] == "8"
    assert [row["metric"]["state"] for row in prometheus("fm_state == 1")] == ["master"]
    ports = wait_until(lambda: prometheus("count(fm_port_sent_bytes_total) == 32")
                       and prometheus("fm_port_sent_bytes_total"), "every port")
    assert HOSTILE_SHOWN in [row["metric"]["node"] for row in ports]
    for panel in json.loads((MONITORING / "dashboard.json").read_text())["panels"]:
        for target in panel["targets"]:
            rows = prometheus(target["expr"].replace("$job", "fm"))
            assert panel["type"] != "stat" or len(rows) == 1, panel["title"]


def test_listings_and_the_map_leave_out_nodes_that_have_gone(tmp_path):
    with Simulator("ft2:4", tmp_path) as fabric:
        fm = Daemon(fabric, settings=LISTEN)
        port = port_of(fm.wait_until_master())
        fabric.ctl("unlink", "node00001:1")
        fm.wait_for(hosts=7)

        rows = fetch_json(port, "/api/map")
        names = [name.split()[0] for name, *_ in rows["nodes"]]
        cables = {frozenset((names[a], names[b])) for a, _, b, *_ in rows["links"]}
        assert len(names) == 13 and "node00001" not in names
        assert frozenset(("node00007", "leaf003")) in cables
        listed = fm.fmctl("nodes").stdout
        assert all(name in listed for name in names) and "node00001" not in listed
        fm.stop()
