"""Firefox, driven through its Marionette protocol: JSON over TCP, each message after its length."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

_TIMEOUT_S = 120
_PREFERENCES = {
    "marionette.port": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
    "dom.ipc.processPrelaunch.enabled": False,
}


def _wait_for(find, what):
    deadline = time.monotonic() + _TIMEOUT_S
    while not (found := find()):
        assert time.monotonic() < deadline, f"Firefox never showed {what}"
        time.sleep(0.1)
    return found


class Firefox:
    def __init__(self, connection):
        self._stream = connection.makefile("rwb")
        self._read()
        self._call("WebDriver:NewSession")
        self._call("WebDriver:SetWindowRect", width=1360, height=860)

    def open(self, address):
        self._call("WebDriver:Navigate", url=address)

    def evaluate(self, expression):
        return self._call("WebDriver:ExecuteScript", script=f"return {expression}")["value"]

    def wait_for_text(self, selector, text):
        shown = f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => e.innerText)"
        _wait_for(lambda: text in "\n".join(self.evaluate(shown)), f"{text!r} in {selector}")

    def click(self, selector):
        found = self._call("WebDriver:FindElement", using="css selector", value=selector)
        self._call("WebDriver:ElementClick", id=next(iter(found["value"].values())))

    def type(self, keys):
        presses = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        keyboard = {"type": "key", "id": "keyboard", "actions": presses}
        self._call("WebDriver:PerformActions", actions=[keyboard])

    def _call(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._read()
        assert error is None, error
        return result

    def _read(self):
        length = b""
        while (byte := self._stream.read(1)) not in (b":", b""):
            length += byte
        return json.loads(self._stream.read(int(length)))


@contextmanager
def firefox(profile):
    """Start Firefox with a new profile in this folder. Offline, it reaches only this machine."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("there is no Firefox on PATH")
    profile.mkdir()
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in _PREFERENCES.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--offline", "--no-remote", "--marionette"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--profile", profile], **quiet) as process:
        try:
            port_file = profile / "MarionetteActivePort"
            port = _wait_for(lambda: port_file.exists() and port_file.read_text(), "its port")
            with socket.create_connection(("127.0.0.1", int(port)), _TIMEOUT_S) as connection:
                yield Firefox(connection)
        finally:
            process.terminate()
