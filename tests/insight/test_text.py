"""Cutting and splitting text, and showing its tokens."""

import io
from itertools import pairwise

import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st

from support.reference import KIMI_K3, MINIMAX, STARTER, with_data
from support.toy_models import Bytes, ComposedBytes, Words, toy
from zenbat import InvalidRequest, LocalFolder, Model, Registry, SentencePiece
from zenbat.insight import DoesNotFit, cut, cutting, explain, split
from zenbat.insight.offsets import encode_with_starts

FRAGMENTS = [
    "the",
    " fox",
    " ",
    "  ",
    "\n",
    "\r\n",
    "é",
    "e\u0301",
    "a\u0307\u0323",
    "\u1112\u1161\u11ab",
    "\u212b",
    "\u0958",
]
FRAGMENTS += ["你好", "🙂", "👩‍👩‍👧", "\ufffd", "ﬁ", "<|im_end|>", "123", "\0"]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join)


def sentence_piece(folder, byte_fallback):
    trained = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the quick brown fox jumps over the lazy dog 123"] * 20),
        model_writer=trained,
        vocab_size=300,
        hard_vocab_limit=False,
        byte_fallback=byte_fallback,
        minloglevel=2,
    )
    (folder / "toy.model").write_bytes(trained.getvalue())
    return Registry([Model("toy", SentencePiece(LocalFolder(folder).file("toy.model")))]).counter("toy")


@pytest.fixture(
    scope="module", params=[STARTER, *with_data([MINIMAX, KIMI_K3]), Bytes, ComposedBytes, Words, True, False]
)
def counter(request, registry, tmp_path_factory):
    if isinstance(request.param, bool):
        return sentence_piece(tmp_path_factory.mktemp("model"), byte_fallback=request.param)
    return registry.counter(request.param) if isinstance(request.param, str) else toy(encoder=request.param)


@given(texts, st.integers(1, 12))
def test_pieces_rejoin_and_fit(counter, text, budget):
    try:
        pieces = split(counter, text, budget)
    except DoesNotFit:
        assert max(map(counter.count, text)) > budget
        return
    assert "".join(piece.text for piece in pieces) == text
    assert all(piece.text and piece.tokens == counter.count(piece.text) <= budget for piece in pieces)


@given(texts, st.integers(0, 30))
def test_a_cut_is_a_start_that_fits(counter, text, budget):
    result = cut(counter, text, budget)
    assert text.startswith(result.text)
    assert result.tokens == counter.count(result.text) <= budget
    assert (result.text == text) == (counter.count(text) <= budget)


@given(texts)
def test_token_pieces_are_the_users_own_characters(counter, text):
    pieces = explain(counter, text, pieces=1000).pieces
    assert [token for piece in pieces for token in piece.ids] == counter.encoder.encode(text)
    assert all(piece.tokens == len(piece.ids) for piece in pieces)
    assert not pieces or "".join(piece.text for piece in pieces) == text


@pytest.mark.parametrize("budget", [40, 50_000])
def test_long_texts_give_nearly_full_pieces(counter, budget):
    text = "".join(f"the fox {index} e\u0301 你好🙂\n" for index in range(9_000))
    pieces = split(counter, text, budget)
    assert "".join(piece.text for piece in pieces) == text
    assert all(0.7 * budget < piece.tokens <= budget for piece, _ in pairwise(pieces))
    assert cut(counter, text, budget).tokens > 0.7 * budget


def test_the_first_pieces_of_a_long_text(counter):
    text = "the lazy dog jumps. " * 2000
    ids = [token for piece in explain(counter, text, pieces=5).pieces for token in piece.ids]
    assert ids == counter.encoder.encode(text)[:5]


def test_a_character_over_several_tokens_is_one_piece():
    pieces = explain(toy(encoder=ComposedBytes), "a🙂e\u0301 b", pieces=4).pieces
    assert [(piece.text, piece.tokens) for piece in pieces] == [("a", 1), ("🙂", 4), ("e\u0301", 2), (" ", 1)]


@pytest.mark.parametrize("model", with_data([MINIMAX]))
def test_pieces_stay_aligned_after_normalised_text(registry, model):
    pieces = explain(registry.counter(model), "cafe\u0301 \u212b and more", pieces=99).pieces
    assert [piece.text for piece in pieces[-3:]] == [" \u212b", " and", " more"]


def test_a_character_that_alone_is_too_long():
    with pytest.raises(DoesNotFit, match=r"character 2 of the text \(U\+1F642\) alone takes 4 tokens, 1 over"):
        split(toy(), "ab🙂", 3)
    assert (cut(toy(), "ab🙂", 5).text, cut(toy(), "🙂", 3).text) == ("ab", "")


def test_a_lone_surrogate_far_into_a_text_is_named():
    with pytest.raises(InvalidRequest, match="lone surrogate at character 100000"):
        split(toy(), "a" * 100_000 + "\ud800", 100)


def test_a_long_text_of_few_tokens_stays_whole():
    text = ("a" * 999 + " ") * 200
    assert [piece.text for piece in split(toy(encoder=Words), text, 201)] == [text]


@pytest.mark.parametrize("budget", [0, -1, 1.5, True, None])
def test_a_bad_budget_is_refused(budget):
    with pytest.raises(InvalidRequest, match="budget"):
        split(toy(), "text", budget)


class Straddling(Bytes):
    """Like real vocabularies on some repeated letters: every token ends inside a character."""

    def encode(self, text, special=True):
        data = text.encode()
        tokens = [data[:1], *[data[at : at + 2] for at in range(1, len(data), 2)]] if data else []
        return [int.from_bytes(token) for token in tokens]

    def token_bytes(self, ids):
        return [token.to_bytes(2).lstrip(b"\0") for token in ids]


def test_a_stretch_where_no_token_ends_between_characters_takes_linear_work(monkeypatch):
    work = []

    class Watched(list):
        def __getitem__(self, index):
            work.append(1)
            return super().__getitem__(index)

    def watched_starts(encoder, text):
        return Watched(encode_with_starts(encoder, text)[1])

    counter, text = toy(encoder=Straddling), "é" * 4000
    monkeypatch.setattr(cutting, "cutting_points", watched_starts)
    assert [piece.text for piece in split(counter, text, 5)] == ["éééé"] * 1000
    assert sum(work) < 20 * len(text)

    work.clear()
    count_text = counter.count_text
    monkeypatch.setattr(counter, "count_text", lambda piece: work.append(len(piece)) or count_text(piece))
    assert cut(counter, text, 1001).text == "é" * 1000
    assert sum(work) < 20 * len(text)
