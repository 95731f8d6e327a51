"""One request: what is reserved, what is charged, and what the reply says."""

import json

import pytest

from support.meter import BUDGET_FIELD, CHARGE, PROMPT, QUOTA, price, read_until, scripted
from support.reference import STARTER
from support.server import wait_for
from support.upstream import CHAT, ENDPOINTS, MESSAGES, PIECES, RESPONSES, SCRIPT, sse

each_endpoint = pytest.mark.parametrize("endpoint", ENDPOINTS)
plain_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def complete(account, endpoint, stream, **script):
    """The reply's text, and its usage as (input, cached, output), as the SDK reads them."""
    if endpoint == MESSAGES and stream:
        body = {"model": STARTER, "messages": PROMPT, "max_tokens": 4096, "extra_body": scripted(script)}
        with account.anthropic.messages.stream(**body) as events:
            reply = events.get_final_message()
    else:
        reply = account.call(endpoint, stream=stream, **script)
    if endpoint == MESSAGES:
        usage = reply.usage
        assert usage.cache_creation_input_tokens == 0
        cached = usage.cache_read_input_tokens
        return reply.content[0].text, (usage.input_tokens + cached, cached, usage.output_tokens)
    if endpoint == RESPONSES:
        reply = list(reply)[-1].response if stream else reply
        usage = reply.usage
        return reply.output_text, (usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens)
    chunks = list(reply) if stream else [reply]
    text = (
        "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        if stream
        else reply.choices[0].message.content
    )
    usage = chunks[-1].usage
    return text, (usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens, usage.completion_tokens)


@each_endpoint
@plain_and_streamed
def test_the_upstreams_usage_is_charged_and_shown(account, endpoint, stream):
    assert complete(account, endpoint, stream) == ("".join(PIECES), (1000, 400, 500))
    # No waiting: settling ends before the reply's last byte.
    assert account.balance() == {"spendable": 100_000 - CHARGE, "allowance": 100_000 - CHARGE, "credit": 0}
    [request] = account.requests()
    assert request == request | {
        "time": "2030-05-10T12:00:00Z",
        "endpoint": endpoint,
        "model": STARTER,
        "status": "completed",
        "basis": "upstream",
        "cached_tokens": 400,
        "billed_tokens": CHARGE,
        "cost": "0.00268",
    }


@each_endpoint
@plain_and_streamed
@pytest.mark.parametrize("usage", [None, [0, 0, 0], [10**30, 0, 1], [-5, 0, 1]], ids=str)
def test_without_usable_usage_our_count_is_charged_and_shown(account, endpoint, stream, usage, tokens, prompt_tokens):
    output = tokens("".join(PIECES))
    assert output < sum(map(tokens, PIECES))
    assert complete(account, endpoint, stream, usage=usage)[1] == (prompt_tokens, 0, output)
    assert account.balance()["spendable"] == 100_000 - price(prompt_tokens, output)
    assert account.settled()["basis"] == "tokenizer"


@plain_and_streamed
def test_without_usage_or_tokenizer_the_reservation_is_charged_at_the_output_price(account, stream):
    assert account.post(CHAT, "uncountable", max_tokens=777, stream=stream, mock={"usage": None}).status_code == 200
    assert (account.settled()["basis"], account.balance()["spendable"]) == ("reservation", 100_000 - price(0, 777))


@pytest.mark.parametrize(("usage", "charge"), [([2, 0, 0], 0), ([3, 0, 0], 1), ([24, 15, 0], 2), ([23, 13, 0], 3)])
def test_a_charge_is_rounded_to_a_whole_token(account, usage, charge):
    account.call(CHAT, usage=usage, pieces=[])
    assert account.balance()["spendable"] == 100_000 - charge


def test_without_a_cached_price_there_is_no_discount(account):
    account.call(CHAT, "uncountable")
    assert account.settled()["billed_tokens"] == price(1000, 500)


