"""No edit loses text that was not selected, folded or not."""

import json
import random

from selenium.webdriver import Keys

from support.browser import CONTROL, eventually
from support.page import enter, expect_count, select, whole_text
from support.server import KEY
from support.toy_models import say

LONG = "".join(f"word{index} " for index in range(12_000))


def marker_span(page):
    shown = page.value("#input")
    return shown.index("⟦"), shown.index("⟧") + 1


def test_a_megabyte_is_counted_whole_and_shown_in_part(page):
    text = "".join(f"line {index} 🦜\n" for index in range(64_000))
    size = len(text.encode())
    assert size > 1_000_000
    enter(page, text.replace("\n", "\r\n"))
    expect_count(page, size)
    assert len(page.each("*", "0")) < 2500
    assert len(page.value("#input")) + len(page.text("body")) < 20_000
    page.type("!")
    expect_count(page, size + 1)
    page.click("#more-tokens")
    eventually(lambda: len(page.each(".token", "0")), 10_000)
    page.click("#input")
    page.chord(CONTROL, "a")
    page.chord(CONTROL, "x")
    page.expect("#welcome")
    assert page.clipboard() == f"{text}!"
    page.chord(CONTROL, "z")
    expect_count(page, size + 1)


def test_a_fold_can_be_opened(page):
    source = json.dumps({"messages": [say("user", LONG)]})
    enter(page, source)
    page.click("#unfold")
    assert page.value("#input") == source
    expect_count(page, len(f"<user>|{LONG}<reply>"))


def test_what_is_put_into_a_marker_lands_after_the_folded_text(page):
    enter(page, LONG)
    start, end = marker_span(page)
    for edit in (lambda: page.type("#"), lambda: page.type(Keys.ENTER), lambda: page.paste("⟦⟧")):
        select(page, start + 9)
        edit()
    select(page, start + 9, end - 9)
    page.paste("@" * 100_001)
    expected = f"{LONG[:-300]}{'@' * 100_001}⟦⟧\n#{LONG[-300:]}"
    expect_count(page, len(expected.encode()))
    assert whole_text(page) == expected


def test_a_marker_goes_only_if_all_of_it_is_selected(page):
    enter(page, LONG)
    start, end = marker_span(page)
    for selection, keys in [
        ((end,), [Keys.BACKSPACE]),
        ((start,), [Keys.DELETE]),
        ((start + 9,), [Keys.BACKSPACE]),
        ((start + 1, end), [Keys.DELETE]),
        ((end,), [CONTROL, Keys.BACKSPACE]),
    ]:
        select(page, *selection)
        page.chord(*keys)
        page.expect("#fold-note", "select its whole marker")
    assert whole_text(page) == LONG

    select(page, start - 10, start + 9)
    page.chord(CONTROL, "x")
    assert page.clipboard() == LONG[290:300]
    expect_count(page, len(LONG) - 10)
    select(page, *marker_span(page))
    page.type(Keys.BACKSPACE)
    expect_count(page, 590)
    page.chord(CONTROL, "z")
    expect_count(page, len(LONG) - 10)


def test_an_edit_that_cannot_be_foreseen_is_taken_back(page):
    """As when text is dropped into the marker, or a phone's keyboard rewrites a word."""
    enter(page, LONG)
    page.run("""const box = document.getElementById("input");
        box.dispatchEvent(new InputEvent("beforeinput", { inputType: "insertFromDrop" }));
        box.setRangeText("dropped", 310, 310);
        box.dispatchEvent(new InputEvent("input"))""")
    assert whole_text(page) == LONG


def test_text_from_an_input_method_lands_after_the_folded_text(page):
    enter(page, LONG)
    select(page, marker_span(page)[0] + 9)
    if page.name == "chromium":
        page.driver.execute_cdp_cmd("Input.imeSetComposition", {"text": "ご", "selectionStart": 1, "selectionEnd": 1})
        page.driver.execute_cdp_cmd("Input.insertText", {"text": "語"})
    else:
        # Firefox's driver has no input method, and sends the character as a key.
        page.type("語")
    assert whole_text(page) == f"{LONG[:-300]}語{LONG[-300:]}"


def test_no_run_of_edits_near_a_marker_loses_the_folded_text(page):
    choices = random.Random(14)
    edits = [["x"], [Keys.SPACE], [Keys.BACKSPACE], [Keys.DELETE], [CONTROL, Keys.BACKSPACE], [CONTROL, Keys.DELETE]]
    edits += [[CONTROL, "x"], [CONTROL, Keys.SHIFT, Keys.BACKSPACE], [CONTROL, "z"], [CONTROL, Keys.SHIFT, "z"]]
    enter(page, LONG)
    for _ in range(25):
        start, end = marker_span(page)
        at = choices.choice([start, end]) + choices.randint(-3, 3)
        select(page, at, at + choices.choice([0, 0, 5]))
        page.chord(*choices.choice(edits))
        if not page.value("#input"):
            page.chord(CONTROL, Keys.SHIFT, "z")
    text = whole_text(page)
    assert LONG[300:-300] in text
    expect_count(page, len(text))


def test_clear_can_be_undone(page):
    enter(page, LONG)
    page.type("typed")
    for undo in (lambda: page.click("#undo-clear"), lambda: page.chord(CONTROL, "z")):
        page.click("#clear")
        page.expect("#welcome")
        undo()
        expect_count(page, len(LONG) + 5)
        assert not page.shows("#undo-clear")
    page.click("#clear")
    page.click("#examples button")
    page.chord(CONTROL, "z")
    page.chord(CONTROL, "z")
    assert whole_text(page) == f"{LONG}typed"


def test_clear_can_be_undone_after_a_change_of_key(page):
    enter(page, "some text")
    page.click("#clear")
    page.click("#forget-key")
    eventually(page.focused, "key")
    page.type(KEY, Keys.ENTER)
    page.click("#undo-clear")
    expect_count(page, 9)
    page.click("#clear")
    page.click("#undo-clear")
    page.chord(CONTROL, "z")
    page.type("!")
    expect_count(page, 10)
