"""What the page shows for an input."""

import json

import pytest
from playwright.sync_api import expect
from tokenizers import Tokenizer

from support.page import clipboard, copied, enter, expect_count, hold, paste, settled, wait_until_held
from support.reference import HY3, STARTER
from support.toy_models import say, tool

CHAT = {"messages": [say("system", "Be brief."), say("user", "Hi")]}
PROMPT = "<system>|Be brief.\n<user>|Hi<reply>"
MARKUP = "</textarea></pre><img src=x onerror=window.ran=1><script>window.ran=1</script>&amp;"


def test_counts_as_you_type_with_the_tokenizers_own_ids(page, registry):
    path = registry.counter(STARTER).files["tokenizer.json"].path
    reference = Tokenizer.from_file(str(path))
    encode = (reference.compile() if hasattr(reference, "compile") else reference).encode
    page.select_option("#model", STARTER)
    typed = ""
    for word in ("Hello", ", zenbat", " 12345"):
        page.locator("#input").press_sequentially(word)
        typed += word
        expect_count(page, len(encode(typed).ids))
        assert page.text_content("#tokens") == typed
    page.get_by_label("Show ids").check()
    assert list(map(int, page.text_content("#tokens").split())) == list(encode(typed).ids)


def test_a_character_split_over_tokens_is_shown_whole(page):
    characters = ["a", "é", "語", "🦜", "👩‍🔬", "🇪🇸", "e\u0301"]
    enter(page, "".join(characters))
    expect_count(page, len("".join(characters).encode()))
    assert page.locator(".token").all_text_contents() == characters
    marks = page.locator(".token").evaluate_all("spans => spans.map(span => Number(span.dataset.tokens ?? 1))")
    assert marks == [len(character.encode()) for character in characters]


def test_a_request_shows_its_parts_prompt_context_and_cost(page):
    enter(page, CHAT)
    expect_count(page, len(PROMPT))
    assert page.text_content("#prompt") == page.text_content("#tokens") == copied(page, "#copy-prompt") == PROMPT
    sizes = [9, 2, len(PROMPT) - 11]
    assert page.locator("#parts td:nth-child(3)").all_text_contents() == list(map(str, sizes))
    widths = [segment.bounding_box()["width"] for segment in page.locator("#bar span").all()]
    assert [width / sum(widths) for width in widths] == pytest.approx([size / len(PROMPT) for size in sizes], abs=0.01)
    assert page.locator("#facts dd").all_text_contents() == ["Chat Completions", "3.5% of 1,000", "$0.07"]
    enter(page, "x" * 1200)
    expect(page.locator("#facts")).to_contain_text("200 over 1,000")
    expect(page.locator("#prompt")).to_be_hidden()


@pytest.mark.parametrize(
    ("source", "mode", "read_as"),
    [
        ('{"name": "not a request"}', "Auto", "Plain text"),
        ("[1, 2]", "Auto", "Plain text"),
        (json.dumps(CHAT), "Text", "Plain text"),
        (json.dumps(CHAT["messages"]), "Auto", "Chat Completions"),
        ('\ufeff {"model": "gpt-4o", "models": ["other"], "input": "Hi"}\n', "Auto", "Responses"),
        ('{"system": "Be brief.", "messages": []}', "Request", "Anthropic Messages"),
    ],
)
def test_tells_a_text_from_a_request(page, source, mode, read_as):
    page.get_by_label(mode, exact=True).check()
    enter(page, source)
    expect(page.locator("#facts dd").first).to_have_text(read_as)
    if read_as == "Plain text":
        expect_count(page, len(source))


def test_every_example_counts(page):
    assert page.locator("#examples button").count() == 4
    for example in page.locator("#examples button").all():
        example.click()
        settled(page)
        expect_count(page, len(page.text_content("#tokens").encode()))
        page.get_by_role("button", name="Clear").click()


def test_an_error_takes_the_place_of_the_count(page):
    for model, subject, message in [
        ("bytes", json.dumps(CHAT)[:-1], "not valid JSON"),
        ("bytes", {"messages": [say("user", 5)]}, "messages[0].content"),
        ("bytes", "x" * 4_000_001, "text too long"),
        ("text-only", CHAT, "text-only"),
        (HY3, "Hi", "temporarily unavailable"),
    ]:
        page.select_option("#model", "bytes")
        enter(page, "four")
        expect_count(page, 4)
        page.select_option("#model", model)
        enter(page, subject)
        expect(page.locator("#error")).to_contain_text(message)
        for view in ("#count", "#tokens", "#curl"):
            expect(page.locator(view)).to_be_hidden()


