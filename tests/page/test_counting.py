"""What the page shows for an input."""

import json
import time

from tokenizers import Tokenizer

from support.browser import eventually
from support.page import copied, enter, expect_count, settled
from support.reference import HY3, STARTER
from support.toy_models import say, tool

CHAT = {"messages": [say("system", "Be brief."), say("user", "Hi")]}
PROMPT = "<system>|Be brief.\n<user>|Hi<reply>"
MARKUP = "</textarea></pre><img src=x onerror=window.ran=1><script>window.ran=1</script>&amp;"


def test_counts_as_you_type_with_the_tokenizers_own_ids(page, registry):
    path = registry.counter(STARTER).files["tokenizer.json"].path
    reference = Tokenizer.from_file(str(path))
    encode = (reference.compile() if hasattr(reference, "compile") else reference).encode
    page.choose("#model", STARTER)
    page.click("#input")
    typed = ""
    for word in ("Hello", ", zenbat", " 12345"):
        page.type(word)
        typed += word
        expect_count(page, len(encode(typed).ids))
        assert page.text("#tokens") == typed
    page.click("#show-ids")
    assert list(map(int, page.text("#tokens").split())) == list(encode(typed).ids)


def test_a_character_split_over_tokens_is_shown_whole(page):
    characters = ["a", "é", "語", "🦜", "👩‍🔬", "🇪🇸", "e\u0301"]
    enter(page, "".join(characters))
    expect_count(page, len("".join(characters).encode()))
    assert page.texts(".token") == characters
    marks = page.each(".token", "Number(node.dataset.tokens ?? 1)")
    assert marks == [len(character.encode()) for character in characters]


def test_a_request_shows_its_prompt_context_and_cost(page):
    enter(page, CHAT)
    expect_count(page, len(PROMPT))
    assert page.text("#prompt") == page.text("#tokens") == copied(page, "#copy-prompt") == PROMPT
    assert page.texts("#facts dd") == ["3.5% of 1,000", "$0.07"]
    enter(page, "x" * 6175)
    expect_count(page, 6175)
    assert page.texts("#facts dd") == ["5,175 over 1,000", "$12.35"]
    assert not page.shows("#prompt")


def test_every_example_counts(page):
    assert len(page.texts("#examples button")) == 4
    for index in range(1, 5):
        page.click(f"#examples button:nth-child({index})")
        settled(page)
        expect_count(page, len(page.text("#tokens").encode()))
        page.click("#clear")


def test_an_error_takes_the_place_of_the_count(page):
    for model, subject, message in [
        ("bytes", json.dumps(CHAT)[:-1], "not valid JSON"),
        ("bytes", {"messages": [say("user", 5)]}, "messages[0].content"),
        ("bytes", "x" * 4_000_001, "text too long"),
        ("text-only", CHAT, "text-only"),
        (HY3, "Hi", "temporarily unavailable"),
    ]:
        enter(page, "four")
        page.choose("#model", "bytes")
        expect_count(page, 4)
        page.choose("#model", model)
        enter(page, subject)
        page.expect("#error", message)
        assert not page.shows("#count, #tokens, #curl")


def test_an_unavailable_model_leads_to_one_that_works(page):
    page.choose("#model", HY3)
    enter(page, "four")
    page.expect("#advice", f"zenbat pull {HY3}")
    page.expect("#other-model")
    page.expect("#retry")
    page.click("#compare")
    page.expect("#comparison", "text-only")
    assert HY3 not in page.texts("#comparison button")
    page.click("#comparison tr:has(.cost) button")
    expect_count(page, 4)
    assert page.value("#model") == "bytes"


def test_a_model_that_is_gone_leads_to_the_new_list(page):
    page.hold("/v1/models")
    page.run("location.hash = `key=${sessionStorage.getItem('zenbat.key')}`")
    page.release(0, {"data": [{"id": "removed", "endpoints": ["/v1/explain"]}]})
    eventually(lambda: page.value("#model"), "removed")
    page.hold(None)
    enter(page, "Hello")
    page.expect("#advice", "models have changed")
    page.click("#retry")
    expect_count(page, 5)


def test_recovers_when_the_server_is_back(page):
    page.hold("/v1/explain")
    enter(page, "four")
    page.release(0, "cut")
    page.expect("#error", "cannot be reached")
    page.hold(None)
    page.click("#retry")
    expect_count(page, 4)


def test_lists_what_was_not_counted(page):
    enter(page, {"messages": [say("user", [{"type": "input_audio", "input_audio": {}}])]})
    page.expect("#uncounted", "messages[0].content[0]")
    enter(page, CHAT)
    settled(page)
    assert not page.shows("#uncounted")


def test_a_model_that_declares_no_explain_still_counts(page):
    page.choose("#model", "count-only")
    enter(page, "four")
    expect_count(page, 4)
    assert not page.shows("#tokens")


def test_markup_stays_text_in_every_view(page):
    content = [{"type": "text", "text": MARKUP}, {"type": MARKUP}]
    enter(page, {"messages": [say("user", content)], "tools": [tool(MARKUP, MARKUP)]})
    page.click("#compare")
    for view in ("#tokens", "#prompt", "#parts", "#uncounted", "#curl", "#comparison"):
        page.expect(view, "<img src=x")
    enter(page, '{"messages": <img src=x>')
    page.expect("#slip", "<img src=x")
    assert page.texts("main img, main script") == []
    assert page.run("return window.ran") is None


def test_a_count_is_never_beside_another_input_or_model(page):
    enter(page, "four")
    expect_count(page, 4)
    page.hold("/v1/explain")
    page.choose("#model", STARTER)
    assert page.text("#count") == ""
    page.expect_gone("#tokens")
    page.wait_until_held(1)
    page.choose("#model", "bytes")
    page.wait_until_held(2)
    enter(page, "seventeen letters")
    for index in (2, 1, 0):
        page.release(index)
        time.sleep(0.1)
        expect_count(page, 17)


def test_compares_only_when_asked_and_then_follows_the_input(page):
    enter(page, "four")
    expect_count(page, 4)
    time.sleep(0.4)
    assert not any("v1/compare" in url for url in page.addresses())
    page.click("#compare")
    chosen = "#comparison .chosen td:nth-child(3)"
    page.expect(chosen, "4 $0.008")
    page.expect("#comparison", f"{HY3} Unavailable")
    page.hold("/v1/compare")
    enter(page, CHAT)
    expect_count(page, len(PROMPT))
    page.expect_gone(chosen)
    page.release(0, {"rows": [{"model": "bytes", "status": "loading", "tokens": None}]})
    page.expect(chosen, "Loading…")
    page.release(1)
    page.expect(chosen, "35 $0.07")
