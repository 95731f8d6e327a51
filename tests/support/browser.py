"""Drives the system's Chromium with Playwright. Tests that use it are skipped where there is none."""

import shutil
from contextlib import contextmanager

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)

needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed: no chromium on PATH")


@contextmanager
def chromium():
    """A headless browser. Starting one takes a second, so share it in a module's fixture."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def new_page(browser, **options):
    """A page with storage of its own. An uncaught script error or a breach of the page's own policy fails the test.

    `options` are those of Playwright's `new_context`, such as `viewport` and `color_scheme`.
    """
    faults = []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults
