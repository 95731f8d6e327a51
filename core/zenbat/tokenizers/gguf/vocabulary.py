"""The tokens of a GGUF file, and those of them that llama.cpp finds in a text before it splits it."""

from enum import IntEnum

from zenbat.errors import ModelUnavailable
from zenbat.tokenizers.gguf.header import Header
from zenbat.tokenizers.gguf.splits import SPLITS, Split


class TokenType(IntEnum):
    """SentencePiece numbers them alike."""

    NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)


# For each value of `tokenizer.ggml.model` that can be counted, its default start and end tokens.
_KINDS = {"gpt2": (11, 11), "gemma4": (None, None), "llama": (1, 2), "t5": (None, 1)}
# llama.cpp takes these for control tokens, whatever type the file gives them.
_ENDS = """<|eot_id|> <|im_end|> <|end|> <|return|> <|call|> <|flush|> <|calls|> <end_of_turn> <|endoftext|> </s>
    <|eom_id|> <EOT> _<EOT> [EOT] [EOS] <|end_of_text|> <end_of_utterance> <eos> <turn|> <|tool_response>
    <｜end▁of▁sentence｜>"""
# Likewise, unless the file names its token for that role.
_FILL_IN = {
    "fim_pre prefix": """<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> <|code_prefix|>
        <|prefix|>""",
    "fim_suf suffix": "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> <|code_suffix|> <|suffix|>",
    "fim_mid middle": "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> <|code_middle|> <|middle|>",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_sep": "<|file_sep|>",
}
_ALWAYS_FOUND = "<|channel|> <|message|> <|start|> <|constrain|>"


def check_vocabulary(header: Header) -> tuple[str, Split | None]:
    """Its kind, and how a BPE splits text."""
    kind = header.get("tokenizer.ggml.model", str, "none")
    if kind in ("none", "no_vocab") or "tokenizer.ggml.tokens" not in header.values:
        raise ModelUnavailable(
            f"{header.path} holds no vocabulary; name the model's own file, not a projector or adapter"
        )
    if kind not in _KINDS:
        raise ModelUnavailable(f"{header.path} has a vocabulary of the kind {kind!r}; known are {', '.join(_KINDS)}")
    if kind in ("llama", "t5"):
        return kind, None
    name = kind if kind == "gemma4" else header.get("tokenizer.ggml.pre", str, "") or "default"
    if name not in SPLITS:
        raise ModelUnavailable(f"{header.path} has the unknown split pattern {name!r} (tokenizer.ggml.pre)")
    return kind, SPLITS[name]


class Vocabulary:
    def __init__(self, header: Header) -> None:
        self.header = header
        self.kind, self.split = check_vocabulary(header)
        self.tokens: list[str] = [
            text or f"[EMPTY_{index}]" for index, text in enumerate(header.array("tokenizer.ggml.tokens"))
        ]
        pre = header.get("tokenizer.ggml.pre", str, "")
        start, end = _KINDS[self.kind]
        self.start = self._named("bos", None if pre in ("glm4", "chatglm-bpe") else start)
        self.end = self._named("eos", end)
        adds_start = self.flag("add_bos_token", self.split.adds_start if self.split else self.kind == "llama")
        adds_start |= self.kind == "gemma4" or pre in ("gemma4", "granite-embed-multi-311m")
        # What goes before and after a prompt.
        self.frame = (
            [self.start] if adds_start and self.start is not None else [],
            [self.end] if self.flag("add_eos_token", self.kind == "t5") and self.end is not None else [],
        )

    def flag(self, name: str, default: bool) -> bool:
        return self.header.get(f"tokenizer.ggml.{name}", bool, default)

    def _named(self, role: str, default: int | None) -> int | None:
        ids = (self.header.get(f"tokenizer.ggml.{role}_token_id", int, None), default)
        return next((token for token in ids if token is not None and 0 <= token < len(self.tokens)), None)

    def added_tokens(self, ids: dict[str, int], types: list[int]) -> dict[str, bool]:
        """For each, whether it is special: found only where special tokens are."""
        added = {
            self.tokens[index]: kind != TokenType.USER_DEFINED
            for index, kind in enumerate(types[: len(self.tokens)])
            if TokenType.UNKNOWN <= kind <= TokenType.USER_DEFINED
        }
        control = [text for text in _ENDS.split() if text in ids]
        for roles, texts in _FILL_IN.items():
            if all(self._named(role, None) is None for role in roles.split()):
                control += [text for text in texts.split() if text in ids][:1]
        added |= dict.fromkeys(control, True) | {text: False for text in _ALWAYS_FOUND.split() if text in ids}
        if "<|end|>" in ids and {"<|call|>", "<|calls|>"} & added.keys() and {"<|return|>", "<|flush|>"} & added.keys():
            added["<|end|>"] = False
        if "<|tool_response>" in ids:
            added.pop("</s>", None)
        return added

    def strips_after(self, token: str) -> bool:
        name = self.header.get("general.name", str, "").lower()
        return ("phi-3" in name or "phi3" in name) and token not in ("<unk>", "<s>", "<|endoftext|>")

    def strips_before(self, token: str) -> bool:
        if token == "[MASK]":
            return "modern-bert" in self.header.get("general.name", str, "").lower()
        return token == "<mask>" and (
            self.header.get("tokenizer.ggml.pre", str, "").startswith("jina-v2-")
            or self.header.get("general.architecture", str, "") in ("nomic-bert-moe", "jina-bert-v3")
        )