@pytest.mark.parametrize(
    ("endpoint", "usage"),
    [
        (CHAT, {"prompt_tokens": 1000, "prompt_cache_hit_tokens": 400, "prompt_cache_miss_tokens": 600}),
        (CHAT, {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 400, "cache_write_tokens": 250}}),
        (RESPONSES, {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 400, "cache_write_tokens": 250}}),
    ],
)
def test_deepseeks_cache_hits_are_read_and_cache_writes_are_ordinary_input(account, endpoint, usage):
    output = {"completion_tokens" if endpoint == CHAT else "output_tokens": 500}
    account.post(endpoint, mock={"raw": [json.dumps({"usage": usage | output})]}).raise_for_status()
    assert account.settled()["billed_tokens"] == CHARGE


@each_endpoint
def test_a_model_has_its_own_default_and_largest_budget(meter, upstream, endpoint):
    account, field = meter.account("pro"), BUDGET_FIELD[endpoint]
    for asked, sent in ((None, 32_000), (128_000, 128_000)):
        account.post(endpoint, "roomy", **{field: asked}).raise_for_status()
        assert upstream.seen[-1].body[field] == sent
    assert "from 1 to 128000" in account.post(endpoint, "roomy", **{field: 128_001}).text


def test_a_budget_is_lowered_to_what_the_context_has_left(account, upstream, prompt_tokens):
    # This tokenizer takes digits one by one.
    long = [{"role": "user", "content": PROMPT[0]["content"] + "1" * 150_000}]
    with account.open(CHAT, messages=long, max_tokens=65_536, mock={"hold": account.name}):
        [seen] = wait_for(lambda: upstream.holding(account.name))
        assert seen.body["max_tokens"] == account.reserved() == 10_000 - prompt_tokens
        upstream.release(account.name)


@each_endpoint
def test_a_reply_never_shows_the_charge(account, endpoint):
    reply = account.post(endpoint)
    assert str(CHARGE) not in reply.text
    assert reply.headers["x-request-id"] == account.settled()["id"]


@pytest.mark.parametrize("options", [None, {"include_usage": False}, {"include_usage": True}])
def test_a_chat_streams_usage_is_in_the_last_chunk_before_done(account, upstream, options):
    *_, last, done = account.post(CHAT, stream=True, stream_options=options).text.strip().split("\n\n")
    chunk = json.loads(last.removeprefix("data: "))
    assert (chunk["usage"]["prompt_tokens"], done) == (1000, "data: [DONE]")
    assert (chunk["choices"] == []) == (options == {"include_usage": True})
    assert upstream.seen[-1].body["stream_options"] == {"include_usage": True, "continuous_usage_stats": True}


@each_endpoint
def test_the_default_budget_is_reserved_and_sent(account, upstream, endpoint):
    with account.open(endpoint, mock={"hold": account.name}):
        [seen] = wait_for(lambda: upstream.holding(account.name))
        assert seen.body[BUDGET_FIELD[endpoint]] == 4096
        assert account.balance() == {"spendable": 100_000 - 4096, "allowance": 100_000, "credit": 0}
        upstream.release(account.name)


def test_twenty_open_requests_hold_81920(account, upstream):
    streams = [account.call(CHAT, stream=True, hold=account.name, after=1) for _ in range(20)]
    assert account.balance()["spendable"] == 100_000 - 81_920
    upstream.release(account.name)
    for stream in streams:
        list(stream)
    assert account.balance()["spendable"] == 100_000 - 20 * CHARGE


@each_endpoint
def test_a_budget_outside_the_range_is_a_400(account, upstream, endpoint):
    before = len(upstream.seen)
    for field in {BUDGET_FIELD[endpoint], *(["max_completion_tokens"] if endpoint == CHAT else [])}:
        for budget in (0, -1, 65_537, 2**70, 1.5, "100", True, []):
            reply = account.post(endpoint, **{field: budget})
            assert (reply.status_code, reply.json()["error"]["message"].partition(":")[0]) == (400, field)
    assert (len(upstream.seen), account.requests()) == (before, [])
    for budget in (1, 65_536, None):
        assert account.post(endpoint, **{BUDGET_FIELD[endpoint]: budget}).status_code == 200


