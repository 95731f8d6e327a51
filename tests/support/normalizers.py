"""What each normaliser makes of each code point, as digests.

To record the engines' answers, run this with a Python that has `tokenizers` 0.x:
python tests/support/normalizers.py > tests/data/normalizers.json
"""

import hashlib
import json
import random
import sys

BERT = {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True, "strip_accents": None}
NORMALIZERS = {name: {"type": name} for name in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt")} | {
    "Bert": BERT | {"lowercase": True},
    "Bert, cased": BERT | {"lowercase": False},
    "Sequence": {"type": "Sequence", "normalizers": [{"type": name} for name in ("NFKD", "Lowercase", "StripAccents")]},
}
# What lies between these is ideographs, syllables, private or unassigned, and is sampled.
_BLOCKS = [(0, 0x3400), (0xA480, 0xAD00), (0xF900, 0x12000), (0x16100, 0x17000), (0x1BC00, 0x20000), (0x2F800, 0x2FA20)]
_RANGES = [*(range(*block) for block in _BLOCKS), range(0x3400, 0xD800, 97), range(0xE000, 0x110000, 499)]
_ATOMS = [*"aAΣς \ua48b\ua48c\u0301\u0307\u0334\u0c4d\u0c3c\u1df6\u32ff\ua7dd\u1100\u1161", "a7dd", "32ff"]
_PAIRS = [*"\U000105d2\U00011382\U000113c9\U000113c2\U00011935\U00011930\U0001611e\U00016d63\U00016d67"]


def texts():
    """Each character alone, between two marks of different classes, and doubled. Then mixtures."""
    characters = [chr(code) for codes in _RANGES for code in codes]
    for start in range(0, len(characters), 8192):
        yield "".join(f"{c} a\u0301{c}\u0334{c}{c}\u0307 " for c in characters[start : start + 8192])
    rng = random.Random(0)
    yield "".join(rng.choices(_ATOMS + _PAIRS, k=50_000))


def digests(normalize):
    return [hashlib.sha256(normalize(text).encode()).hexdigest()[:8] for text in texts()]


if __name__ == "__main__":
    import tokenizers

    def normalize_with(normalizer):
        definition = {"normalizer": normalizer, "model": {"type": "BPE", "vocab": {}, "merges": []}}
        return tokenizers.Tokenizer.from_str(json.dumps(definition)).normalizer.normalize_str

    answers = {name: " ".join(digests(normalize_with(normalizer))) for name, normalizer in NORMALIZERS.items()}
    json.dump({"tokenizers": tokenizers.__version__, "digests": answers}, sys.stdout, indent=1)
