"""Runs a SentencePiece BPE on `tokenizers`, word by word, which is over ten times as fast.

SentencePiece joins the two neighbours that make the token with the best score. So each way to make a token is a merge,
in the order of the scores. The order of one token's ways cannot matter, as only one of them ever comes up.
"""

import re
from collections.abc import Collection
from itertools import groupby
from string import ascii_letters
from typing import Any

import msgspec
lazy from sentencepiece import SentencePieceProcessor

from zenbat.tokenizers.definition import Definition, split_steps
from zenbat.tokenizers.encoder import Encoder
from zenbat.tokenizers.words import word_pattern
lazy from zenbat.tokenizers.tokenizer_json import JsonEncoder


def replace_step(old: str, new: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": {"String": old}, "content": new}


def as_merges(model: SentencePieceProcessor, found: Collection[str], adds_space: bool) -> Encoder | None:
    """`found` are the tokens that are cut out of a text beforehand. None if merges could give other ids."""
    pieces = model.id_to_piece(list(range(model.get_piece_size())))
    # The engine is faster on spaces than on `▁`. A token that is spelled with a space is never made.
    ids = {text.replace("▁", " "): index for index, text in enumerate(pieces) if " " not in text}
    scores = {
        text: model.get_score(index)
        for text, index in ids.items()
        if (" " in text or text not in found) and not (model.is_byte(index) or model.is_unknown(index))
    }
    parts = {*scores, *"".join(scores)}
    ways = {
        text: [(text[:cut], text[cut:]) for cut in range(1, len(text)) if text[:cut] in parts and text[cut:] in parts]
        for text in scores
    }
    order = sorted(filter(ways.get, scores), key=lambda text: (-scores[text], -len(text)))
    merges = [way for text in order for way in ways[text]]
    # SentencePiece also joins a character that is no token.
    if not all(left in ids and right in ids for left, right in merges):
        return None
    if not all(_is_in_order(list(tied)) for _, tied in groupby(order, scores.get)):
        return None
    normalizers = [replace_step("▁", " "), *[{"type": "Prepend", "prepend": " "}] * adds_space]
    sections = {
        "version": "1.0",
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": split_steps([_word({(left[-1], right[0]) for left, right in merges})])[0],
        "model": {"type": "BPE", "byte_fallback": True, "vocab": ids, "merges": merges},
    }
    return JsonEncoder(Definition(msgspec.json.encode(sections)))


def _is_in_order(tied: list[str]) -> bool:
    """Of tokens with one score, SentencePiece makes the leftmost. For all the runs of a character up to some length,
    such as Llama's spaces, that is the longest."""
    return len(tied) == 1 or tied == [tied[0][0] * length for length in range(len(tied) + 1, 1, -1)]


def _word(joined: set[tuple[str, str]]) -> str:
    """A pattern that parts none of the pairs of characters that a merge joins. The engine remembers short words."""
    if before_space := {left for left, right in joined if left != right == " "}:
        return word_pattern(" ", before_space)
    letters = set(ascii_letters)
    while more := {c for pair in joined if " " not in pair and not letters.isdisjoint(pair) for c in pair} - letters:
        letters |= more
    listed = re.escape("".join(sorted(letters)))
    return f" *(?:[{listed}]+|[^ {listed}]+)| +"
