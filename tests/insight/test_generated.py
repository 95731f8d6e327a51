"""Explain adds up and fit fits, on generated requests of all three formats, for every built-in family.

ZENBAT_TEST_CASES=N asks for more requests for each model.
"""

import json
import os
from copy import replace
from itertools import islice
from random import Random

import pytest

from support.reference import COUNTING_MODELS, HY3, LAGUNA, MODEL_DIR, with_data
from support.toy_models import InCode, Words, say
from zenbat import InvalidRequest, Registry, Settings
from zenbat.insight import DoesNotFit, explain, fit
from zenbat.requests import read_request
from zenbat.testing.generator import cases

CASES = int(os.environ.get("ZENBAT_TEST_CASES", 60))
STRICT = ["openai/gpt-oss-20b", "mistralai/Mistral-Nemo-Instruct-2407"]


@pytest.fixture(params=[*COUNTING_MODELS, *with_data([HY3, LAGUNA, *STRICT])])
def counter(request, registry):
    if request.param in (HY3, LAGUNA):
        # The data has their formats, but not their vocabularies.
        model = replace(registry.resolve(request.param), tokenizer=InCode(Words))
        return Registry([model], Settings(model_dir=MODEL_DIR)).counter(model.id)
    return registry.counter(request.param)


def counted_cases(counter, seed):
    counted = 0
    for format, body in islice(cases(seed, images=True, strict=counter.model.id in STRICT), CASES):
        try:
            count = counter.count(body, format)
        except InvalidRequest:
            continue
        counted += 1
        yield format, body, count
    assert counted > CASES / 2


def with_long_results(value, random):
    """The generator's texts are too short to be shortened."""
    if isinstance(value, list):
        return [with_long_results(item, random) for item in value]
    if not isinstance(value, dict):
        return value
    key = "output" if "output" in value else "content" if {"tool_call_id", "tool_use_id"} & value.keys() else None
    longer = {key: value[key] + " long 结果" * random.randrange(400)} if isinstance(value.get(key), str) else {}
    return {key: with_long_results(item, random) for key, item in value.items()} | longer


def unpaired(body, format):
    messages = read_request(body, format).messages
    calls = {call.id for message in messages for call in message.calls}
    return calls ^ {message.call_id for message in messages if message.role == "tool"}


def test_explain_adds_up(counter):
    for format, body, count in counted_cases(counter, seed=1):
        explanation = explain(counter, body, format, pieces=100_000)
        assert sum(part.tokens for part in explanation.parts) == explanation.tokens == count, body
        assert min(part.tokens for part in explanation.parts) >= 0, body
        assert explanation.uncounted == count.uncounted, body
        assert "".join(piece.text for piece in explanation.pieces) == explanation.prompt, body


def test_fit_fits(counter):
    random, trimmed = Random(0), 0
    for format, body, _ in counted_cases(counter, seed=2):
        body = with_long_results(body, random)
        budget = int(counter.count(body, format) * random.uniform(0.5, 1))
        options = {"keep_first": random.random() < 0.5, "shorten_results": random.random() < 0.5}
        try:
            fitted = fit(counter, body, budget, format, allow_uncounted=True, **options)
        except DoesNotFit as error:
            assert fit(counter, body, error.tokens, format, allow_uncounted=True, **options).tokens <= error.tokens
            continue
        trimmed += 1
        count = counter.count(fitted.request, format)
        assert (fitted.tokens, fitted.uncounted) == (count, count.uncounted), body
        assert (budget - 200 if fitted.shortened else 0) <= count <= budget, body
        assert read_request(fitted.request, format).tools == read_request(body, format).tools, body
        assert unpaired(body, format) or not unpaired(fitted.request, format), body
    assert trimmed > CASES / 12


@pytest.mark.parametrize("format", ["chat", "responses"])
def test_the_template_takes_none_of_an_agents_text(counter, format):
    def template_tokens(text):
        function = {"name": "a_tool_with_a_long_name", "arguments": json.dumps({"é": text}, separators=(",", ":"))}
        step = [
            say("assistant", None, tool_calls=[{"id": "abcdefghi", "function": function}]),
            say("tool", text, tool_call_id="abcdefghi"),
        ]
        if format == "responses":
            step = [{"type": "function_call", **function}, {"type": "function_call_output", "output": text}]
            step = [item | {"call_id": "abcdefghi"} for item in step]
        history = [say("system", text), say("user", text), *step, say("assistant", text), say("user", text)]
        return explain(counter, {"messages" if format == "chat" else "input": history}).parts[-1].tokens

    assert template_tokens("the lazy dog " * 100 + "end") == pytest.approx(template_tokens("x"), abs=8)
