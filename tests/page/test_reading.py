"""Text or request, and slips in a request's JSON."""

import json
import random

from selenium.webdriver import Keys

from support.browser import eventually
from support.page import cursor, enter, expect_count, settled, whole_text
from support.toy_models import say

CHAT = {"messages": [say("system", "Be brief."), say("user", "Hi")]}
HI = '{"role": "user", "content": "Hi"}'

DOCUMENTS = [
    {"name": "not a request"},
    [1, 2],
    {"title": "Bread", "instructions": "Knead.", "ingredients": ["flour"]},
    {"instructions": "Knead.", "servings": 4},
    {"instruction": "Add.", "input": "1 + 1", "output": "2"},
    {"model": "Corolla", "instructions": "Turn the key.", "warnings": ["Check the oil."]},
    {"model": "Corolla", "text": "A car.", "review": "Fine."},
    {"input": {"file": "a.ts"}},
    {"messages": {"greeting": "Hello"}},
    {"messages": [{"from": "Ane", "text": "Kaixo"}]},
    [{"name": "Ane", "role": "user"}],
]
REQUESTS = [
    (json.dumps(CHAT["messages"]), "a Chat Completions request"),
    (json.dumps(CHAT | {"a_vendors_field": {}}), "a Chat Completions request"),
    ('\ufeff {"model": "gpt-4o", "models": ["other"], "input": "Hi", "top_k": 1}\n', "a Responses request"),
    ('{"input": "Hi", "instructions": "Be brief."}', "a Responses request"),
    (f'{{"system": "Be brief.", "messages": [{HI}]}}', "an Anthropic Messages request"),
    ('{"model": "any", "text": "Hi"}', "a request, of which only “text” is counted"),
]
# ^ marks the place.
SLIPS = [
    (f'{{"messages": [\n  {HI}^,\n\n]}}', "Line 2, column 36: this comma has nothing after it"),
    (f'\n\n {{"messages": [{HI}]^,\n}}', "Line 3, column 50: this comma"),
    ('{"model": "a", "system": "Be bri^', "cut off"),
    ('{"temperature": 0, "system": "Be bri^', "cut off"),
    ('{"max_tokens": 5, "stream": tr^', "cut off"),
    ('[{"role": "user", "content": "\\u00^', "cut off"),
    ("{^'messages': [{'role': 'user', 'content': 'Hi'}]}", "straight double quotes"),
    ("[{^'content': 'Hi', 'role': 'user'}]", "straight double quotes"),
    ("{^“input”: “Hi”}", "straight double quotes"),
    ('{^messages: [{role: "user", content: "Hi"}]}', "a name in double quotes"),
    (f'{{"stream": ^True, "messages": [{HI}]}}', "true, false and null"),
    (f'{{"messages": [{HI}^\n{HI}]}}', "a comma is missing"),
    (f'{{"messages"^ [{HI}]}}', "a colon is missing"),
    (f'{{"messages": [{HI}^}}', "] should stand here"),
    ('{"input": "two^\nlines"}', "line break"),
    ('{"input": "C:^\\Users"}', "backslash"),
    (f'^// mine\n{{"messages": [{HI}]}}', "no comments"),
    (f'^```json\n{{"messages": [{HI}]}}\n```', "code fence"),
    (f'^"messages": [{HI}]}}', "the opening { is missing"),
    ('{"input": "one"}\n^{"input": "two"}', "more follows"),
]


def test_a_document_is_text_and_a_request_is_a_request(page):
    for document in DOCUMENTS:
        enter(page, document)
        expect_count(page, len(json.dumps(document)))
        assert page.seen("#read-as") == "plain text"
    for source, reading in REQUESTS:
        enter(page, source)
        settled(page)
        assert page.seen("#read-as") == reading


def test_the_reading_is_always_shown_and_can_be_switched(page):
    document = '{"instructions": "Knead.", "input": "Flour", "title": "Bread"}'
    enter(page, document)
    page.expect("#reading", "Read as plain text. It has “input”, but “title” is not a field of a request.")
    page.click("#switch-mode")
    expect_count(page, len("<system>|Knead.\n<user>|Flour<reply>"))
    page.expect("#reading", "Read as a Responses request. Count as text")
    enter(page, document[:-1])
    page.expect("#error", "not valid JSON")
    page.expect("#reading", "Read as a request. Count as text")
    page.click("#switch-mode")
    expect_count(page, len(document) - 1)
    page.click("[name=mode][value=auto]")
    enter(page, f"client.chat.completions.create(messages=[{HI}])")
    page.expect("#reading", "Read as plain text. It holds chat messages.")


def test_a_slip_gets_no_count_and_the_cursor_goes_to_it(page):
    for marked, cause in SLIPS:
        enter(page, marked.replace("^", ""))
        page.expect("#error", cause)
        assert cursor(page) == marked.index("^"), marked
        assert not page.shows("#count")


def test_the_cursor_stays_while_the_user_types(page):
    page.click("#input")
    page.type('{"input": "Hi",}')
    page.expect("#error", "column 15")
    assert (cursor(page), page.text("#slip mark")) == (16, ",")
    page.click("#go-to-slip")
    assert (page.focused(), cursor(page)) == ("input", 14)


def test_a_slip_inside_a_fold_is_brought_into_view(page):
    page.resize(1280, 500)
    half = ",\n".join([HI] * 2000)
    source = f'{{"messages": [{half},\n{{"role": "user", "content": "slip",}},\n{half}]}}'
    enter(page, source)
    eventually(lambda: page.value("#input")[cursor(page) - 6 :][:8], '"slip",}')
    assert len(page.value("#input")) < 3000
    line = page.value("#input")[: cursor(page)].count("\n")
    first_line, lines = page.each("#input", "[node.scrollTop, node.clientHeight].map((pixels) => pixels / 20.8)")[0]
    assert 0 < first_line < line < first_line + lines - 3
    page.type(Keys.DELETE)
    expect_count(page, len("\n".join(["<user>|Hi"] * 4000 + ["<user>|slip"]) + "<reply>"))
    assert whole_text(page) == source.replace(",}", "}")


def test_no_damaged_request_is_text_and_the_scanner_agrees_with_the_browser(page):
    choices = random.Random(14)
    source = json.dumps({"model": "m", "top_p": -1.5e-7, "stream": True, "stop": [], "metadata": {}, **CHAT})
    source = source.replace("Hi", "é\\n\\u00e9")
    damaged = [source[:end] for end in range(len('{"model":'), len(source))]
    for _ in range(3000):
        at = choices.randrange(len('{"model":'), len(source))
        damaged.append(source[:at] + choices.choice(["", *",:'\"\\{}[]0.e \n"]) + source[at + choices.randint(0, 1) :])
    outcomes = page.driver.execute_async_script(
        """const [sources, done] = arguments;
        import(new URL("page/subject.js", location.href)).then(({ readSubject }) => done(sources.map((source) => {
          let valid = true;
          try { JSON.parse(source) } catch { valid = false }
          try { return [valid, Boolean(JSON.parse(readSubject(source, "auto").body({})))] }
          catch (slip) { return [valid, slip.offset <= source.length ? false : String(slip)] }
        })))""",
        damaged,
    )
    assert [source for source, (valid, read) in zip(damaged, outcomes, strict=True) if valid != read] == []
    assert 100 < sum(valid for valid, _ in outcomes) < 2000
