"""How llama.cpp splits text into words, for each value of `tokenizer.ggml.pre`.

These say what its code does, which is not always what the makers' tokenizer.json does: it knows no case outside ASCII,
and splits some by hand. Each pattern splits further what the one before it left.
"""

from typing import NamedTuple

CONTRACTION = r"(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SIGNS = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s+(?!\S)|\s+"
_LINES = rf"\s*[\r\n]+|{_SPACES}"
_DIGIT, _THREE_DIGITS = r"\p{N}", r"\p{N}{1,3}"
_CLASSIC = rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+| ?\p{{N}}+|{_SIGNS}|{_SPACES}"
_SIGN_AND_WORD = r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
# llama.cpp's class of symbols lacks the tilde.
_SYMBOL = r"\p{P}[\p{S}&&[^~]]"
_MARKED = rf"{_SIGN_AND_WORD}|[^\r\n\p{{L}}{_SYMBOL}]?[\p{{L}}\p{{M}}]+| ?[{_SYMBOL}]+[\r\n]*|{_LINES}"
_BETWEEN_STOPS = r" ?[^(\s|.,!?…。，、।۔،)]+"
# Where a pattern names no category, spaces outside ASCII are in none of its ranges.
_CJK = r"[[\u0800-\u9fa5\uac00-\ud7ff]&&\S]+"
_HAN_AND_KANA = r"[\u4e00-\u9fa5\u3040-\u30ff]+"
_HAN = r"\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\x{20000}-\x{2a6df}\x{2a700}-\x{2ebef}\x{2f800}-\x{2fa1f}"
_CASED = (
    r"A-Za-z\u00b5\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u01ba\u01bc-\u01bf\u01c4-\u0293\u0295-\u02af\u0370-\u0373\u0376"
    r"\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u03f5\u03f7-\u0481\u048a-\u052f"
    r"\u0531-\u0556\u10a0-\u10c5\u13a0-\u13f5\u13f8-\u13fd\u1c90-\u1cba\u1cbd-\u1cbf\u1d00-\u1d2b\u1d6b-\u1d77"
    r"\u1d79-\u1d9a\u1e00-\u1f15\u1f18-\u1f1d\u1f20-\u1f45\u1f48-\u1f4d\u1f50-\u1f57\u1f59\u1f5b\u1f5d\u1f5f-\u1f7d"
    r"\u1f80-\u1fb4\u1fb6-\u1fbc\u1fbe\u1fc2-\u1fc4\u1fc6-\u1fcc\u1fd0-\u1fd3\u1fd6-\u1fdb\u1fe0-\u1fec\u1ff2-\u1ff4"
    r"\u1ff6-\u1ffc\u2102\u2107\u210a-\u2113\u2115\u2119-\u211d\u2124\u2126\u2128\u212a-\u212d\u212f-\u2134\u2139"
    r"\u213c-\u213f\u2145-\u2149\u214e\u2183\u2184\u2c00-\u2c7b\u2c7e-\u2ce4\u2ceb-\u2cee\u2cf2\u2cf3\ua640-\ua66d"
    r"\ua680-\ua69b\ua722-\ua76f\ua771-\ua787\ua78b-\ua78e\uab70-\uabbf\ufb00-\ufb06\ufb13-\ufb17\uff21-\uff3a"
    r"\uff41-\uff5a\x{10400}-\x{1044f}\x{104b0}-\x{104d3}\x{104d8}-\x{104fb}\x{10c80}-\x{10cb2}\x{10cc0}-\x{10cf2}"
    r"\x{118a0}-\x{118df}\x{1e900}-\x{1e943}"
)


def _words(digits: str, letters: str = r"\p{L}+", signs: str = rf"{_SIGNS}[\r\n]*", lines: str = _LINES) -> str:
    return f"{CONTRACTION}|{_LEAD}{letters}|{digits}|{signs}|{lines}"


def _camel_words(digits: str, ending: str = f"{CONTRACTION}?", letter: str = r"\p{L}") -> str:
    upper, lower = f"[{letter}&&[^a-z]]", f"[{letter}&&[^A-Z]]"
    return rf"{_LEAD}{upper}*{lower}+{ending}|{_LEAD}{upper}+{lower}*{ending}|{digits}|{_SIGNS}[\r\n/]*|{_LINES}"


def _caseless_words(digits: str) -> str:
    return rf"{_LEAD}[\p{{L}}\p{{M}}]+{CONTRACTION}?|{digits}|{_SIGNS}[\r\n/]*|{_LINES}"


class Split(NamedTuple):
    patterns: tuple[str, ...]
    # Whether a word that is a token stays whole, whatever the merges would make of it.
    whole_words: bool = False
    # The default of `tokenizer.ggml.add_bos_token`.
    adds_start: bool = False
    # False where tokens are spelled as in SentencePiece.
    byte_level: bool = True


