"""A client for fm's HTTP listener."""
import http.client
import json
import re
from typing import Any

from harness.daemon import Daemon
from harness.processes import wait_until

LISTEN = "<Http><Listen>0</Listen></Http>"
# Markup, a terminal's title and colour, and what ends a label in metrics and in Graphviz.
HOSTILE = '<img src=x onerror=window.hit=1>\x1b]0;t\x07\x1b[31m"\\&amp;$(>hit)'
HOSTILE_SHOWN = re.sub("[\x1b\x07]", "?", HOSTILE)


def port_of(fm: Daemon) -> int:
    """Where it listens, or last did."""
    return int(wait_until(lambda: re.findall(r"http://127\.0\.0\.1:(\d+)/", fm.log), "a port")[-1])


def fetch(port: int, path: str, method: str = "GET", body: str | None = None,
          **headers: str) -> tuple[int, str]:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def fetch_json(port: int, path: str) -> Any:
    return json.loads(fetch(port, path)[1])
