"""Makes `tokenizers` 1.x normalise text as 0.x does, which is what transformers and the engines run.

0.x has the tables of Unicode 9 for NFC and its kin, and of Unicode 17 for lower case. It leaves later characters as
they are, and moves or joins nothing across them. So those pass through the normaliser of 1.x in an escaped form, which
steps that are added to its end undo. tests/core/test_normalizers.py compares the two.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Literal

from zenbat.tokenizers.spelling import any_of

# Assigned after Unicode 9, with a combining class or a part in a decomposition.
_LATE_FOR_FORMS = """
    7FD 897-89F 8CA-8D3 9FE C3C D3B-D3C EBA 1715 1ABF-1ADD 1AE0-1AEB 1DF6-1DFA 32FF A7F1-A7F4 A82C AB69 105C9 105D2
    105DA 105E4 10781-10785 10787-107B0 107B2-107BA 10D24-10D27 10D69-10D6D 10EAB-10EAC 10EFA-10EFB 10EFD-10EFF
    10F46-10F50 10F82-10F85 11070 1133B 11382-11385 1138B 1138E 11390-11391 113B8 113BB 113C2 113C5 113C7-113C9
    113CE-113D0 1145E 11839-1183A 11930 11935 11938 1193D-1193E 11943 119E0 11A34 11A47 11A99 11D42 11D44-11D45 11D97
    11F41-11F42 1611E-16129 1612F 16D63 16D67-16D6A 16FF0-16FF1 1CCD6-1CCF9 1E030-1E06D 1E08F 1E130-1E136 1E2AE
    1E2EC-1E2EF 1E4EC-1E4EF 1E5EE-1E5EF 1E6E3 1E6E6 1E6EE-1E6EF 1E6F5 1F16C 1FBF0-1FBF9
"""
# Capitals that were assigned after Unicode 17.
_LATE_FOR_CASE = """
    A7DD A7E2 AB6C-AB6D 1DF40 1DF48 1DF4A 1DF4D 1DF51 1DF68 1DF6A 1DF6C 1DF6E 1DF72 1DF74 1DF76 1DF78 1DF7A 1DF7C 1DF7E
"""
_FORMS: tuple[Literal["NFC", "NFD", "NFKC", "NFKD"], ...] = ("NFC", "NFD", "NFKC", "NFKD")
# Two rare letters that no normaliser touches. As letters, they put no word boundary where there was none.
_OPEN, _CLOSE = "\ua48b", "\ua48c"
_BARRIER = _OPEN + _CLOSE


class OldUnicode:
    """`changes` are to the sections of the tokenizer.json; with those, it takes text from `escape`."""

    def __init__(self, sections: Mapping[str, Any]) -> None:
        normalizer = sections.get("normalizer")
        kinds = set(_kinds(normalizer))
        forms = [form for form in _FORMS if form in kinds]
        late = list(_characters(_LATE_FOR_FORMS)) if forms else []
        changed = [c for c in late if not all(unicodedata.is_normalized(form, c) for form in forms)]
        changed += _characters(_LATE_FOR_CASE) if "Lowercase" in kinds else ()
        spelled = {c: f"{_OPEN}{ord(c):x}{_CLOSE}" for c in changed}
        self.applies = bool(late or changed)
        self._only_nfc = kinds == {"NFC"}
        self._escapes = {c: f"{_BARRIER}{c}{_BARRIER}" for c in (*late, _OPEN)} | spelled
        self._raw_tokens = [token["content"] for token in sections.get("added_tokens") or () if not token["normalized"]]
        unescapes = [
            {"type": "Replace", "pattern": {"String": escape}, "content": c}
            for c, escape in (spelled | {"": _BARRIER}).items()
        ]
        steps = {"type": "Sequence", "normalizers": [normalizer, *unescapes]}
        self.changes: dict[str, Any] = {"normalizer": steps} if self.applies else {}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        late = re.compile(f"[{''.join(self._escapes)}]")
        return re.compile(f"{any_of(filter(late.search, self._raw_tokens)).pattern}|{late.pattern}")

    def escape(self, text: str) -> str:
        if not self.applies or text.isascii():
            return text
        # Both tests together are several times as fast as the search.
        if self._only_nfc and _OPEN not in text and unicodedata.is_normalized("NFC", text):
            return text
        return self._pattern.sub(lambda match: match[1] or self._escapes[match[0]], text)


def _kinds(normalizer: dict[str, Any] | None) -> Iterator[str]:
    match normalizer:
        case {"type": "Sequence", "normalizers": steps}:
            for step in steps:
                yield from _kinds(step)
        case {"type": "BertNormalizer", **options}:
            lowercase, strip_accents = options.get("lowercase", True), options.get("strip_accents")
            yield from ["Lowercase"] if lowercase else []
            yield from ["NFD"] if strip_accents or (strip_accents is None and lowercase) else []
        case {"type": kind}:
            yield kind


def _characters(ranges: str) -> Iterator[str]:
    for span in ranges.split():
        first, _, last = span.partition("-")
        yield from map(chr, range(int(first, 16), int(last or first, 16) + 1))
