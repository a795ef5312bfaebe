"""Debian's Firefox, driven over WebDriver BiDi. Playwright needs commands that it lacks."""

import base64
import itertools
import json
import subprocess
from pathlib import Path

import websocket


class Firefox:
    def __init__(self, program, profile):
        command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
        self._process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        address = next(line.split()[-1] for line in self._process.stderr if "BiDi listening on" in line)
        self._socket = websocket.create_connection(f"{address}/session", timeout=120, suppress_origin=True)
        self._numbers = itertools.count()
        self.errors = []
        self.send("session.new", capabilities={"alwaysMatch": {"acceptInsecureCerts": True}})
        self.send("session.subscribe", events=["log.entryAdded"])

    def send(self, method, **params):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv())).get("id") != number:
            if message.get("params", {}).get("type") == "javascript":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def close(self):
        self.send("browser.close")
        self._process.communicate(timeout=60)


class Tab:
    """A few methods of Playwright's page, with cookies and storage of its own. Selectors are CSS."""

    def __init__(self, firefox):
        self._send = firefox.send
        self._user = self._send("browser.createUserContext")["userContext"]
        self._context = self._send("browsingContext.create", type="tab", userContext=self._user)["context"]

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def set_viewport_size(self, size):
        self._send("browsingContext.setViewport", context=self._context, viewport=size)

    def evaluate(self, function, argument=None):
        expression = f"(async () => JSON.stringify(await ({function})({json.dumps(argument)}) ?? null))()"
        target = {"context": self._context}
        answer = self._send("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return json.loads(answer["result"]["value"])

    def wait_for_selector(self, selector):
        self._on(selector, "null")

    def inner_text(self, selector):
        return self._on(selector, "found.innerText")

    def click(self, selector):
        self._on(selector, "found.click()")

    def fill(self, selector, text):
        typed = 'found.dispatchEvent(new Event("input", { bubbles: true }))'
        self._on(selector, f"(found.value = {json.dumps(text)}, {typed})")

    def screenshot(self, path, full_page=False):
        origin = "document" if full_page else "viewport"
        shot = self._send("browsingContext.captureScreenshot", context=self._context, origin=origin)
        Path(path).write_bytes(base64.b64decode(shot["data"]))

    def close(self):
        self._send("browser.removeUserContext", userContext=self._user)

    def _on(self, selector, expression):
        """Wait until the selector's element is visible, as `found`."""
        return self.evaluate(
            f"""async (selector) => {{
                for (let tries = 0; tries < 600; tries++) {{
                    const found = document.querySelector(selector);
                    if (found?.checkVisibility()) return {expression};
                    await new Promise((done) => setTimeout(done, 50));
                }}
                throw new Error(`Nothing visible matches ${{selector}}`);
            }}""",
            selector,
        )