@pytest.mark.parametrize(
    ("endpoint", "fields", "sent"),
    [
        (CHAT, {"max_completion_tokens": 9}, {"max_tokens": 9, "max_completion_tokens": 9}),
        (CHAT, {"max_tokens": 60_000, "max_completion_tokens": 9}, {"max_tokens": 9, "max_completion_tokens": 9}),
        (CHAT, {"max_tokens": 9, "max_completion_tokens": None}, {"max_tokens": 9}),
        (CHAT, {"max_tokens": 9, "n_predict": -1, "n_cmpl": 8, "best_of": 8, "MAX_TOKENS": 99}, {"max_tokens": 9}),
        (MESSAGES, {"max_tokens": 9, "max_completion_tokens": 99, "n": 8, "priority": -9}, {"max_tokens": 9}),
        (RESPONSES, {"max_output_tokens": 9, "max_tokens": 99, "max_new_tokens": 99}, {"max_output_tokens": 9}),
    ],
)
def test_no_field_gets_more_than_the_reserved_budget(account, upstream, endpoint, fields, sent):
    with account.open(endpoint, mock={"hold": account.name}, **fields):
        [seen] = wait_for(lambda: upstream.holding(account.name))
        assert {name: seen.body[name] for name in seen.body.keys() - {"model", "messages", "input", SCRIPT}} == sent
        assert account.reserved() == 9
        upstream.release(account.name)


@pytest.mark.parametrize(("field", "value"), [("background", True), ("stream", "true"), ("n", 0), ("n", "2")])
def test_fields_that_would_escape_the_meter_are_refused(account, field, value):
    reply = account.post(CHAT, **{field: value})
    assert (reply.status_code, reply.json()["error"]["message"].partition(":")[0]) == (400, field)


@plain_and_streamed
def test_every_choice_is_reserved_and_charged(account, tokens, stream):
    assert account.post(CHAT, n=3, max_tokens=33_334).json()["error"]["message"] == QUOTA
    assert account.post(CHAT, "uncountable", n=2).status_code == 400
    account.post(CHAT, n=3, max_tokens=33_333, stream=stream).raise_for_status()
    assert account.settled()["billed_tokens"] == CHARGE
    # As llama.cpp does, the upstream reports one choice's output.
    one = tokens("".join(PIECES))
    account.post(CHAT, n=3, stream=stream, mock={"usage": [1000, 0, one]}).raise_for_status()
    assert account.settled()["billed_tokens"] == price(1000, 3 * one)


@each_endpoint
@pytest.mark.parametrize("delivered", [0, 3, 5])
def test_a_hang_up_pays_for_the_input_and_the_delivered_output(
    account, upstream, endpoint, delivered, tokens, prompt_tokens
):
    with account.open(endpoint, stream=True, mock={"hold": account.name, "after": delivered}) as link:
        read_until(link, PIECES[delivered - 1].encode() if delivered else b"data:")
    request, output = account.settled(), tokens("".join(PIECES[:delivered]))
    # Only Messages gives the input's usage ahead of the output.
    input, cached = (1000, 400) if endpoint == MESSAGES else (prompt_tokens, 0)
    assert (request["status"], request["input_tokens"], request["output_tokens"]) == ("hung_up", input, output)
    assert account.balance()["spendable"] == 100_000 - price(input, output, cached)
    wait_for(lambda: upstream.holding(account.name)[0].dropped)


