"""A request whose history is known reads as it does alone."""

import json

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