def test_recovers_when_the_server_is_back(page):
    page.route("**/v1/explain", lambda route: route.abort(), times=1)
    enter(page, "four")
    expect(page.locator("#error")).to_contain_text("cannot be reached")
    page.get_by_role("button", name="Try again").click()
    expect_count(page, 4)


def test_lists_what_was_not_counted(page):
    enter(page, {"messages": [say("user", [{"type": "input_audio", "input_audio": {}}])]})
    expect(page.locator("#uncounted")).to_contain_text("messages[0].content[0]")
    expect(page.locator("#uncounted")).to_be_visible()
    enter(page, CHAT)
    settled(page)
    expect(page.locator("#uncounted")).to_be_hidden()


def test_a_model_that_declares_no_explain_still_counts(page):
    page.select_option("#model", "count-only")
    enter(page, "four")
    expect_count(page, 4)
    expect(page.locator("#tokens")).to_be_hidden()


def test_markup_stays_text_in_every_view(page):
    content = [{"type": "text", "text": MARKUP}, {"type": MARKUP}]
    enter(page, {"messages": [say("user", content)], "tools": [tool(MARKUP, MARKUP)]})
    page.click("#compare")
    for view in ("#tokens", "#prompt", "#parts", "#uncounted", "#curl", "#comparison"):
        expect(page.locator(view)).to_contain_text("<img src=x")
    assert page.locator("main img, main script").count() == 0
    assert page.evaluate("window.ran") is None


def test_a_count_is_never_beside_another_input_or_model(page):
    enter(page, "four")
    expect_count(page, 4)
    held = hold(page, "/v1/explain")
    page.select_option("#model", STARTER)
    assert page.text_content("#count") == ""
    expect(page.locator("#tokens")).to_be_hidden()
    wait_until_held(page, held, 1)
    page.select_option("#model", "bytes")
    enter(page, "seventeen letters")
    while "seventeen" not in held[-1].request.post_data:
        wait_until_held(page, held, len(held) + 1)
    for route in reversed(held):
        route.continue_()
        page.wait_for_timeout(100)
        expect_count(page, 17)


def test_compares_only_when_asked_and_then_follows_the_input(page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    enter(page, "four")
    expect_count(page, 4)
    page.wait_for_timeout(400)
    assert not any("compare" in url for url in asked)
    page.get_by_role("button", name="Compare all models").click()
    chosen = page.locator("#comparison .chosen td:nth-child(3)")
    expect(chosen).to_have_text("4$0.008")
    expect(page.locator("#comparison tr", has_text=HY3)).to_contain_text("Unavailable")
    held = hold(page, "/v1/compare")
    enter(page, CHAT)
    expect_count(page, len(PROMPT))
    expect(chosen).to_be_hidden()
    wait_until_held(page, held, 1)
    held[0].fulfill(json={"rows": [{"model": "bytes", "status": "loading", "tokens": None}]})
    expect(chosen).to_have_text("Loading…")
    wait_until_held(page, held, 2)
    held[1].continue_()
    expect(chosen).to_have_text("35$0.07")


def test_a_megabyte_is_counted_whole_and_shown_in_part(page):
    text = "".join(f"line {index} 🦜\n" for index in range(64_000))
    size = len(text.encode())
    assert size > 1_000_000
    paste(page, text.replace("\n", "\r\n"))
    expect_count(page, size)
    assert page.locator("*").count() < 2500
    assert len(page.input_value("#input")) + len(page.text_content("body")) < 20_000
    page.keyboard.type("!")
    expect_count(page, size + 1)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".token")).to_have_count(10_000)
    page.focus("#input")
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.press("ControlOrMeta+X")
    expect(page.locator("#welcome")).to_be_visible()
    assert clipboard(page) == f"{text}!"
    page.keyboard.press("ControlOrMeta+Z")
    expect_count(page, size + 1)


def test_a_folded_request_has_a_bounded_table_and_can_be_unfolded(page):
    source = json.dumps({"messages": [say("user", "x" * 20)] * 3000})
    paste(page, source)
    expect_count(page, len("\n".join(["<user>|" + "x" * 20] * 3000) + "<reply>"))
    expect(page.locator("#parts-note")).to_have_text("The 200 largest of 3,001 parts.")
    assert page.locator("*").count() < 4000
    page.get_by_role("button", name="Show all of it").click()
    assert page.input_value("#input") == source
