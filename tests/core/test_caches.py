"""The cache never changes a count."""

import random
from itertools import pairwise

import pytest

import zenbat
from support import reference as ref
from support.tiny import AWKWARD_SECTIONS, AWKWARD_TOKENS, added, tokenizer_json, tool, user
from zenbat.requests import read_request
from zenbat.tokenizers.count_cache import CountCache, PromptCounter
from zenbat.tokenizers.stretches import separators
from zenbat.tokenizers.tokenizer_json import JsonEncoder


def check_stretches(encoder, rounds):
    """Texts dense in added tokens, their fragments and spaces, cut at every separator that may be used."""
    rng, cache = random.Random(0), CountCache(2**20)
    usable = separators(encoder, [token.text for token in encoder.added_tokens])
    for _ in range(rounds):
        separator, other = rng.choices(usable, k=2)
        tokens = [separator, separator, separator, other] + [rng.choice(encoder.added_tokens).text for _ in range(4)]
        fragments = [cut for token in tokens[2:] for cut in (token[:-1], token[1:])]
        atoms = [*tokens, *tokens, *fragments, " ", "  ", "\n", "a", "b", " ab", "1", "e", "\u0301", "你", ">"]
        counter = PromptCounter(encoder, cache, [separator, other], stretch_chars=rng.choice([1, 1, 20]))
        for _ in range(10):
            text = "".join(rng.choices(atoms, k=12))
            cuts = sorted(rng.choices(range(len(text) + 1), k=rng.randrange(5)))
            unjoined = tuple(text[start:end] for start, end in pairwise([0, *cuts, len(text)]))
            # A stretch is noted, then kept, then found.
            counts = [counter.count(prompt) for prompt in (text, unjoined) * 3]
            assert counts == [len(encoder.encode(text))] * 6, (separator, unjoined)


@pytest.mark.parametrize("sections", AWKWARD_SECTIONS.values(), ids=AWKWARD_SECTIONS)
def test_stretches_on_tokenizers_that_strip_or_add_spaces(sections):
    check_stretches(JsonEncoder(tokenizer_json(AWKWARD_TOKENS, **sections)), rounds=500)


@pytest.mark.parametrize("model_id", [*ref.COUNTING_MODELS, *ref.with_data([ref.MIMO_PRO])])
def test_stretches_on_every_vocabulary(registry, model_id):
    check_stretches(registry.counter(model_id).encoder, rounds=100)


def test_stretches_that_look_alike_keep_their_own_counts():
    encoder = JsonEncoder(tokenizer_json([added("<s>")]))
    counter = PromptCounter(encoder, CountCache(2**20), ["<s>"], stretch_chars=1)
    # They differ only where the key takes no sample: "ab" is one token, and "xx" two.
    assert [counter.count(f"x{pair}{'x' * 5000}") for pair in ("ab", "ab", "xx", "ab")] == [5002, 5002, 5003, 5002]


def spy_on(encoder, monkeypatch):
    """The texts of each call that reaches the encoder."""
    counted, count_each = [], encoder.count_each
    monkeypatch.setattr(
        encoder, "count_each", lambda texts, special: counted.append(texts) or count_each(texts, special)
    )
    return counted


def test_an_opening_is_kept_at_once_and_a_history_once_it_comes_again(monkeypatch):
    encoder, cache = JsonEncoder(tokenizer_json([added("<s>")])), CountCache(2**20)
    counted = spy_on(encoder, monkeypatch)
    counter = PromptCounter(encoder, cache, ["<s>"], stretch_chars=1)
    turns = ["<s>" + letter * 20_001 for letter in "tuvwxyz"]
    counter.count(tuple(turns[:5]))
    assert cache.entries.currsize < 80_000
    assert [counter.count(tuple(turns[:length])) for length in (5, 6, 7)] == [100_010, 120_012, 140_014]
    assert counted == [turns[:5], turns[3:5], [turns[5]], [turns[6]]]


@pytest.mark.parametrize("model_id", ref.COUNTING_MODELS)
def test_a_shared_system_prompt_and_tools_are_tokenized_once(registry, model_id, monkeypatch):
    counter = registry.counter(model_id)
    tools = [tool(f"tool{index}", description="Shared words. " * 200) for index in range(15)]
    system = {"role": "system", "content": "Shared rules. " * 400}
    counter.count({"messages": [system, user("A first question")], "tools": tools})
    counted = spy_on(counter.encoder, monkeypatch)
    counter.count({"messages": [system, user(f"A question for {model_id}. " * 10)], "tools": tools})
    assert counted and not any("Shared" in text for texts in counted for text in texts)


def test_token_ids_count_one_each():
    counter = PromptCounter(JsonEncoder(tokenizer_json([added("<s>")])), CountCache(), [])
    assert counter.count([7, zenbat.Segment("<s>ab"), 0, zenbat.Segment("<s>" * 30, special=False), 7]) == 95


@pytest.mark.parametrize("model_id", ref.COUNTING_MODELS)
def test_a_growing_chat_counts_as_its_whole_prompt(registry, model_id):
    counter, rng, messages = registry.counter(model_id), random.Random(1), []
    for _ in range(8):
        words = " ".join(rng.choices(["count", "42", "你好", "\n", "é", "</think>", "<|im_end|>"], k=1500))
        messages += [{"role": "assistant", "content": "Done.", "reasoning": words[:900]}, user(words)]
        assert counter.count(messages) == len(counter.encode_prompt(counter.render(read_request(messages))))


def test_the_cache_is_bounded_in_bytes_and_keeps_what_is_used(monkeypatch):
    encoder, cache = JsonEncoder(tokenizer_json()), CountCache(100_000)
    texts = ["x" * (10_000 + index) for index in range(100)]
    for text in texts:
        cache.count(encoder, [(text,), (texts[0],)], True, opening=2)
        assert cache.entries.currsize <= 100_000
    counted = spy_on(encoder, monkeypatch)
    cache.count(encoder, [(text,) for text in texts], True)
    assert counted == [texts[1:92]]
