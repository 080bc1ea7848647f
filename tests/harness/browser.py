"""Headless Chromium, driven through its debugging pipe, so that it listens on no port."""
import base64
import fcntl
import json
import os
import select
import shutil
import subprocess
from pathlib import Path
from typing import Any

from harness.processes import PATIENCE, stop, wait_until

CHROMIUM = shutil.which("chromium-headless-shell")
FLAGS = [
    "--remote-debugging-pipe", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars",
    "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    # The sandbox cannot start as root or in most containers, and only fm's own page is loaded.
    "--no-sandbox",
]
FIRST_FREE_DESCRIPTOR = 10
SHIFT = 8


class Browser:
    """One tab. 'complaints' gathers its uncaught errors and blocked loads."""

    def __init__(self, scratch: Path, width: int = 1440, height: int = 860) -> None:
        assert CHROMIUM, "install Debian's chromium-headless-shell"
        commands, self.commands = os.pipe()
        self.replies, replies = os.pipe()
        theirs = [fcntl.fcntl(end, fcntl.F_DUPFD, FIRST_FREE_DESCRIPTOR)
                  for end in (commands, replies)]
        with (scratch / "chromium.log").open("wb") as log:
            self.process = subprocess.Popen(
                ["bash", "-c", f'exec "$@" 3<&{theirs[0]} 4>&{theirs[1]}', "-", CHROMIUM, *FLAGS,
                 f"--user-data-dir={scratch / 'chromium'}"],
                pass_fds=theirs, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                env=os.environ | {"HOME": str(scratch)})
        for end in (commands, replies, *theirs):
            os.close(end)
        self.unread = b""
        self.calls = 0
        self.session: dict[str, str] = {}
        self.complaints: list[str] = []
        self.requests: list[str] = []

        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self.commands)  # It quits at the end of its input.
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            stop(self.process)
        os.close(self.replies)

    def _receive(self) -> Any:
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], PATIENCE)[0], "Chromium hangs"
            more = os.read(self.replies, 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def _note(self, event: str, details: Any) -> None:
        if event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.complaints.append(json.dumps(details))

    def call(self, method: str, **parameters: object) -> Any:
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": parameters, **self.session}
        os.write(self.commands, json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != self.calls:
            self._note(message.get("method"), message.get("params"))
        assert "error" not in message, message
        return message["result"]

    def open(self, url: str) -> None:
        self.call("Page.navigate", url=url)
        is_loaded = "location.protocol === 'http:' && document.readyState === 'complete'"
        wait_until(lambda: bool(self.run(is_loaded)), url)

    def run(self, expression: str) -> Any:
        outcome = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                            awaitPromise=True)
        assert "exceptionDetails" not in outcome, outcome
        return outcome["result"].get("value")

    def text(self, selector: str) -> str:
        return str(self.run(f"document.querySelector({json.dumps(selector)}).textContent"))

    def wait_for_text(self, selector: str, text: str) -> None:
        try:
            wait_until(lambda: text in self.text(selector), f"{text!r} in {selector}")
        except TimeoutError as error:
            raise TimeoutError(f"{error}: {self.text(selector)} {self.complaints}") from None

    def type(self, selector: str, text: str) -> None:
        """Replace what a field holds."""
        field = f"document.querySelector({json.dumps(selector)})"
        self.run(f"{field}.focus(); {field}.select()")
        self.call("Input.insertText", text=text)

    def mouse(self, kind: str, x: float, y: float, **more: object) -> None:
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **more)

    def click(self, x: float, y: float, shift: bool = False) -> None:
        for kind in ("mousePressed", "mouseReleased"):
            self.mouse(kind, x, y, button="left", clickCount=1, modifiers=SHIFT if shift else 0)

    def await_paint(self) -> None:
        self.run("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def save_screenshot(self, path: Path) -> None:
        self.await_paint()
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
