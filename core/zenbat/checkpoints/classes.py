"""transformers' tokenizer classes. From version 5, each keeps only the vocabulary of a tokenizer.json, and brings its
own normaliser, pre-tokenizer and default special tokens. The facts here are those of transformers 5.27.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from zenbat.conversation import JsonObject

# These read the file as it is.
GENERIC = ("PreTrainedTokenizer", "TokenizersBackend", "PythonBackend")

# From the options and the file's normaliser, the normaliser and the pre-tokenizer as lists of steps.
Pipeline = Callable[[JsonObject, list[JsonObject]], tuple[list[JsonObject], list[JsonObject]]]


class TokenizerClass(NamedTuple):
    # The model types for which transformers is known to use this class, as a pattern.
    model_types: str
    algorithm: str
    pipeline: Pipeline
    default_tokens: Mapping[str, str]


_NFC = {"type": "NFC"}
_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?%s+|\p{N}| ?[^\s%s\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


def _split(pattern: JsonObject, behavior: str) -> JsonObject:
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": False}


def _metaspace(scheme: str, *, split: bool) -> JsonObject:
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}


def _byte_level(normalizer: list[JsonObject], *first: JsonObject, use_regex: bool = True) -> Pipeline:
    step = {"type": "ByteLevel", "trim_offsets": True, "use_regex": use_regex}
    return lambda options, _: (normalizer, [*first, step | {"add_prefix_space": bool(options.get("add_prefix_space"))}])


def _words(letter: str, letters: str) -> Pipeline:
    return _byte_level([_NFC], _split({"Regex": _WORDS % (letter, letters)}, "Isolated"), use_regex=False)


def _prefixed(options: JsonObject, _: list[JsonObject]) -> tuple[list[JsonObject], list[JsonObject]]:
    scheme = "never" if options.get("add_prefix_space") is False else "always" if options.get("legacy") else "first"
    return [], [_metaspace(scheme, split=False)]


def _unprefixed(options: JsonObject, _: list[JsonObject]) -> tuple[list[JsonObject], list[JsonObject]]:
    spaces = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    return [spaces], [_split({"String": " "}, "MergedWithPrevious")]


def _collapsed(options: JsonObject, saved: list[JsonObject]) -> tuple[list[JsonObject], list[JsonObject]]:
    normalizer = [step for step in saved if step["type"] == "Precompiled"][:1]
    return normalizer, [{"type": "WhitespaceSplit"}, _metaspace("always", split=True)]


def _word_piece(options: JsonObject, _: list[JsonObject]) -> tuple[list[JsonObject], list[JsonObject]]:
    normalizer = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": options.get("tokenize_chinese_chars", True),
        "strip_accents": options.get("strip_accents"),
        "lowercase": options.get("do_lower_case", True),
    }
    return [normalizer], [{"type": "BertPreTokenizer"}]


def _tokens(**tokens: str) -> dict[str, str]:
    return {f"{role}_token": text for role, text in tokens.items()}


_END = "<|endoftext|>"
_ENDS = _tokens(unk=_END, bos=_END, eos=_END)
_PADDED_ENDS = _tokens(unk=_END, eos=_END, pad=_END)
_ANGLES = _tokens(unk="<unk>", bos="<s>", eos="</s>")
_BRACKETS = _tokens(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
_MASKED = _ANGLES | _tokens(sep="</s>", cls="<s>", pad="<pad>", mask="<mask>")
_CAPITALS = _tokens(
    unk="<UNK>", bos="<BOS_TOKEN>", eos="<|END_OF_TURN_TOKEN|>", pad="<PAD>", cls="<CLS>", sep="<SEP>"
) | _tokens(mask="<MASK_TOKEN>")

CLASSES = {
    "GPT2Tokenizer": TokenizerClass(
        "gpt2|gpt_neo|gptj|opt|phi|starcoder2|dbrx|hyperclovax_vision_v2", "BPE", _byte_level([]), _ENDS
    ),
    "GPTNeoXTokenizer": TokenizerClass(
        "gpt_neox|mpt|olmoe?|mamba2?|falcon_mamba", "BPE", _byte_level([_NFC]), _ENDS | _tokens(pad="<|padding|>")
    ),
    "Qwen3_5Tokenizer": TokenizerClass("qwen(3_5|4).*", "BPE", _words(r"[\p{L}\p{M}]", r"\p{L}\p{M}"), _PADDED_ENDS),
    "Qwen2Tokenizer": TokenizerClass("qwen[23].*|internvl", "BPE", _words(r"\p{L}", r"\p{L}"), _PADDED_ENDS),
    "CohereTokenizer": TokenizerClass(
        "cohere2?|aya_vision", "BPE", _byte_level([_NFC], {"type": "Digits", "individual_digits": True}), _CAPITALS
    ),
    "LlamaTokenizer": TokenizerClass("idefics2?", "BPE", _prefixed, _ANGLES),
    "GemmaTokenizer": TokenizerClass(
        "gemma([23].*)?", "BPE", _unprefixed, _tokens(unk="<unk>", bos="<bos>", eos="<eos>", pad="<pad>", mask="<mask>")
    ),
    "T5Tokenizer": TokenizerClass("m?t5", "Unigram", _collapsed, _tokens(unk="<unk>", eos="</s>", pad="<pad>")),
    "RobertaTokenizer": TokenizerClass("roberta|bart", "BPE", _byte_level([]), _MASKED),
    "BertTokenizer": TokenizerClass("(distil)?bert", "WordPiece", _word_piece, _BRACKETS),
}
_SAME_AS = {"BartTokenizer": "RobertaTokenizer", "DistilBertTokenizer": "BertTokenizer"}
# For these model types transformers overrules the class that the checkpoint names, with the type's usual one.
_OVERRULED_TYPES = "qwen2|qwen3_5|qwen3_5_moe|qwen3_5_moe_text|qwen4_exp|hyperclovax_vision_v2"
# For these it, or vLLM, reads the file as it is, whatever class is named.
_GENERIC_TYPES = (
    "arctic|aria|chatlm|ernie4_5(_moe)?|flex_olmo|fuyu|glm(4(v|v?_moe|_moe_lite)?|_image|asr)?|got_ocr2|gpt_bigcode"
    "|granite(moe(hybrid|shared)?)?|h2ovl_chat|hyperclovax(_vlm)?|internlm[23]|iquestcoder|jamba|kimi_(k25|linear)"
    "|llava(_next)?|mimo_v2_flash|minicpm(3|v|v4_[67]|_ocr)|minimax_m2|ministral3?|mistral(3|_large4)?|mixtral"
    "|modernbert(-decoder)?|molmo2?|nemotron|olmo([23]|_hybrid)|opencua|openvla|paddleocr_vl|persimmon|phi(3|3_v|moe)"
    "|pixtral|smolvlm|stablelm|step(3_vl|3p7|5|5_vl)|umt5|unlimited[-_]ocr|vipllava|voxtral(_realtime)?"
)


def choose_class(named: str | None, model_type: str) -> str | None:
    """The class that transformers loads. None stands for the generic ones."""
    if re.fullmatch(_GENERIC_TYPES, model_type):
        return None
    if not named or re.fullmatch(_OVERRULED_TYPES, model_type):
        return next((name for name, known in CLASSES.items() if re.fullmatch(known.model_types, model_type)), None)
    named = named.removesuffix("Fast")
    return None if named in GENERIC else _SAME_AS.get(named, named)


def steps(component: Any) -> list[JsonObject]:
    """A normaliser or a pre-tokenizer as a flat list, with the fields that older files leave out."""
    if not component:
        return []
    if component["type"] == "Sequence":
        return [step for part in component.get("normalizers", component.get("pretokenizers")) for step in steps(part)]
    if component["type"] == "ByteLevel":
        return [{"use_regex": True} | component | {"trim_offsets": True}]
    if component["type"] == "Metaspace":
        scheme = component.get("prepend_scheme", "always") if component.get("add_prefix_space", True) else "never"
        return [_metaspace(scheme, split=component.get("split", True)) | {"replacement": component["replacement"]}]
    return [component]
