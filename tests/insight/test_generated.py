"""Explain adds up and fit fits, on generated requests of all three formats, for every built-in family.

ZENBAT_TEST_CASES=N asks for more requests for each model.
"""

import os
from itertools import islice
from random import Random

import pytest

from support.reference import COUNTING_MODELS
from zenbat import InvalidRequest
from zenbat.insight import DoesNotFit, explain, fit
from zenbat.requests import read_request
from zenbat.testing.generator import cases

CASES = int(os.environ.get("ZENBAT_TEST_CASES", 60))


def counted_cases(counter, seed):
    counted = 0
    for format, body in islice(cases(seed, images=True), CASES):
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


@pytest.mark.parametrize("model", COUNTING_MODELS)
def test_explain_adds_up(registry, model):
    counter = registry.counter(model)
    for format, body, count in counted_cases(counter, seed=1):
        explanation = explain(counter, body, format, pieces=100_000)
        assert sum(part.tokens for part in explanation.parts) == explanation.tokens == count, body
        assert min(part.tokens for part in explanation.parts) >= 0, body
        assert explanation.uncounted == count.uncounted, body
        assert "".join(piece.text for piece in explanation.pieces) == explanation.prompt, body


@pytest.mark.parametrize("model", COUNTING_MODELS)
def test_fit_fits(registry, model):
    counter, random, trimmed = registry.counter(model), Random(0), 0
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
