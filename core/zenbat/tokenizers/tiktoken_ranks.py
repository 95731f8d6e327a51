"""tiktoken ranks.

tiktoken loads them in a fraction of a second. `tokenizers` 1.x needs two seconds, and is then five times as fast, so
it takes over once there is enough text to pay for that.
"""

import binascii
import json
import logging
import threading
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import tiktoken

from zenbat.errors import LimitExceeded
from zenbat.files.sources import Paths
from zenbat.tokenizers import TiktokenRanks
from zenbat.tokenizers.encoder import AddedToken, Encoder
from zenbat.tokenizers.express import Express, can_start
from zenbat.tokenizers.long_text import LongTextCutter
from zenbat.tokenizers.merges import compact, live_merges
from zenbat.tokenizers.spelling import to_byte_level
from zenbat.tokenizers.tokenizer_json import COMPILES, JsonEncoder

logger = logging.getLogger("zenbat")

_CHARS_WORTH_COMPILING = 8_000_000
# The two engines read a few constructs of a pattern differently; this text would show it.
_TRIAL = "He'LL say it's 1234567.89 ÉtéÉTÉ 你好世界abc こんにちは Привет!!\r\n\n\t  x  \n /a/b\n// 🙂́  \n\n  "


class RanksEncoder(Encoder):
    def __init__(self, declared: TiktokenRanks, paths: Paths) -> None:
        self._declared, self._paths = declared, paths
        self._pattern = declared.pattern
        self._ranks: dict[bytes, int] | None = _read_ranks(paths[declared.file])
        named = dict(declared.special_tokens)
        if declared.config:
            added = json.loads(paths[declared.config].read_bytes())["added_tokens_decoder"]
            named |= {token["content"]: int(token_id) for token_id, token in added.items()}
        unnamed = set(range(len(self._ranks), len(self._ranks) + declared.reserved)) - set(named.values())
        self._special = named | {f"<|reserved_token_{token_id}|>": token_id for token_id in sorted(unnamed)}
        self.added_tokens = [AddedToken(text, separates=text in named) for text in self._special]
        self._cutter = LongTextCutter(named, declared.max_chars, declared.max_run)
        self._engine: Encoder = _Tiktoken(self._pattern, self._ranks, self._special)
        self._chars_seen = 0
        self._lock = threading.Lock()

    def warm(self) -> None:
        self._compile(express=False)

    def warm_with_express(self) -> Express | None:
        if self._declared.express and can_start(self._paths):
            self._compile(express=True)
        return self._engine.express if isinstance(self._engine, JsonEncoder) else None

    def _compile(self, *, express: bool) -> None:
        with self._lock:
            ranks, self._ranks = self._ranks, None
            if ranks is None or not COMPILES:
                return
            try:
                definition = _as_tokenizer_json(self._pattern, ranks, self._special, lean=express)
                compiled = JsonEncoder(definition, express=express)
                trial = _TRIAL + "".join(self._special)
                if compiled.encode(trial) != self._engine.encode(trial):
                    raise ValueError("its ids differ")
                self._engine = compiled
            except ValueError as error:
                logger.info("staying with tiktoken, as `tokenizers` does not take this vocabulary: %s", error)

    def encode(self, text: str, special: bool = True) -> list[int]:
        return [token for part in self._cutter.cut(text, special) for token in self._engine.encode(part, special)]

    def count(self, text: str, special: bool = True) -> int:
        if self._ranks is None and len(text) <= self._cutter.never_cut:
            return self._engine.count(text, special)
        return self.count_each([text], special)[0]

    def count_each(self, texts: Sequence[str], special: bool = True) -> list[int]:
        if self._ranks is not None:
            self._chars_seen += sum(map(len, texts))
            if self._chars_seen > _CHARS_WORTH_COMPILING:
                self.warm()
        if max(map(len, texts), default=0) <= self._cutter.never_cut:
            return self._engine.count_each(texts, special)
        cut = [self._cutter.cut(text, special) for text in texts]
        counts = iter(self._engine.count_each([part for parts in cut for part in parts], special))
        return [sum(islice(counts, len(parts))) for parts in cut]

    def decode(self, ids: Sequence[int]) -> str:
        return b"".join(self.token_bytes(ids)).decode(errors="replace")

    def token_strings(self, ids: Sequence[int]) -> list[str]:
        return self._engine.token_strings(ids)

    def token_bytes(self, ids: Sequence[int]) -> list[bytes]:
        return self._engine.token_bytes(ids)

    def last_break(self, text: str) -> int:
        return self._cutter.last_break(text) if self._cutter.cuts else self._engine.last_break(text)