_CASCADE = "|".join(rf"\s{{{count}}}(?!\S)" for count in (512, 256, 128, 64, 32, 16, 8, 4, "1,2"))
# Digits in threes from the right. The first group takes with it whatever text stands before the number.
_THOUSANDS = r"(?<=\p{N})\p{N}{3}|(?:\A|(?<=\p{N}))\P{N}*+(?:\p{N}{1,2}(?=(?:\p{N}{3})*+(?!\p{N}))|\p{N}{3})"
# The same in ASCII, but any other numeral stays with the group before it.
_ODD_DIGITS = "(?<![0-9])[0-9]{1,2}(?=(?:[0-9]{3})*+(?![0-9]))"
_ASCII_THOUSANDS = f"(?:{_ODD_DIGITS}|[0-9]{{3}}|(?=[^0-9]))(?:[^0-9]+(?:{_ODD_DIGITS})?)*"
_ASIAN = (
    r"[\u4e00-\u9fff\u3400-\u4dbf\u8c48-\ufaff\u3040-\u30ff\uff65-\uff9f\u2f00-\u2fdf\u0e40-\u0eff\u1780-\u17ff"
    r"\u1000-\u109f\uaa60-\uaa7f\ua9e0-\ua9ff\uac00-\ud7af\u1100-\u11ff]+"
)
_BY_NAMES = {
    "default": Split((r"[\p{P}$+<=>^~|]+", _CLASSIC, r"\p{N}+", "[0-9]{3}")),
    "falcon": Split((r"[\p{P}$+<=>^~|`]+", _CLASSIC, "[0-9]{3}")),
    """gpt-2 phi-2 jina-es jina-de gigachat jina-v2-es jina-v2-de a.x-4.0 mellum modern-bert jina-v1-en jina-v2-code
    roberta-bpe exaone4 mpt olmo jais trillion granite-docling""": Split((_CLASSIC,)),
    "starcoder refact command-r smollm codeshell exaone minerva-7b mellum2": Split((_DIGIT, _CLASSIC)),
    "chameleon": Split(
        ("<sentinel:[0-9]+>", "IMGIMG[A-I]{1,4}Z", r"[\t\n]|    |  ", _DIGIT, r"[\p{P}!-/:-@\[-`{-~]", _CLASSIC),
        adds_start=True,
    ),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 pixtral midm-2.0 lfm2 jina-v5-nano": Split(
        (_words(_THREE_DIGITS),), whole_words=True, adds_start=True
    ),
    "dbrx smaug-bpe glm4 chatglm-bpe": Split((_words(_THREE_DIGITS),)),
    "glm5": Split((_words(_THREE_DIGITS),), whole_words=True),
    "laguna": Split((r"\n+", _words(_DIGIT))),
    "ufakzeka": Split((_words(_DIGIT).removeprefix(f"{CONTRACTION}|"),)),
    "jais-2": Split((_words(_THREE_DIGITS, lines=rf"\s*[\r\n]+|{_CASCADE}|\s"),)),
    "qwen2 deepseek-r1-qwen kormo f2llmv2 megrez stablelm2 hunyuan solar-open grok-2 domyn-edge": Split(
        (_words(_DIGIT),)
    ),
    "qwen35": Split((_words(_DIGIT, r"[\p{L}\p{M}]+", r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"),)),
    "bailingmoe bailingmoe2 llada-moe": Split((_words(_DIGIT),)),
    "seed-coder": Split((_words(_DIGIT, signs=_SIGNS),)),
    "exaone-moe": Split((_words(_DIGIT, r"(?:\p{L}\p{M}*)+(?: (?:\p{L}\p{M}*)+)*", rf"{_SIGNS}[\r\n/]?"),)),
    "minicpm5": Split((_THREE_DIGITS, _words(r"\p{N}+")), whole_words=True),
    "tekken": Split((_camel_words(_DIGIT, ending=""),), whole_words=True, adds_start=True),
    "gpt-4o llama4 kanana2 talkie minimax-m2": Split((_camel_words(_THREE_DIGITS),)),
    "granite-embed-multi-97m inkling2": Split((_camel_words(_THREE_DIGITS, letter=r"[\p{L}\p{M}]"),), whole_words=True),
    "kimi-k2": Split(
        (rf"[{_HAN}]+|{_LEAD}[\p{{L}}&&[^{_HAN}]]+{CONTRACTION}?|{_THREE_DIGITS}|{_SIGNS}[\r\n]*|{_LINES}",)
    ),
    "deepseek-llm": Split((r"[\r\n]", rf"\s?[{_CASED}]+", r"\s?[!-/:-~！-／：-～‘-‟、。]+", r"\s+\z", _CJK, r"\p{N}+")),
    "deepseek-coder": Split((r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _CJK, _DIGIT)),
    "deepseek-v3 hunyuan-dense joyai-llm hy_v4": Split((_THREE_DIGITS, _HAN_AND_KANA, _MARKED)),
    "afmoe": Split((_THOUSANDS, _ASIAN, _MARKED)),
    "tiny_aya cohere2moe": Split((_THOUSANDS, _caseless_words(_THREE_DIGITS))),
    "youtu": Split(
        (rf"[가-힣ㄱ-ㆎ]+|[！…“”‘’—：；，、-〿︰-﹏]+|[ㄅ-ㄯ]+|{_HAN_AND_KANA}", _caseless_words(_DIGIT)),
        whole_words=True,
    ),
    "poro-chat bloom gpt3-finnish": Split((_BETWEEN_STOPS,)),
    "viking": Split((_BETWEEN_STOPS, _DIGIT)),
    "superbpe": Split((r"\p{N}+", _ASCII_THOUSANDS)),
    "gemma4 granite-embed-multi-311m sarvam-moe": Split((r"\n+",), byte_level=False),
}
SPLITS = frozendict({name: split for names, split in _BY_NAMES.items() for name in names.split()})
