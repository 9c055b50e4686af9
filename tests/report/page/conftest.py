"""One Chromium for all the page's tests, driven over its debugging pipe."""

import json
import os
import shutil
import subprocess
from itertools import count
from urllib.parse import urlsplit

import pytest

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-extensions --remote-debugging-pipe"
)
# Chromium reads commands from descriptor 3, and answers on 4.
ON_PIPES = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'


class Browser:
    def __init__(self, program, profile):
        flags = [*FLAGS.split(), *["--no-sandbox"] * (os.geteuid() == 0)]
        command = ["sh", "-c", ON_PIPES, "sh", program, *flags, f"--user-data-dir={profile}"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.ids, self.unread, self.events, self.session = count(1), b"", [], {}
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **tab, flatten=True)
        self.call("Page.enable")
        self.call("Runtime.enable")

    def call(self, method, **params):
        request = {"id": next(self.ids), "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (answer := self._read()).get("id") != request["id"]:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def _read(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1()
            assert more, "Chromium has ended"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        assert message.get("method") != "Runtime.exceptionThrown", message
        self.events.append(message.get("method"))
        return message

    def visit(self, address, width=1300):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=800,
            deviceScaleFactor=1,
            mobile=width < 600,
        )
        # With a new query, since a new fragment alone would not load the page again.
        parts = urlsplit(address)._replace(query=str(next(self.ids)))
        self.loading("Page.navigate", url=parts.geturl())

    def loading(self, method, **params):
        self.events.clear()
        self.call(method, **params)
        while "Page.frameStoppedLoading" not in self.events:
            self._read()

    def __call__(self, script):
        answer = self.call(
            "Runtime.evaluate",
            expression=script,
            returnByValue=True,
            awaitPromise=True,
            userGesture=True,
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def visible(self, selector):
        """A script for the list of the elements that a reader can see."""
        return f"all({json.dumps(selector)}).filter(node => node.checkVisibility())"

    def texts(self, selector):
        return self(f"{self.visible(selector)}.map(node => node.textContent.trim())")

    def click(self, selector, text=""):
        """With the mouse, so that an element that is covered cannot be clicked."""
        wanted = f"node => node.textContent.trim().startsWith({json.dumps(text)})"
        x, y = self(f"""{{
            const node = {self.visible(selector)}.find({wanted});
            node.scrollIntoView({{ block: "center" }});
            const box = node.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2];
        }}""")
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def choose(self, selector, value):
        self(f"""{{
            const [select] = {self.visible(selector)};
            select.value = {json.dumps(value)};
            select.dispatchEvent(new Event("change"));
        }}""")

    def back(self):
        self("new Promise(done => { addEventListener('popstate', () => done()); history.back(); })")

    def close(self):
        self.process.stdin.close()  # which ends Chromium
        self.process.wait()
        self.process.stdout.close()


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium")
    started = Browser(program, tmp_path_factory.mktemp("profile"))
    yield started
    started.close()
