"""Upstreams that fail, and what passes between a caller and an upstream."""

import asyncio
import json

import anthropic
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.meter import PROMPT, UPSTREAM_KEY, price, read_until
from support.reference import STARTER
from support.upstream import CHAT, ENDPOINTS, MESSAGES, PIECES, RESPONSES, sse
from zenbat_meter.gateway.downstream import Downstream
from zenbat_meter.gateway.events import EventSplitter

each_endpoint = pytest.mark.parametrize("endpoint", ENDPOINTS)
plain_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
SDK_ERRORS = (openai.APIError, anthropic.APIError)


def assert_refunded(account):
    assert account.balance() == {"spendable": 100_000, "allowance": 100_000, "credit": 0}
    assert {(request["status"], request["billed_tokens"]) for request in account.requests()} == {("failed", 0)}


@each_endpoint
@plain_and_streamed
def test_an_error_status_is_passed_on_and_refunded(account, endpoint, stream):
    for status in (400, 429, 500):
        with pytest.raises(SDK_ERRORS) as caught:
            account.call(endpoint, stream=stream, status=status)
        reply = caught.value.response
        assert (reply.status_code, reply.headers["retry-after"]) == (status, "7")
        assert reply.json() == {"error": {"message": "refused, with Bearer [hidden]", "type": "mock", "code": "c"}}
    assert_refunded(account)


@plain_and_streamed
@pytest.mark.parametrize(
    ("model", "script", "status"),
    [
        (STARTER, {"status": 307}, 502),
        (STARTER, {"status": 401}, 502),
        (STARTER, {"cut": True}, 502),
        (STARTER, {"raw": ["<html>"]}, 502),
        (STARTER, {"raw": ['{"error": "out of memory"}']}, 502),
        ("unreachable", {}, 503),
        ("impatient", {"hold": "for ever"}, 504),
    ],
    ids=str,
)
def test_a_fault_before_any_reply_is_a_gateway_error_and_refunded(account, upstream, stream, model, script, status):
    reply = account.post(CHAT, model, stream=stream, mock=script)
    assert reply.status_code == status
    assert "127.0.0.1" not in reply.text
    assert all(seen.path in ENDPOINTS for seen in upstream.seen)
    assert_refunded(account)


def test_a_plain_reply_that_is_cut_is_refunded(account):
    assert account.post(CHAT, mock={"cut": True, "after": 0}).status_code == 502
    assert_refunded(account)


@each_endpoint
def test_a_stream_that_is_cut_before_any_output_is_refunded(account, endpoint):
    with pytest.raises(SDK_ERRORS, match="broke off"):
        list(account.call(endpoint, stream=True, cut=True, after=0))
    assert_refunded(account)


@each_endpoint
def test_a_stream_that_is_cut_pays_for_what_was_delivered(account, upstream, endpoint, tokens, prompt_tokens):
    events = account.call(endpoint, stream=True, hold=account.name, cut=True, after=3)
    upstream.release(account.name)
    with pytest.raises(SDK_ERRORS, match="broke off"):
        list(events)
    [request] = account.requests()
    # Only Messages gives the input's usage ahead of the output.
    assert request["input_tokens"] == (1000 if endpoint == MESSAGES else prompt_tokens)
    assert (request["status"], request["output_tokens"]) == ("cut", tokens("".join(PIECES[:3])))
    assert account.balance()["spendable"] == 100_000 - request["billed_tokens"] < 100_000


def test_a_stream_that_falls_silent_is_ended(account):
    with pytest.raises(openai.APIError, match="in time"):
        list(account.call(CHAT, "impatient", budget=50, stream=True, hold="for ever", after=2))
    assert account.balance()["spendable"] == 100_000 - price(0, len("".join(PIECES[:2])))


def test_a_caller_that_stops_reading_has_hung_up():
    async def never(*_):
        await asyncio.Future()

    async def write():
        caller = Downstream(receive=never, send=never)
        await caller.write(b"data: {}\n\n", patience=0.01)
        await caller.gone()
        return caller.has_left

    assert asyncio.run(asyncio.wait_for(write(), 30))


ERROR = {"message": f"no memory, with {UPSTREAM_KEY}", "type": "server_error"}
OUTPUT = {"choices": [{"index": 0, "delta": {"content": "Hello"}}]}


@pytest.mark.parametrize(
    ("endpoint", "events", "status"),
    [
        (CHAT, [{"choices": [{"delta": {"role": "assistant"}}]}, {"error": ERROR}], "failed"),
        (CHAT, [OUTPUT, {"error": ERROR}], "cut"),
        (MESSAGES, [{"type": "ping"}, {"type": "error", "error": ERROR}], "failed"),
        (RESPONSES, [{"type": "response.created"}, {"type": "error", "message": ERROR["message"]}], "failed"),
        (
            RESPONSES,
            [{"type": "response.created"}, {"type": "response.failed", "response": {"error": ERROR}}],
            "failed",
        ),
    ],
)
def test_an_error_event_ends_the_stream(account, endpoint, events, status):
    text = account.post(endpoint, stream=True, mock={"raw": ["".join(map(sse, events))]}).text
    assert text.startswith(sse(events[0]))
    assert "no memory, with [hidden]" in text.strip().rpartition("\n\n")[2]
    [request] = account.requests()
    assert (request["status"], request["billed_tokens"] > 0) == (status, status == "cut")


