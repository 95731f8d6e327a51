"""No cache ever changes a count, a conversation or an error."""

import json
import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zenbat
from support import reference as ref
from support.strategies import damaged, twins
from support.tiny import AWKWARD_SECTIONS, AWKWARD_TOKENS, added, tokenizer_json, user
from zenbat.byte_cache import ByteCache
from zenbat.requests import parse_body, read_request
from zenbat.requests.sessions import Sessions
from zenbat.tokenizers.count_cache import PieceCache, PromptCounter, separators
from zenbat.tokenizers.tokenizer_json import JsonEncoder


def check_pieces(encoder, rounds):
    """Texts dense in added tokens, their fragments and spaces, cut at every separator that may be used."""
    rng, cache = random.Random(0), PieceCache(2**20)
    usable = separators(encoder)
    for _ in range(rounds):
        separator = rng.choice(usable)
        tokens = [separator] * 3 + [rng.choice(encoder.added_tokens).text for _ in range(4)]
        fragments = [cut for token in tokens[2:] for cut in (token[:-1], token[1:])]
        atoms = [*tokens, *tokens, *fragments, " ", "  ", "\n", "a", "b", " ab", "1", "e", "\u0301", "你", ">"]
        counter = PromptCounter(encoder, cache, separator, piece_chars=rng.choice([1, 1, 20]))
        for _ in range(10):
            text = "".join(rng.choices(atoms, k=12))
            cuts = sorted(rng.choices(range(len(text) + 1), k=rng.randrange(5)))
            unjoined = tuple(text[start:end] for start, end in pairwise([0, *cuts, len(text)]))
            # A piece is noted, then kept, then found.
            counts = [counter.count(prompt) for prompt in (text, unjoined) * 3]
            assert counts == [len(encoder.encode(text))] * 6, (separator, unjoined)


@pytest.mark.parametrize("sections", AWKWARD_SECTIONS.values(), ids=AWKWARD_SECTIONS)
def test_pieces_on_tokenizers_that_strip_or_add_spaces(sections):
    check_pieces(JsonEncoder(tokenizer_json(AWKWARD_TOKENS, **sections)), rounds=500)


@pytest.mark.parametrize("model_id", [*ref.COUNTING_MODELS, *ref.with_data([ref.MIMO_PRO])])
def test_pieces_on_every_vocabulary(registry, model_id):
    check_pieces(registry.counter(model_id).encoder, rounds=100)


def test_pieces_that_look_alike_keep_their_own_counts():
    encoder = JsonEncoder(tokenizer_json([added("<s>")]))
    counter = PromptCounter(encoder, PieceCache(2**20), "<s>", piece_chars=1)
    # They differ only where the key takes no sample: "ab" is one token, and "xx" two.
    assert [counter.count(f"x{pair}{'x' * 5000}") for pair in ("ab", "ab", "xx", "ab")] == [5002, 5002, 5003, 5002]


def test_a_history_is_kept_once_it_comes_again(monkeypatch):
    encoder, cache, counted = JsonEncoder(tokenizer_json([added("<s>")])), PieceCache(2**20), []
    count_each = encoder.count_each
    monkeypatch.setattr(
        encoder, "count_each", lambda texts, special: counted.append(texts) or count_each(texts, special)
    )
    counter, turns = PromptCounter(encoder, cache, "<s>", piece_chars=1), ["<s>" + letter * 20_001 for letter in "wxyz"]
    counter.count(tuple(turns[:2]))
    assert cache.bytes < 20_000
    assert [counter.count(tuple(turns[:length])) for length in (2, 3, 4)] == [40_004, 60_006, 80_008]
    assert counted == [turns[:2], turns[:2], [turns[2]], [turns[3]]]


@pytest.mark.parametrize("model_id", ref.COUNTING_MODELS)
def test_a_growing_chat_counts_as_its_whole_prompt(registry, model_id):
    counter, rng, messages = registry.counter(model_id), random.Random(1), []
    for _ in range(8):
        words = " ".join(rng.choices(["count", "42", "你好", "\n", "é", "</think>", "<|im_end|>"], k=1500))
        messages += [{"role": "assistant", "content": "Done.", "reasoning": words[:900]}, user(words)]
        assert counter.count(messages) == len(counter.encode_prompt(counter.render(read_request(messages))))


def test_the_cache_is_bounded_in_bytes_and_keeps_what_is_used():
    cache = ByteCache(100_000)
    for key in range(100):
        cache.put(key, "value", 10_000)
        assert cache.get(0) == "value"
        assert cache.bytes <= 100_000
    assert [key for key in range(100) if cache.get(key)] == [0, *range(92, 100)]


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
