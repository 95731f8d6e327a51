import pytest

from support.dataset_files import HELLO, WITH_PDF, bare_count, chat_count, write_rows
from zenbat.datasets import Reading, count_rows


@pytest.fixture
def count_one(counter, tmp_path):
    def count(row, **reading):
        (result,) = count_rows(counter, write_rows(tmp_path / "rows.jsonl", [row]), reading=Reading(**reading))
        return result

    return count


def batch_row(url, **body):
    return {"custom_id": "job-1", "method": "POST", "url": url, "body": {"model": "gpt-x", **body}}


@pytest.mark.parametrize(
    ("row", "reading"),
    [
        ({"id": 1, "text": "Grüße, 世界\n"}, {}),
        ("Grüße, 世界\n", {}),
        ({"text": "Grüße, 世界\n", "messages": HELLO}, {}),
        ({"text": "no", "body": "Grüße, 世界\n"}, {"field": "body"}),
        ({"doc": {"body": "Grüße, 世界\n"}}, {"field": "doc.body"}),
        ({"doc.body": "Grüße, 世界\n"}, {"field": "doc.body"}),
        ({'a"b': "Grüße, 世界\n"}, {"field": 'a"b'}),
        (batch_row("/v1/embeddings", input="Grüße, 世界\n"), {}),
        (batch_row("/v1/completions", prompt=["Grüße, 世界\n", ""]), {}),
    ],
)
def test_a_text_row(count_one, row, reading):
    assert count_one(row, **reading).tokens == bare_count("Grüße, 世界\n")


BRIEF = [{"role": "system", "content": "Be brief."}, *HELLO]


@pytest.mark.parametrize(
    ("row", "reading"),
    [
        ({"messages": BRIEF}, {}),
        (BRIEF, {}),
        ({"system": "Be brief.", "messages": HELLO}, {}),
        ({"system": "Be brief.", "messages": HELLO}, {"field": "messages"}),
        ({"body": {"system": "Be brief.", "messages": HELLO}}, {"field": "body.messages"}),
        ({"instructions": "Be brief.", "input": HELLO}, {"field": "input"}),
        ({"instructions": "Be brief.", "input": "Hello there", "text": {"format": {"type": "text"}}}, {}),
        ({"text": "rendered by someone else", "messages": BRIEF}, {"chat": True}),
        ({"input": BRIEF, "prompt": "another column"}, {"field": "input"}),
        ({"conversation": BRIEF}, {"field": "conversation"}),
        ({"request": {"messages": BRIEF}}, {"field": "request"}),
        (batch_row("/v1/chat/completions", messages=BRIEF), {}),
        (batch_row("/v1/responses", instructions="Be brief.", input="Hello there"), {}),
        ({"custom_id": "job-1", "params": {"system": "Be brief.", "messages": HELLO}}, {}),
    ],
)
def test_a_request_row(count_one, row, reading):
    assert count_one(row, **reading).tokens == chat_count(system="Be brief.")


def test_a_batch_row_keeps_its_id(count_one):
    assert count_one(batch_row("/v1/chat/completions", messages=HELLO)).id == "job-1"


def test_uncounted_parts_are_listed_and_the_rest_is_counted(count_one):
    row = count_one(WITH_PDF)
    assert (row.tokens, row.uncounted) == (chat_count(), ["messages[0].content[1]: document"])


@pytest.mark.parametrize(
    ("row", "reading", "cause"),
    [
        (b'{"text": "cut', {}, "not valid JSON: EOF while parsing a string at column 13"),
        (b'{"text": "a"} {"text": "b"}', {}, "trailing characters"),
        (b'{"text": "a"}\r{"text": "b"}', {}, "not CR alone"),
        (b'{"text": "a", "score": NaN}', {}, "JSON has no NaN"),
        (b"[", {}, "one whole row on each line"),
        (b'{"text": "caf\xe9"}', {}, "not UTF-8 text: byte 0xE9 at column 14"),
        (b'{"text": "\\ud800"}', {}, "not valid JSON"),
        (b"[" * 100_000, {}, "nested more than"),
        (b'{"text": "a", "deep": ' + b"[" * 100_000, {}, "nested more than"),
        ({"text": None}, {}, "text: should be a string, not null"),
        (7, {}, "not a number"),
        ({"query": "a", "input": "b", "output": "c"}, {}, "found query, input, output"),
        ({"messages": None, "input": "b", "output": "c"}, {}, "found messages, input, output"),
        ({"messages": None, "text": None}, {}, "text: should be a string, not null"),
        ({"text": "a"}, {"field": "body"}, "no field `body` (found text)"),
        ({"text": "a"}, {"chat": True}, "messages"),
        ({"messages": [{"role": 7}]}, {}, "messages[0].role"),
        ({"system": "a", "messages": HELLO}, {"format": "chat"}, "Anthropic Messages"),
        (batch_row("/v1/images/generations", prompt="a cat"), {}, "url: /v1/images/generations"),
        (batch_row("/v1/embeddings", input=[1, 2]), {}, "body.input"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_row_has_a_cause_and_no_count(count_one, row, reading, cause):
    result = count_one(row, **reading)
    assert (result.line, result.tokens) == (1, None)
    assert cause in result.error
