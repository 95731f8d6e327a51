"""SentencePiece models."""

from collections.abc import Collection, Mapping, Sequence
from itertools import batched, groupby

from sentencepiece import SentencePieceProcessor

from zenbat.tokenizers.encoder import AddedToken, Encoder
from zenbat.tokenizers.spelling import any_of, from_piece


class SentencePieceEncoder(Encoder):
    """As in transformers and llama.cpp, text is split at added tokens, and each stretch between them is encoded alone.

    Of the added tokens, those `always_found` are not special, and those in `strip_after` take the spaces that follow.
    """

    def __init__(
        self,
        model: bytes,
        special_tokens: Mapping[str, int],
        *,
        always_found: Collection[str] = (),
        strip_after: Collection[str] = (),
        frame: tuple[list[int], list[int]] = ([], []),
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
        self.added_tokens = [AddedToken(text, separates=True) for text in self._special_ids]

    def encode(self, text: str, special: bool = True) -> list[int]:
        first, *rest = self._found[special].split(text)
        ids: list[int] = self._model.encode(first.encode())
        for token, stretch in batched(rest, 2, strict=True):
            data = stretch.encode()
            ids += [
                self._special_ids[token],
                *self._model.encode(data.lstrip() if token in self._strip_after else data),
            ]
        return ids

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
