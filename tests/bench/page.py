"""What the metrics and the page cost, on a small and a large fabric. It has no peer to race.

Exits 1 if a target is missed.
"""
import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness.browser import Browser
from harness.daemon import Daemon
from harness.fmsim import Simulator
from harness.processes import wait_until
from harness.web import fetch, port_of

SETTINGS = "<Http><Listen>0</Listen></Http><Health><Rate>20000</Rate></Health>"
REPAINTS = 9
MOST_SECONDS_TO_PATH = 3.0
MOST_SECONDS_TO_REPAINT = 0.1


def measure_routes(port: int) -> None:
    for route in ("/metrics", "/metrics/ports", "/api/map"):
        began = time.monotonic()
        size = len(fetch(port, route)[1])
        print(f"  {route:15} {1000 * (time.monotonic() - began):6.0f} ms  {size / 1e6:6.2f} MB")


def time_repaint(browser: Browser) -> float:
    """Includes the wait for one or two frames."""
    began = time.monotonic()
    browser.run("document.getElementById('zoom-fit').click()")
    browser.await_paint()
    return time.monotonic() - began


def measure_page(port: int, scratch: Path) -> bool:
    with Browser(scratch) as browser:
        began = time.monotonic()
        browser.open(f"http://127.0.0.1:{port}/#from=node00000&to=node00100")
        browser.wait_for_text("#focus", "MTU")
        browser.await_paint()
        to_path = time.monotonic() - began
        repaint = statistics.median(time_repaint(browser) for _ in range(REPAINTS))
    print(f"  the page shows the map and a path in {to_path:.2f} s (target: under "
          f"{MOST_SECONDS_TO_PATH}), and repaints in {repaint:.3f} s with no GPU (target: under "
          f"{MOST_SECONDS_TO_REPAINT})", flush=True)
    return to_path < MOST_SECONDS_TO_PATH and repaint < MOST_SECONDS_TO_REPAINT


def measure(shape: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch, Simulator(shape, Path(scratch)) as sim:
        fm = Daemon(sim, settings=SETTINGS)
        wait_until(lambda: "links Active" in fm.log, "fm's first sweep", timeout=600)
        wait_until(lambda: int(fm.ask("health")["polling"]["rounds"]), "counters", timeout=600)
        print(f"{shape}  {fm.ask('status')['hosts']:,} hosts")
        measure_routes(port_of(fm))
        return measure_page(port_of(fm), Path(scratch))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=["ft2:36", "ft3:36"], metavar="SHAPE")
    return 0 if all([measure(shape) for shape in parser.parse_args().shapes]) else 1


if __name__ == "__main__":
    sys.exit(main())
