"""A text that is streamed gives the count of the whole."""

import random
from pydoc_data.topics import topics

import pytest

from support.dataset_files import bare_count
from support.reference import COUNTING_MODELS, KIMI_K3, KIMI_K26, MIMO_PRO, with_data
from zenbat import Encoder, LimitExceeded
from zenbat.datasets import count_rows, long_text
from zenbat.datasets.decoding import NotUtf8, decode_blocks
from zenbat.datasets.long_text import cut_at_breaks

BITS = [
    *[
        "word",
        "Word",
        "WORD",
        "it's",
        "'LL",
        "x_1",
        "7",
        "1234567",
        "é",
        "e\u0301",
        "你好",
        "こんにちは",
        "Привет",
        "🙂",
    ],
    *[" ", " ", " ", "  ", "\n", "\n\n", "\r\n", "\t", ",", "，", "。", ".", "/", "\u00a0", "=" * 300, "9" * 301],
]


def blocks(text, size):
    return (text[start : start + size] for start in range(0, len(text), size))


@pytest.mark.parametrize("model", [*COUNTING_MODELS, *with_data([MIMO_PRO])])
def test_the_pieces_have_the_tokens_of_the_whole(registry, model):
    encoder, rng = registry.counter(model).encoder, random.Random(model)
    added = [token.text for token in encoder.added_tokens]
    odd = "".join(rng.choices(BITS + rng.sample(added, 4), k=12_000))
    # Long enough for Kimi's cuts, with a stretch that has no special token and a run that it cuts too.
    text = odd + "".join(topics.values())[:300_000] + "x" * 30_000 + "".join(rng.choices(BITS, k=25_000)) + odd
    pieces = list(cut_at_breaks(encoder, blocks(text, 9_973)))
    assert len(pieces) > 2
    assert "".join(pieces) == text
    assert [token for piece in pieces for token in encoder.encode(piece)] == encoder.encode(text)


@pytest.mark.parametrize("model", with_data([KIMI_K26, KIMI_K3]))
def test_a_special_token_across_kimis_slice_end_stays_whole(registry, model):
    encoder = registry.counter(model).encoder
    text = ("some words " * 40_000)[:399_997] + "[EOS]" + " and more" * 20
    whole = encoder.count(text)
    for cut in {encoder.last_break(text[:seen]) for seen in range(400_000, 400_060)}:
        assert encoder.count(text[:cut]) + encoder.count(text[cut:]) == whole


def test_a_large_file_is_counted_as_its_bytes_decode(counter, tmp_path, small_blocks):
    text = "".join(random.Random(2).choices(BITS, k=5_000)) + "\ufeff"
    path = tmp_path / "large.txt"
    path.write_bytes(text.encode("utf-8-sig"))
    assert [row.tokens for row in count_rows(counter, path)] == [bare_count(text)]


def test_a_large_file_with_a_bad_byte_gets_no_count(counter, tmp_path, small_blocks):
    path = tmp_path / "large.txt"
    path.write_bytes(b"some words\n" * 5_000 + b"caf\xe9 au lait")
    (row,) = count_rows(counter, path)
    assert row.tokens is None
    assert "byte 0xE9 on line 5001, at offset 55003" in row.error


@pytest.mark.parametrize("size", [1, 2, 3, 100])
def test_blocks_may_end_anywhere(size):
    assert "".join(decode_blocks(blocks("\ufeffa\r\n你🙂\ufeff".encode(), size))) == "a\r\n你🙂\ufeff"
    with pytest.raises(NotUtf8, match="byte 0xE4 on line 2, at offset 5"):
        list(decode_blocks(blocks("\ufeffa\n你".encode()[:-1], size)))


def test_a_text_that_cannot_be_cut_is_held_up_to_a_limit(monkeypatch):
    class Uncuttable(Encoder):
        encode = decode = None

    monkeypatch.setattr(long_text, "MAX_UNBROKEN_CHARS", 6)
    assert list(cut_at_breaks(Uncuttable(), ["a b", "c d"])) == ["a bc d"]
    with pytest.raises(LimitExceeded, match="over 6 characters"):
        list(cut_at_breaks(Uncuttable(), ["a b", "c d", "e"]))
