"""Uses the page as a person would."""

import json

from playwright.sync_api import expect

from support.server import KEY

expect.set_options(timeout=20_000)


def visit(page, server, model="bytes"):
    page.goto(f"{server.url}/#key={KEY}")
    page.get_by_label("Model", exact=True).select_option(model)
    return page


def enter(page, subject):
    page.fill("#input", subject if isinstance(subject, str) else json.dumps(subject, ensure_ascii=False))


def paste(page, text):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.focus("#input")
    page.keyboard.press("ControlOrMeta+V")


def clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


def copied(page, button):
    page.click(button)
    expect(page.locator(button)).to_have_text("Copied")
    return clipboard(page)


def expect_count(page, tokens):
    expect(page.locator("#count")).to_have_text(f"{tokens:,}")


def settled(page):
    page.wait_for_selector("main[data-state=counted]")


def hold(page, path):
    """Keeps requests to `path` from the server. Gives the list that they gather in."""
    held = []
    page.route(f"**{path}", lambda route: held.append(route))
    return held


def wait_until_held(page, held, count):
    for _ in range(1000):
        if len(held) >= count:
            return
        page.wait_for_timeout(20)
    raise TimeoutError(f"{len(held)} requests, not {count}")
