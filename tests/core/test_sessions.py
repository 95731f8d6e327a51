"""A request whose history is known reads as it does alone."""

import json
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zenbat
from support.strategies import damaged, twins
from support.tiny import user
from zenbat.requests import parse_body, read_request
from zenbat.requests.sessions import Sessions


def outcome(read):
    try:
        return read()
    except zenbat.InvalidRequest as error:
        return type(error), str(error)


def check_session(sessions, raw, format):
    """Whether part of the body was spared."""
    assert outcome(lambda: sessions.parse(raw, format).read()) == outcome(lambda: read_request(parse_body(raw), format))
    return outcome(lambda: sessions.parse(raw, format).fields != parse_body(raw))


@given(st.data(), twins(), st.sampled_from([None, 1]), st.sampled_from([0, 1]))
@settings(max_examples=60)
def test_sessions_read_as_single_requests_do(data, bodies, indent, which):
    sessions, body, format = Sessions(block_bytes=1), bodies[which], ["chat", "messages"][which]
    url = "https://example.com/a.png"
    image = [{"type": "image_url", "image_url": url}, {"type": "image", "source": {"type": "url", "url": url}}][which]
    history = [user([image, {"type": "hologram"}]), *body["messages"]] * 2

    def send(request):
        return check_session(sessions, json.dumps(request, indent=indent).encode(), format)

    for length in range(len(history)):
        send(body | {"messages": history[:length]})
    assert [send(body | {"messages": history}) for _ in range(3)][-1] is True
    for _ in range(4):
        send(data.draw(damaged(st.just(body | {"messages": history}))))


@pytest.mark.parametrize(
    "shape",
    [
        '{"metadata": {"messages": [%s]}, "messages": [{"role": "user", "content": "real"}]}',
        '{"messages": [%s], "messages": [{"role": "user", "content": "real"}]}',
        '{"messages": [%s, {"role": "nobody"}]}',
        '{"messages": [%s,]}',
        '{"messages": [%s',
        '[{"messages": [%s]}]',
    ],
)
def test_a_known_history_in_another_place_is_not_taken_for_the_messages(shape):
    sessions = Sessions(block_bytes=1)
    history = ", ".join(json.dumps(user(f"turn {index}")) for index in range(40))
    known = f'{{"messages": [{history}]}}'.encode()
    for _ in range(3):
        assert [check_session(sessions, known, "chat") for _ in range(2)][-1] is True
        check_session(sessions, (shape % history).encode(), "chat")


SHARED = {"chat": ["tools"], "messages": ["tools", "system"], "responses": ["tools", "instructions"]}


def agents_request(format, question, rules="Rules. " * 60):
    function = {"name": "look", "description": rules, "parameters": {"type": "object", "default": 1}}
    return {
        "chat": {"messages": [user(question)], "tools": [{"type": "function", "function": function}]},
        "messages": {
            "messages": [user(question)],
            "system": rules,
            "tools": [{"name": "look", "input_schema": function}],
        },
        "responses": {"instructions": rules, "input": [user(question)], "tools": [{"type": "function", **function}]},
    }[format]


@pytest.mark.parametrize("format", SHARED)
def test_conversations_that_share_tools_and_a_system_prompt_parse_them_once(format):
    sessions = Sessions(block_bytes=1)
    for number, rules in product(range(4), ["Rules. " * 60, "Rules. " * 61]):
        raw = json.dumps(agents_request(format, f"Question {number}", rules)).encode()
        parsed = sessions.parse(raw, format)
        assert parsed.read() == read_request(raw, format)
    assert parsed.new_bytes < 200


@pytest.mark.parametrize("format", SHARED)
@pytest.mark.parametrize("shape", ['{"metadata": %s, %s', "{%s, %s", "{%s1, %s"])
def test_a_known_field_in_another_place_is_not_taken_for_the_requests(format, shape):
    sessions, known = Sessions(block_bytes=1), agents_request(format, "Hi")
    other = json.dumps(agents_request(format, "Hi", "Other rules"))
    for name in SHARED[format] * 3:
        check_session(sessions, json.dumps(known).encode(), format)
        field = json.dumps({name: known[name]})
        pair = (field, other[1:]) if "metadata" in shape else (field[1:-1], other[1:])
        check_session(sessions, (shape % pair).encode(), format)
        check_session(sessions, f'{{"a \\{field[1:-1]}, {other[1:]}'.encode(), format)


def test_a_session_keeps_room_for_the_largest_body_that_its_memo_may_hold():
    sessions, history = Sessions(block_bytes=1), [user(f"turn {index}") for index in range(40)]
    for system in ("a" * 100_000, "a" * 100_000, ""):
        sessions.parse(json.dumps({"system": system, "messages": history}).encode(), "messages").read()
    assert sessions.cache.entries.currsize > 500_000


def test_sessions_that_open_alike_get_memos_of_their_own():
    sessions, opening, memos = Sessions(block_bytes=1), [user("Rules. " * 150)], []
    for ending in ([], [], [user("a" * 4000)], [user("b" * 4000)]):
        parsed = sessions.parse(json.dumps({"messages": opening + ending}).encode(), "chat")
        parsed.read()
        memos.append(parsed.memo)
    assert memos[0] is None and len(set(memos)) == 4
