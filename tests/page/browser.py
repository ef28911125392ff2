"""Drives headless Chromium over a pipe, with the DevTools protocol. It can reach only files and 127.0.0.1."""

import base64
import fcntl
import json
import os
import select
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 90  # only keeps a failing test from hanging


class Browser:
    def __init__(self, program: str, profile: Path) -> None:
        their_input, self._commands = os.pipe()
        self._replies, their_output = os.pipe()

        def attach_pipes() -> None:
            ends = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 5) for end in (their_input, their_output)]
            for number, end in enumerate(ends, start=3):
                os.dup2(end, number)

        flags = [
            "--headless",
            "--remote-debugging-pipe",
            f"--user-data-dir={profile}",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--no-proxy-server",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-dev-shm-usage",
            "--disable-extensions",
            "--disable-gpu",
            "--no-sandbox",  # it cannot start in most containers, and only our own page is opened
        ]
        self._log = profile.with_suffix(".log")
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [program, *flags, "about:blank"], preexec_fn=attach_pipes, close_fds=False, stdout=log, stderr=log
            )
        os.close(their_input)
        os.close(their_output)
        self._unread = b""
        self._calls = 0
        self._tab: dict[str, str] = {}
        self._target = ""
        self.complaints: list[str] = []  # uncaught exceptions and breaches of the security policy
        self.requests: list[str] = []

    def close(self) -> None:
        os.close(self._commands)  # Chromium ends when its pipe does
        self._process.wait(PATIENCE_SECONDS)
        os.close(self._replies)

    def call(self, method: str, **parameters: Any) -> Any:
        self._calls += 1
        tab = {} if method.startswith("Target.") else self._tab
        command = {"id": self._calls, "method": method, "params": parameters, **tab}
        os.write(self._commands, json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != self._calls:
            self._note(message.get("method"), message.get("params"))
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            ready, _, _ = select.select([self._replies], [], [], PATIENCE_SECONDS)
            if not (more := os.read(self._replies, 1 << 20) if ready else b""):
                raise RuntimeError(f"Chromium does not answer: {self._log.read_text()}")
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def _note(self, event: str | None, details: Any) -> None:
        if event == "Runtime.exceptionThrown":
            self.complaints.append(json.dumps(details["exceptionDetails"]))
        elif event == "Log.entryAdded" and details["entry"]["source"] in ("security", "rendering"):
            if details["entry"]["level"] == "error":
                self.complaints.append(details["entry"]["text"])
        elif event == "Network.requestWillBeSent" and not details["request"]["url"].startswith("data:"):
            self.requests.append(details["request"]["url"])

    def open(self, address: str, width: int = 1440, height: int = 900, dark: bool = False) -> None:
        """Opens the address in a new tab, and closes the last one."""
        previous, self._target = self._target, self.call("Target.createTarget", url="about:blank")["targetId"]
        self._tab = self.call("Target.attachToTarget", targetId=self._target, flatten=True)
        if previous:
            self.call("Target.closeTarget", targetId=previous)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])
        self.requests.clear()
        self.call("Page.navigate", url=address)

    def evaluate(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{expression}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        """The text of each visible element that matches."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return list(self.evaluate(f"{found}.filter(each => each.checkVisibility()).map(each => each.textContent)"))

    def _wait(self, holds: Callable[[], object], wanted: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            if self.complaints or time.monotonic() > deadline:
                raise AssertionError(
                    f"{wanted} never came: {self.complaints} {self.evaluate('document.body.innerText')}"
                )
            time.sleep(0.05)

    def wait_for(self, selector: str, text: str = "") -> None:
        self._wait(lambda: any(text in each for each in self.texts(selector)), f"{text!r} in {selector}")

    def wait_until(self, expression: str) -> None:
        self._wait(lambda: self.evaluate(expression), expression)

    def wait_for_complaint(self, text: str) -> None:
        while not any(text in each for each in self.complaints):
            message = self._receive()
            self._note(message.get("method"), message.get("params"))
        self.complaints = [each for each in self.complaints if text not in each]

    def _mouse(self, action: str, selector: str, across: float, down: float) -> None:
        box = self.evaluate(
            f"{{ const found = document.querySelector({json.dumps(selector)});"
            "found.scrollIntoView({block: 'nearest'}); found.getBoundingClientRect().toJSON() }"
        )
        x, y = box["x"] + across * box["width"], box["y"] + down * box["height"]
        button = "none" if action == "mouseMoved" else "left"
        self.call("Input.dispatchMouseEvent", type=action, x=x, y=y, button=button, clickCount=1)

    def hover(self, selector: str, across: float = 0.5, down: float = 0.5) -> None:
        self._mouse("mouseMoved", selector, across, down)

    def click(self, selector: str, across: float = 0.5, down: float = 0.5) -> None:
        for action in ("mousePressed", "mouseReleased"):
            self._mouse(action, selector, across, down)

    def drag(self, selector: str, start: float, end: float) -> None:
        for action, across in (("mousePressed", start), ("mouseReleased", end)):
            self._mouse(action, selector, across, 0.5)

    def type(self, selector: str, text: str) -> None:
        self.click(selector)
        self.call("Input.insertText", text=text)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