def test_a_stream_that_just_stops_is_complete_only_if_the_model_had_finished(account):
    finish = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    assert account.post(CHAT, stream=True, mock={"raw": [sse(OUTPUT), sse(finish)]}).text.endswith("[DONE]\n\n")
    assert "cut off" in account.post(CHAT, stream=True, mock={"raw": [sse(OUTPUT)]}).text
    assert [request["status"] for request in account.requests()] == ["cut", "completed"]


def test_a_last_event_without_its_blank_line_is_read(account):
    completed = {"type": "response.completed", "response": {"usage": {"input_tokens": 50, "output_tokens": 5}}}
    events = list(account.call(RESPONSES, stream=True, raw=[sse(completed).removesuffix("\n")]))
    assert events[-1].response.usage.input_tokens == 50
    assert (account.settled()["status"], account.balance()["spendable"]) == ("completed", 100_000 - 14)


@pytest.mark.parametrize("fault", [f"error: {json.dumps(ERROR)}\n\n", sse({"object": "error", "message": "no"})])
def test_a_chat_stream_that_is_done_with_nothing_has_failed(account, fault):
    with pytest.raises(openai.APIError, match="cut off"):
        list(account.call(CHAT, stream=True, raw=[fault, "data: [DONE]\n\n"]))
    assert_refunded(account)


def test_a_stream_that_waits_on_its_upstream_gets_keep_alives_and_a_refund(account, upstream):
    with account.open(CHAT, stream=True, mock={"hold": account.name, "status": 500}) as link:
        assert read_until(link, b": keep-alive\n\n", times=2).startswith(b"HTTP/1.1 200")
        upstream.release(account.name)
        read_until(link, b'"refused, with Bearer [hidden]"')
    assert_refunded(account)


@each_endpoint
def test_the_upstream_gets_its_own_key_and_nothing_of_the_callers(meter, account, upstream, endpoint):
    headers = account.headers | {"x-api-key": account.key, "cookie": "a=b", "anthropic-beta": "b1", "x-other": "1"}
    for model in (STARTER, "by-the-call"):
        reply = meter.server.post(f"{endpoint}?key=1", {"model": model}, headers=headers).raise_for_status()
        assert "set-cookie" not in reply.headers
    keyed, keyless = (seen.headers for seen in upstream.seen[-2:])
    plain = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
    assert keyless.keys() - plain == ({"anthropic-beta"} if endpoint == MESSAGES else set())
    assert keyed["authorization"] == f"Bearer {UPSTREAM_KEY}"
    assert account.key not in str(keyed)


def test_the_body_reaches_the_upstream_as_it_was_written(meter, account, upstream):
    tools = '[{"z": 1.0, "a": 18446744073709551617, "é": "\\u00e9"}]'
    body = f'\ufeff{{"model": "SMALL", "max_tokens": 9999, "tools": {tools}, "max_tokens": 5}}'
    headers = account.headers | {"content-type": "application/json"}
    meter.server.client.post(CHAT, content=body.encode(), headers=headers).raise_for_status()
    assert upstream.seen[-1].raw.decode() == f'{{"model":"{STARTER}","max_tokens":5,"tools":{tools}}}'
    long = [{"role": "user", "content": "long " * 100_000}]
    account.post(CHAT, "Uncountable", messages=long).raise_for_status()
    assert upstream.seen[-1].body == {"model": "its-own-name", "max_tokens": 4096, "messages": long}


@pytest.mark.parametrize(
    ("content", "kind", "status"),
    [
        (b"{", "application/json", 400),
        (b"[]", "application/json", 422),
        (b"{}", "application/json", 400),
        (b'{"model": "nobody"}', "application/json", 400),
        (b'{"model": "small", "a": "\\ud800"}', "application/json", 400),
        (b'{"model": "small"}', "text/plain", 415),
        (b" " * (32 * 2**20 + 1), "application/json", 413),
    ],
    ids=range(7),
)
def test_a_bad_body_costs_nothing(meter, account, content, kind, status):
    reply = meter.server.client.post(MESSAGES, content=content, headers=account.headers | {"content-type": kind})
    assert (reply.status_code, reply.json()["type"]) == (status, "error")
    assert account.requests() == []


def test_no_prompt_reply_or_key_is_stored_or_logged(meter, account):
    account.call(CHAT, usage=None)
    for status in (401, 500):
        account.post(CHAT, mock={"status": status})
    stored = b"".join(path.read_bytes() for path in meter.config.parent.glob("meter.db*") if path.is_file())
    assert account.name.encode() in stored
    for secret in (PROMPT[0]["content"], "".join(PIECES), account.key[-48:], UPSTREAM_KEY):
        assert secret.encode() not in stored
        assert secret not in meter.server.log + meter.server.output
    assert "internal fault" not in meter.server.log


@given(st.lists(st.text(), max_size=5), st.sampled_from(["\n", "\r\n"]), st.integers(1, 40))
def test_events_are_found_wherever_the_stream_is_split(texts, line_end, size):
    data = [json.dumps(text, ensure_ascii=False).encode() for text in texts]
    stream = b"".join(b"event: e\ndata: %s\n\n" % item for item in data).replace(b"\n", line_end.encode())
    splitter = EventSplitter()
    events = [event for start in range(0, len(stream), size) for event in splitter.feed(stream[start : start + size])]
    assert [event.data for event in events] == data
