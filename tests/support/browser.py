"""Drives the system's Chromium and Firefox with Selenium. A test of a browser that is not installed is skipped."""

import os
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

DESKTOP = (1280, 900)
CONTROL = Keys.COMMAND if sys.platform == "darwin" else Keys.CONTROL
PATIENCE_SECONDS = 60

# Runs before each page's own scripts. It notes faults and calls, and keeps back the replies that a test holds.
_WATCH = """() => {
  const watch = (window.watch = { faults: [], calls: [], held: [], holding: null });
  addEventListener("error", (event) => watch.faults.push(event.message));
  addEventListener("unhandledrejection", (event) => watch.faults.push(String(event.reason)));
  addEventListener("securitypolicyviolation", (event) => watch.faults.push(`the policy refused ${event.blockedURI}`));
  // A button says this only for a moment, which a busy machine could miss.
  const noteCopy = (changes) => (watch.copied ||= changes.some(({ target }) => target.textContent === "Copied"));
  new MutationObserver(noteCopy).observe(document, { childList: true, subtree: true });
  const send = fetch;
  window.fetch = async (url, options) => {
    watch.calls.push(String(url));
    if (!watch.holding || !String(url).includes(watch.holding)) return send(url, options);
    const answer = await new Promise((release) => watch.held.push(release));
    if (answer === "cut") throw new TypeError("no connection");
    return answer ? Response.json(answer) : send(url, { ...options, signal: null });
  };
}"""


# The browsers' own calls home are switched off, and any that remains finds no host and no proxy.
_CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-features=AutofillServerCommunication,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]
_FIREFOX_PREFERENCES = {
    "browser.download.alwaysOpenPanel": False,
    "browser.download.folderList": 2,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    # Dark, and Chromium is light, so the tests see both schemes.
    "layout.css.prefers-color-scheme.content-override": 0,
}


def _which(*names):
    return next(filter(None, map(shutil.which, names)), None)


def _chromium(downloads):
    options = webdriver.ChromeOptions()
    options.add_experimental_option("prefs", {"download.default_directory": downloads})
    for flag in _CHROMIUM_FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome, webdriver.ChromeService, options


def _firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    for name, value in (_FIREFOX_PREFERENCES | {"browser.download.dir": downloads}).items():
        options.set_preference(name, value)
    return webdriver.Firefox, webdriver.FirefoxService, options


_PROGRAMS = {
    "chromium": (_chromium, _which("chromium", "chromium-browser", "google-chrome"), _which("chromedriver")),
    "firefox": (_firefox, _which("firefox-esr", "firefox"), _which("geckodriver")),
}
BROWSERS = [
    pytest.param(name, marks=pytest.mark.skipif(None in programs, reason=f"{name} or its driver is not on PATH"))
    for name, programs in _PROGRAMS.items()
]


@contextmanager
def launch(name):
    """A headless browser that looks up no host. Starting one takes seconds, so share it, and `visit` in each test."""
    configure, browser, driver_path = _PROGRAMS[name]
    with tempfile.TemporaryDirectory() as downloads:
        start, service, options = configure(downloads)
        options.binary_location, options.enable_bidi = browser, True
        with start(options=options, service=service(driver_path)) as driver:
            driver.script.pin(_WATCH)
            tab = Tab(driver, name, Path(downloads))
            tab.resize(*DESKTOP)
            yield tab


@contextmanager
def visit(tab):
    """Fails on a script error or a breach of the page's policy, and leaves the tab as new."""
    try:
        yield tab
        assert tab.run("return window.watch?.faults ?? []") == []
    finally:
        tab.run("try { sessionStorage.clear() } catch {}")
        tab.driver.get("about:blank")
        if tab.size != DESKTOP:
            tab.resize(*DESKTOP)


def eventually(read, expected=True):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (found := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.02)
    assert found == expected, f"{str(found)[:500]!r} is not {str(expected)[:500]!r}"


class Tab:
    """Elements are named by CSS selectors. Keys and clicks are real ones."""

    def __init__(self, driver, name, downloads):
        self.driver, self.name, self.downloads, self.run = driver, name, downloads, driver.execute_script

    def resize(self, width, height):
        self.size = width, height
        viewport = {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(self.driver.current_window_handle, viewport)

    def each(self, selector, expression):
        """The value of a JavaScript expression for each matching `node`."""
        return self.run(f"return [...document.querySelectorAll(arguments[0])].map((node) => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "node.textContent")

    def text(self, selector):
        return "".join(self.texts(selector))

    def value(self, selector):
        return self.each(selector, "node.value")[0]

    def shows(self, selector):
        return any(self.each(selector, "node.checkVisibility({ visibilityProperty: true })"))

    def seen(self, selector):
        """Its text as a reader has it, on one line."""
        visible = "node.checkVisibility({ visibilityProperty: true }) ? node.innerText : ''"
        return " ".join(" ".join(self.each(selector, visible)).split())

    def focused(self):
        return self.run("return document.activeElement.id")

    def expect(self, selector, words=""):
        """Waits until it is on show, with these words in it."""
        eventually(lambda: self.shows(selector))
        eventually(lambda: words if words in (seen := self.seen(selector)) else seen, words)

    def expect_gone(self, selector):
        eventually(lambda: self.shows(selector), False)

    def find(self, selector):
        self.expect(selector)
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector):
        self.find(selector).click()

    def choose(self, selector, value):
        Select(self.find(selector)).select_by_value(value)

    def type(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def chord(self, *keys):
        """Holds all but the last key down."""
        actions = ActionChains(self.driver, duration=0)
        for key in keys:
            actions.key_down(key)
        for key in reversed(keys):
            actions.key_up(key)
        actions.perform()

    def tab_to(self, selector, *modifiers):
        for _ in range(30):
            self.chord(*modifiers, Keys.TAB)
            if self.shows(f"{selector}:focus-visible"):
                return
        pytest.fail(f"{selector} cannot be reached by keyboard")

    def paste(self, text):
        supply = "event.clipboardData.setData('text/plain', text)"
        self._intercept("copy", "c", supply, text)
        self.chord(CONTROL, "v")

    def copied(self):
        """Waits for a button to say that it has copied, and gives the text."""
        eventually(lambda: self.run("return watch.copied && delete watch.copied"))
        return self.clipboard()

    def clipboard(self):
        self._intercept("paste", "v", "watch.clipboard = event.clipboardData.getData('text/plain')")
        return self.run("return watch.clipboard")

    def _intercept(self, event, key, action, text=None):
        """WebDriver has no clipboard, so the keys are pressed and the page is kept from hearing them."""
        self.run(
            f"""const [text] = arguments;
            const handle = (event) => {{ {action}; event.preventDefault(); event.stopPropagation(); }};
            addEventListener("{event}", handle, {{ once: true, capture: true }})""",
            text,
        )
        self.chord(CONTROL, key)

    def hold(self, path):
        """Keeps calls to `path` waiting from now on. None lets new ones through again."""
        self.run("watch.holding = arguments[0]", path)

    def wait_until_held(self, count):
        eventually(lambda: self.run("return watch.held.length") >= count)

    def release(self, index, answer=None):
        """Sends a held call on, even one that the page has given up. Or answers it with JSON, or fails it: "cut"."""
        self.wait_until_held(index + 1)
        self.run("watch.held[arguments[0]](arguments[1])", index, answer)

    def addresses(self):
        """Of all that the page has loaded or called."""
        return self.run("return [...watch.calls, ...performance.getEntriesByType('resource').map(({ name }) => name)]")