class _Tiktoken(Encoder):
    def __init__(self, pattern: str, ranks: dict[bytes, int], special: dict[str, int]) -> None:
        self._encoding = tiktoken.Encoding("zenbat", pat_str=pattern, mergeable_ranks=ranks, special_tokens=special)
        self._special_names = {token_id: text for text, token_id in special.items()}
        self._allowed = set(special)

    def encode(self, text: str, special: bool = True) -> list[int]:
        # tiktoken would replace a lone surrogate, where the other engines refuse it.
        text.encode()
        try:
            return self._encoding.encode(
                text, allowed_special=self._allowed if special else set(), disallowed_special=()
            )
        except BaseException as error:
            # Its regex engine gives up on a very long run, with a ValueError or a Rust panic.
            if not isinstance(error, ValueError) and type(error).__name__ != "PanicException":
                raise
            raise LimitExceeded("the text holds a run of characters that is too long for this tokenizer") from None

    def decode(self, ids: Sequence[int]) -> str:
        return b"".join(self.token_bytes(ids)).decode(errors="replace")

    def token_strings(self, ids: Sequence[int]) -> list[str]:
        pairs = zip(ids, self.token_bytes(ids), strict=True)
        return [self._special_names.get(token) or to_byte_level(data) for token, data in pairs]

    def token_bytes(self, ids: Sequence[int]) -> list[bytes]:
        table = {}
        for token in sorted(set(ids)):
            try:
                table[token] = self._encoding.decode_single_token_bytes(token)
            except KeyError, OverflowError:
                raise LookupError(token) from None
        return [table[token] for token in ids]


def _read_ranks(path: Path) -> dict[bytes, int]:
    # Not tiktoken's loader, which keeps a copy under the path's name and would miss a changed file.
    words = path.read_text(encoding="utf-8-sig").split()
    ranks = dict(zip(map(binascii.a2b_base64, words[::2]), map(int, words[1::2]), strict=True))
    if any(bytes([byte]) not in ranks for byte in range(256)):
        raise ValueError("it does not rank all 256 bytes")
    return ranks


def _as_tokenizer_json(pattern: str, ranks: dict[bytes, int], special: dict[str, int], *, lean: bool) -> str:
    """The same vocabulary as a BPE in which any two tokens merge, in the order of the token that they make."""
    vocabulary = {to_byte_level(token): rank for token, rank in sorted(ranks.items(), key=lambda item: item[1])}
    merges = [
        (token[:cut], token[cut:])
        for token in vocabulary
        for cut in range(1, len(token))
        if token[:cut] in vocabulary and token[cut:] in vocabulary
    ]
    written = compact(live_merges(merges) if lean else merges)
    flags = {"special": True, "normalized": False, "lstrip": False, "rstrip": False, "single_word": False}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    return json.dumps(
        {
            "version": "1.0",
            "added_tokens": [
                {"id": token_id, "content": text, **flags}
                for text, token_id in sorted(special.items(), key=lambda i: i[1])
            ],
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, byte_level]},
            "decoder": byte_level,
            "model": {"type": "BPE", "ignore_merges": True, "vocab": vocabulary, "merges": written},
        },
        ensure_ascii=False,
    )