def test_a_hang_up_keeps_a_cache_discount_that_was_granted(account, prompt_tokens):
    script = {"hold": account.name, "after": 0, "usage": [prompt_tokens, 30, 9]}
    with account.open(MESSAGES, stream=True, mock=script) as link:
        read_until(link, b"message_start")
    assert account.settled()["billed_tokens"] == price(prompt_tokens, 0, cached=30)


@pytest.mark.parametrize(
    "fields",
    [
        {"stream": False},
        {"stream": True, "messages": [{"role": "narrator", "content": "only the upstream takes this"}]},
        {"stream": True, "documents": [{"text": "we do not count this"}]},
        {"stream": True, "chat_template_kwargs": {"tools": [{"function": {"name": "nor_this"}}]}},
        {"stream": True, "include_reasoning": False},
        {"stream": True, "input_ids": [1, 2, 3]},
        {"stream": True, "messages": [{"role": "user", "content": [{"type": "file", "file": {"file_id": "a"}}]}]},
        {"stream": True, "model": "uncountable"},
    ],
    ids=[
        "plain",
        "unreadable",
        "unseen input",
        "unseen variables",
        "unseen output",
        "token ids",
        "uncounted",
        "no tokenizer",
    ],
)
def test_a_hang_up_that_we_could_not_count_pays_the_upstreams_usage(account, upstream, fields):
    with account.open(CHAT, max_tokens=1, mock={"hold": account.name, "after": 0}, **fields) as link:
        read_until(link, b"data:") if fields["stream"] else wait_for(lambda: upstream.holding(account.name))
    with pytest.raises(TimeoutError):
        wait_for(lambda: upstream.holding(account.name)[0].dropped, timeout=0.2)
    upstream.release(account.name)
    assert account.settled()["billed_tokens"] == (price(1000, 500) if "model" in fields else CHARGE)


def test_a_hang_up_on_a_request_that_the_upstream_then_refuses_is_refunded(account, upstream):
    unreadable = [{"role": "narrator", "content": "nobody takes this"}]
    with account.open(CHAT, messages=unreadable, mock={"hold": account.name, "status": 400}):
        wait_for(lambda: upstream.holding(account.name))
    with pytest.raises(TimeoutError):
        wait_for(lambda: upstream.holding(account.name)[0].dropped, timeout=0.2)
    upstream.release(account.name)
    assert (account.settled()["status"], account.balance()["spendable"]) == ("failed", 100_000)


THOUGHT, NAME, ARGUMENTS = "Let me think it over.", "get_weather", '{"city": "Bilbao"}'
CALL = {"index": 0, "function": {"name": NAME, "arguments": ARGUMENTS}}
AGENT_EVENTS = {
    CHAT: [
        {"choices": [{"index": 0, "delta": {"reasoning": THOUGHT, "reasoning_content": THOUGHT}}]},
        # A running total is not the reply's usage.
        {"choices": [{"index": 0, "delta": {}}], "usage": {"prompt_tokens": 1, "completion_tokens": 1}},
        {"choices": [{"index": 0, "delta": {"tool_calls": [CALL]}}]},
    ],
    MESSAGES: [
        {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": THOUGHT}},
        {"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "name": NAME, "input": {}}},
        {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": ARGUMENTS}},
    ],
    RESPONSES: [
        {"type": "response.reasoning_text.delta", "item_id": "a", "delta": THOUGHT},
        {"type": "response.output_item.added", "item": {"type": "function_call", "name": NAME}},
        {"type": "response.function_call_arguments.delta", "item_id": "b", "delta": ARGUMENTS},
    ],
}


@each_endpoint
def test_reasoning_and_tool_calls_are_output(account, endpoint, tokens):
    script = {"raw": ["".join(map(sse, AGENT_EVENTS[endpoint]))], "hold": account.name, "after": 0}
    with account.open(endpoint, stream=True, mock=script) as link:
        read_until(link, b"Bilbao")
    assert account.settled()["output_tokens"] == tokens(THOUGHT) + tokens(NAME) + tokens(ARGUMENTS)
