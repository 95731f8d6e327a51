"""SentencePiece models."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import batched, groupby
from string import whitespace

from sentencepiece import SentencePieceProcessor

from zenbat.tokenizers.encoder import AddedToken, Encoder
from zenbat.tokenizers.spelling import any_of, from_piece

# For each piece, the model encodes this much in the time that a faster engine takes to load.
_COLD_CHARS = 20
# That engine would keep working memory for its longest word, which may be all of a stretch.
_LONGEST_FAST = 1_000_000


class SentencePieceEncoder(Encoder):
    """As in transformers and llama.cpp, text is split at added tokens, and each stretch between them is encoded alone.

    Of the added tokens, those `always_found` are not special, and those in `strip_after` take the spaces that follow.
    `faster` may make of the model an engine that gives a stretch the same ids.
    """

    def __init__(
        self,
        model: bytes,
        special_tokens: Mapping[str, int],
        *,
        always_found: Collection[str] = (),
        strip_after: Collection[str] = (),
        frame: tuple[list[int], list[int]] = ([], []),
        faster: Callable[[SentencePieceProcessor], Encoder | None] | None = None,
    ) -> None:
        self._model = SentencePieceProcessor(model_proto=model)
        self._size: int = self._model.get_piece_size()
        if not self._size:
            raise ValueError("it holds no pieces")
        control = [
            piece for piece in range(self._size) if self._model.is_control(piece) or self._model.is_unknown(piece)
        ]
        self._special_ids = {self._model.id_to_piece(piece): piece for piece in control} | dict(special_tokens)
        self._special_names = {token_id: text for text, token_id in self._special_ids.items()}
        self._found = {True: any_of(self._special_ids), False: any_of(always_found)}
        self._strip_after = frozenset(strip_after)
        self._frame = frame
        self._make_faster = faster
        self._faster: Encoder | None = None
        self._chars_left = _COLD_CHARS * self._size
        self._warming = threading.Lock()
        self.added_tokens = [AddedToken(text, separates=True) for text in self._special_ids]

    def encode(self, text: str, special: bool = True) -> list[int]:
        first, *rest = self._found[special].split(text)
        ids = self._encode_stretch(first)
        for token, stretch in batched(rest, 2, strict=True):
            ids.append(self._special_ids[token])
            ids += self._encode_stretch(stretch.lstrip(whitespace) if token in self._strip_after else stretch)
        return ids

    def _encode_stretch(self, text: str) -> list[int]:
        self._chars_left -= len(text)
        if self._make_faster and self._chars_left < 0:
            self.warm()
        if self._faster and len(text) <= _LONGEST_FAST:
            return self._faster.encode(text)
        ids: list[int] = self._model.encode(text.encode())
        return ids

    def warm(self) -> None:
        with self._warming:
            if self._make_faster:
                self._faster, self._make_faster = self._make_faster(self._model), None

    def frame(self) -> tuple[list[int], list[int]]:
        return self._frame

    def decode(self, ids: Sequence[int]) -> str:
        self.token_strings(ids)
        return "".join(
            "".join(self.token_strings(list(run))) if is_special else self._model.decode(list(run))
            for is_special, run in groupby(ids, self._special_names.__contains__)
        )

    def token_strings(self, ids: Sequence[int]) -> list[str]:
        if unknown := [token for token in ids if not 0 <= token < self._size and token not in self._special_names]:
            raise LookupError(min(unknown))
        return [self._special_names.get(token) or self._model.id_to_piece(token) for token in ids]

    def token_bytes(self, ids: Sequence[int]) -> list[bytes]:
        return [from_piece(piece) for piece in self.token_strings(ids)]
