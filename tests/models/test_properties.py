"""What must hold for every model."""

import copy
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zenbat
from support import reference as ref
from support.strategies import damaged, json_values, twins
from support.tiny import prompt, texts

FORMATS = [ref.STARTER, ref.DEEPSEEK, ref.KIMI_K3]
FORMATS += ref.with_data([ref.GLM, ref.HY3, ref.INKLING, ref.KIMI_K26, ref.LAGUNA, ref.MIMO, ref.MINIMAX, ref.NEMOTRON])
OPTIONS = ["reasoning_effort", "thinking", "enable_thinking", "thinking_effort", "thinking_mode", "model_identity"]


@pytest.mark.parametrize("model_id", FORMATS)
@given(twins(plain=True))
@settings(max_examples=30)
def test_the_two_request_formats_agree(registry, model_id, bodies):
    counter, (chat, messages) = registry.counter(model_id), bodies
    untouched = copy.deepcopy(bodies)
    assert prompt(counter, chat, "chat") == prompt(counter, messages, "messages")
    assert bodies == untouched


@pytest.mark.parametrize("model_id", FORMATS)
@given(twins(), st.booleans())
@settings(max_examples=30)
def test_more_text_never_goes_missing(registry, model_id, bodies, as_part):
    body, expected = copy.deepcopy(bodies[0]), []
    for index, message in enumerate(body["messages"]):
        if message["role"] != "assistant":
            expected.append(f"MORE{index}TEXT")
            parts = message["content"] if isinstance(message["content"], list) else texts(message["content"])
            if as_part:
                message["content"] = parts + texts(expected[-1])
            else:
                message["content"] = parts[0]["text"] + expected[-1]
    rendered = prompt(registry.counter(model_id), body)
    assert [text for text in expected if rendered.count(text) != 1] == []


@pytest.mark.parametrize("model_id", FORMATS)
@given(damaged(twins().flatmap(st.sampled_from)), st.dictionaries(st.sampled_from(OPTIONS), json_values, max_size=2))
@settings(max_examples=60)
def test_a_damaged_request_gets_a_prompt_or_a_clear_error(registry, model_id, body, options):
    for format in ("chat", "messages"):
        with suppress(zenbat.InvalidRequest):
            assert isinstance(prompt(registry.counter(model_id), body | {"chat_template_kwargs": options}, format), str)
