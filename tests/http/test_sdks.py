"""The official SDKs against a running server."""

from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest

from support.reference import STARTER
from support.server import KEY, chat


@pytest.fixture(scope="module")
def claude(server):
    with anthropic.Anthropic(base_url=server.url, api_key=KEY, max_retries=0) as client:
        yield client


@pytest.fixture(scope="module")
def gpt(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=KEY, max_retries=0) as client:
        yield client


def test_anthropic_counts(claude, hello_ids):
    for messages in (claude.messages, claude.beta.messages):
        assert messages.count_tokens(**chat(STARTER, "Hello")).input_tokens == len(hello_ids)


def test_fifty_counts_at_once(claude):
    def count(size):
        return claude.messages.count_tokens(**chat("Org/Bytes", "a" * size)).input_tokens

    sizes = range(0, 50_000, 1000)
    with ThreadPoolExecutor(50) as pool:
        assert list(pool.map(count, sizes)) == list(sizes)


def test_openai_counts(gpt, hello_ids):
    reply = gpt.responses.input_tokens.count(model=STARTER, input="Hello")
    assert reply.to_dict() == {"object": "response.input_tokens", "input_tokens": len(hello_ids)}
    assert gpt.post("/tokenize", body=chat(STARTER, "Hello"), cast_to=object)["tokens"] == len(hello_ids)


def test_openai_counts_instructions_and_outputs(gpt):
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "ab"}]},
        {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "1", "output": "cdef"},
    ]
    # Seven bytes, and the tokenizer's start token, which the engine adds on this route.
    assert gpt.responses.input_tokens.count(model="Org/Bytes", instructions="z", input=items).input_tokens == 8


@pytest.mark.parametrize("field", ["previous_response_id", "conversation"])
def test_stored_state_is_refused(gpt, field):
    with pytest.raises(openai.BadRequestError, match=field):
        gpt.responses.input_tokens.count(model=STARTER, input="Hello", **{field: "id_1"})


def test_both_list_models(claude, gpt):
    assert STARTER in [model.id for model in claude.models.list()]
    assert [model.id for model in gpt.models.list()] == [model.id for model in claude.models.list()]
    assert claude.models.retrieve(STARTER.lower()).created_at.year == 1970
    assert gpt.models.retrieve("org/bytes").id == "Org/Bytes"


@pytest.mark.parametrize(
    ("error", "key", "model", "content"),
    [
        ("AuthenticationError", "wrong", STARTER, "a"),
        ("BadRequestError", KEY, "nope", "a"),
        ("BadRequestError", KEY, "Only-Tokenize", "a"),
        ("UnprocessableEntityError", KEY, STARTER, 5),
        ("InternalServerError", KEY, "Missing", "a"),
    ],
)
def test_error_classes(claude, gpt, error, key, model, content):
    with pytest.raises(getattr(anthropic, error)):
        claude.with_options(api_key=key).messages.count_tokens(**chat(model, content))
    with pytest.raises(getattr(openai, error)):
        gpt.with_options(api_key=key).responses.input_tokens.count(model=model, input=content)


def test_not_found(claude, gpt):
    for client, error in ((claude, anthropic.NotFoundError), (gpt, openai.NotFoundError)):
        with pytest.raises(error):
            client.models.retrieve("nope")
