"""Uses the page as a person would."""

import json

from support.browser import CONTROL, eventually
from support.server import KEY


def open_page(tab, server, model="bytes"):
    tab.driver.get(f"{server.url}/#key={KEY}")
    tab.choose("#model", model)
    return tab


def enter(page, subject):
    """Pastes over all that is in the box."""
    page.run("const box = document.getElementById('input'); box.focus(); box.select()")
    page.paste(subject if isinstance(subject, str) else json.dumps(subject, ensure_ascii=False))


def select(page, start, end=None):
    page.run(
        "const box = document.getElementById('input'); box.focus(); box.setSelectionRange(...arguments)",
        start,
        end or start,
    )


def cursor(page):
    return page.each("#input", "node.selectionStart")[0]


def whole_text(page):
    page.run("document.getElementById('input').focus()")
    page.chord(CONTROL, "a")
    page.chord(CONTROL, "c")
    return page.clipboard()


def copied(page, button):
    page.click(button)
    return page.copied()


def expect_count(page, tokens):
    eventually(lambda: page.seen("#count"), f"{tokens:,}")


def settled(page):
    page.expect("main[data-state=counted]")
