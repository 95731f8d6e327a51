"""The meter in front of a real llama-server."""

import pytest

from support.llama import llama_server, needs_llama
from support.meter import (
    BUDGET_FIELD,
    PROMPT,
    UPSTREAM_KEY,
    free_port,
    metered,
    model_table,
    read_until,
    write_settings,
)
from support.reference import STARTER
from support.upstream import CHAT, ENDPOINTS, MESSAGES, RESPONSES

pytestmark = needs_llama

SYSTEM = "Answer in Basque."
TURNS = [
    {"role": "user", "content": "How many zebras are there in 東京? 🦓"},
    {"role": "assistant", "content": "Hamabi."},
    {"role": "user", "content": "def count(n):\n    return n + 12345"},
]
CONVERSATIONS = {
    CHAT: {"messages": [{"role": "system", "content": SYSTEM}, *TURNS]},
    MESSAGES: {"system": SYSTEM, "messages": TURNS},
    RESPONSES: {"instructions": SYSTEM, "input": [turn | {"type": "message"} for turn in TURNS]},
}


@pytest.fixture(scope="module")
def meter(tmp_path_factory, registry):
    folder = tmp_path_factory.mktemp("llama")
    with (
        llama_server(folder, registry, free_port(), UPSTREAM_KEY) as url,
        metered(
            write_settings(folder, url, model_table("untokenized", url, f"upstream_key = '{UPSTREAM_KEY}'"))
        ) as meter,
    ):
        yield meter


def reported_input(endpoint, reply, stream):
    if stream:
        events = list(reply)
        reply = events[-1].response if endpoint == RESPONSES else events[-2 if endpoint == MESSAGES else -1]
    if endpoint == MESSAGES:
        assert reply.usage.cache_creation_input_tokens == 0
        return reply.usage.input_tokens + reply.usage.cache_read_input_tokens
    return reply.usage.prompt_tokens if endpoint == CHAT else reply.usage.input_tokens


@pytest.mark.parametrize("endpoint", ENDPOINTS)
@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
def test_our_count_equals_the_reported_input(account, endpoint, stream):
    conversation = CONVERSATIONS[endpoint]
    counting = {CHAT: "/v1/tokenize", MESSAGES: "/v1/messages/count_tokens", RESPONSES: "/v1/responses/input_tokens"}
    count = account.post(counting[endpoint], **{"messages": None, **conversation}).raise_for_status().json()
    reply = account.call(endpoint, budget=7, stream=stream, extra=conversation)
    ours = count["tokens" if endpoint == CHAT else "input_tokens"]
    assert reported_input(endpoint, reply, stream) == ours
    [request] = account.requests()
    assert (request["basis"], request["input_tokens"], request["output_tokens"]) == ("upstream", ours, 7)
    assert account.balance()["spendable"] == 100_000 - request["billed_tokens"] < 100_000


@pytest.mark.parametrize("endpoint", ENDPOINTS)
def test_the_engines_own_fields_do_not_raise_the_budget(account, endpoint):
    more = {"n_predict": 50, "n_cmpl": 2} | ({} if endpoint == CHAT else {"max_completion_tokens": 50, "n": 2})
    account.call(endpoint, budget=3, extra=more)
    assert account.settled()["output_tokens"] == 3


def test_both_of_two_choices_are_charged(account):
    reply = account.openai.chat.completions.create(model=STARTER, messages=PROMPT, max_tokens=5, n=2)
    assert (len(reply.choices), account.settled()["output_tokens"]) == (2, 10)


LONG = [{"type": "message", "role": "user", "content": "Count the zebras of Bilbao. " * 100}]
# The event at which a client knows that the model has finished.
FINISHED = {CHAT: b'"finish_reason":"length"', MESSAGES: b"content_block_stop", RESPONSES: b"response.output_text.done"}
OUTPUT = {CHAT: b'"content":" ', MESSAGES: b"text_delta", RESPONSES: b"event: response.output_text.delta"}


def on_a_cached_prompt(account, endpoint, budget):
    """A stream, and the bill of the same prompt's reply of 7 tokens."""
    fields = {"input" if endpoint == RESPONSES else "messages": LONG, "id_slot": 0}
    for _ in range(2):
        account.call(endpoint, budget=7, extra=fields)
    whole = account.settled()
    assert whole["cached_tokens"] > 0.9 * whole["input_tokens"] > 600
    return account.open(endpoint, stream=True, **fields, **{BUDGET_FIELD[endpoint]: budget}), whole


@pytest.mark.parametrize("endpoint", ENDPOINTS)
def test_a_caller_that_leaves_when_the_model_has_finished_pays_as_one_that_stays(account, endpoint):
    stream, whole = on_a_cached_prompt(account, endpoint, 7)
    with stream as link:
        read_until(link, FINISHED[endpoint])
    request = account.settled()
    assert request == whole | {"id": request["id"]} != whole


@pytest.mark.parametrize("endpoint", ENDPOINTS)
def test_a_hang_up_pays_for_what_was_reported_and_stops_the_model(account, endpoint):
    stream, whole = on_a_cached_prompt(account, endpoint, 7000)
    with stream as link:
        read_until(link, OUTPUT[endpoint], times=10)
    request = account.settled()
    assert (request["status"], request["input_tokens"]) == ("hung_up", whole["input_tokens"])
    # A Responses stream has no usage before its end.
    assert request["cached_tokens"] == (0 if endpoint == RESPONSES else whole["cached_tokens"])
    assert 10 <= request["output_tokens"] < 7000
    assert account.meter.audit() == []


@pytest.mark.parametrize("endpoint", [CHAT, MESSAGES])
def test_a_hang_up_on_a_model_with_no_tokenizer_is_charged_by_the_engine(account, endpoint, prompt_tokens):
    with account.open(endpoint, "untokenized", stream=True, max_tokens=60) as link:
        read_until(link, OUTPUT[endpoint])
    request = account.settled()
    assert (request["basis"], request["input_tokens"]) == ("upstream", prompt_tokens)
    assert 1 <= request["output_tokens"] <= 60
