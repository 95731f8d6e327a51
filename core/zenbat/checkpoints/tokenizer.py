"""Finds a checkpoint's tokenizer, and declares it so that it counts as it does in transformers."""

import re

lazy from sentencepiece import SentencePieceProcessor

from zenbat.checkpoints.classes import CLASSES, choose_class, steps
from zenbat.checkpoints.tokenizer_config import CONFIG, OLDER_CONFIGS, TokenizerConfig
from zenbat.checkpoints.transformers_tokenizer import TransformersTokenizer
from zenbat.conversation import JsonObject
from zenbat.errors import ModelUnavailable
from zenbat.plugin.checkpoint import Checkpoint, parse_file
from zenbat.tokenizers import SentencePiece, TiktokenRanks, Tokenizer, TokenizerJson
from zenbat.tokenizers.definition import Definition

_JSON = "tokenizer.json"
_OTHER_FILES = r"(tokenizer|spiece|sentencepiece(\.bpe)?|spm|tiktoken)\.model(\.v\d+)?|[^/]+\.tiktoken"
_RANK_LINE = re.compile(rb"(\xef\xbb\xbf)?[A-Za-z0-9+/=]+ \d+\r?\n")
_SAVE_JSON = "make a tokenizer.json with transformers: AutoTokenizer.from_pretrained(SOURCE).save_pretrained(FOLDER)"


class TokenizerFinder:
    """`as_saved` sets aside any class or code that the checkpoint names. `pattern` is for tiktoken ranks."""

    def __init__(self, checkpoint: Checkpoint, notes: list[str], *, as_saved: bool, pattern: str | None) -> None:
        self._checkpoint = checkpoint
        self._notes = notes
        self._as_saved = as_saved
        self._pattern = pattern
        self._options = checkpoint.json(CONFIG)
        names = [CONFIG, *(() if "added_tokens_decoder" in self._options else OLDER_CONFIGS)]
        self._configs = {name: checkpoint.json(name) for name in names if name in checkpoint.names}
        named = self._options.get("tokenizer_class") or checkpoint.config.get("tokenizer_class")
        self._class = None if as_saved else choose_class(named, checkpoint.model_type)
        self._config = TokenizerConfig(self._configs, None)

    @property
    def special_tokens(self) -> dict[str, str]:
        """The variables that a template is given. `find` adds the defaults of the tokenizer's class."""
        return self._config.variables

    def find(self) -> Tokenizer:
        others = sorted(name for name in self._checkpoint.names if re.fullmatch(_OTHER_FILES, name))
        name = _JSON if _JSON in self._checkpoint.names else others[0] if others else None
        if name is None:
            remedy = f"; {_SAVE_JSON}" if self._options or "vocab.json" in self._checkpoint.names else ""
            if any(name.lower().endswith(".gguf") for name in self._checkpoint.names):
                remedy = "; to use one of its .gguf files, give that file's path"
            raise ModelUnavailable(f"it has no tokenizer.json, SentencePiece model or tiktoken ranks{remedy}")
        if name != _JSON and len(others) > 1:
            raise ModelUnavailable(f"it has several tokenizers ({', '.join(others)}); keep one, or {_SAVE_JSON}")
        with self._checkpoint.path(name).open("rb") as file:
            is_ranks = bool(_RANK_LINE.match(file.read(200)))
        if is_ranks:
            return self._ranks(name)
        if self._pattern:
            raise ModelUnavailable(f"--pattern is for tiktoken ranks, and its tokenizer is {name}")
        self._refuse_own_code()
        return self._json() if name == _JSON else self._sentence_piece(name)

    def _refuse_own_code(self) -> None:
        code = self._options.get("auto_map")
        if not self._as_saved and (code.get("AutoTokenizer") if isinstance(code, dict) else code):
            raise ModelUnavailable(
                f"the model needs code of its own: {CONFIG} names a tokenizer in Python, which is never run. Write a "
                "plugin by hand or, if that code only reads the tokenizer file, use `zenbat add --as-saved`"
            )
        if self._options.get("split_special_tokens"):
            raise ModelUnavailable(f"the model needs code of its own: {CONFIG} sets split_special_tokens")

    def _json(self) -> Tokenizer:
        definition = parse_file(self._checkpoint.path(_JSON), Definition, "a Hugging Face tokenizer")
        chosen = self._class_for(definition)
        self._config = TokenizerConfig(self._configs, chosen)
        file = self._checkpoint.file(_JSON)
        if not self._config.changes(definition):
            return TokenizerJson(file)
        return TransformersTokenizer(file, list(map(self._checkpoint.file, self._configs)), chosen)

    def _class_for(self, definition: Definition) -> str | None:
        name = self._class
        if name is None:
            return None
        if name not in CLASSES:
            self._notes.append(
                f"the tokenizer class {name} is not one that zenbat knows, so {_JSON} is read as it is; "
                "compare with your engine: zenbat check --against URL"
            )
            return None
        # transformers too reads the file where a SentencePiece class is named for a byte-level vocabulary.
        rebuilt = CLASSES[name].pipeline({}, [])[1]
        saved = steps(definition.sections.get("pre_tokenizer"))
        if _is_byte_level(rebuilt) != _is_byte_level(saved):
            return None
        return name if definition.model.get("type") in (None, CLASSES[name].algorithm) else None

    def _sentence_piece(self, name: str) -> Tokenizer:
        try:
            model = SentencePieceProcessor(model_proto=self._checkpoint.path(name).read_bytes())
        except RuntimeError:
            raise ModelUnavailable(f"{name} is neither a SentencePiece model nor tiktoken ranks") from None
        known = CLASSES.get(self._class or "")
        # The model's own pieces serve where the config is silent.
        pieces = {"bos_token": model.bos_id(), "eos_token": model.eos_id(), "unk_token": model.unk_id()}
        defaults = {key: model.id_to_piece(index) for key, index in pieces.items() if index >= 0}
        config = TokenizerConfig(self._configs | {CONFIG: defaults | self._options}, self._class if known else None)
        size = model.get_piece_size()
        # Only a model that folds spaces gives the tokens that transformers' conversion of it does.
        folds = model.encode("a  b ") == model.encode("a b")
        tokens = config.tokens([])
        strips = any(token["lstrip"] or token["rstrip"] or token["single_word"] for token in tokens)
        unlike = (self._class and not (known and known.algorithm == "Unigram")) or config.options.get("legacy") is False
        if not self._as_saved and not folds and (unlike or strips):
            raise ModelUnavailable(
                f"transformers does not split text as {name} does; {_SAVE_JSON}, or use `zenbat add --as-saved` "
                "if your engine uses SentencePiece itself"
            )
        special: dict[str, int] = {}
        for token in tokens:
            text, index = token["content"], model.piece_to_id(token["content"])
            if model.id_to_piece(index) != text:
                special[text] = token.get("id", max([size - 1, *config.added, *special.values()]) + 1)
            elif not (model.is_control(index) or model.is_unknown(index)):
                special[text] = index
        if known and known.algorithm == "Unigram":
            # The class adds these, counting down from the last id.
            count = config.options.get("extra_ids", 100)
            special |= {f"<extra_id_{number}>": size + count - 1 - number for number in range(count)}
        self._config = config
        return SentencePiece(self._checkpoint.file(name), special_tokens=special)

    def _ranks(self, name: str) -> Tokenizer:
        if not self._pattern:
            raise ModelUnavailable(
                f"the model needs code of its own: {name} holds tiktoken ranks, but not the pattern that splits text. "
                "Copy it from the maker's code and use `zenbat add --pattern`, or write a plugin by hand"
            )
        config = self._checkpoint.file(CONFIG) if "added_tokens_decoder" in self._options else None
        if not config and any("chat_template" in name for name in (*self._options, *self._checkpoint.names)):
            raise ModelUnavailable("the model needs code of its own: no file gives the ids of its special tokens")
        self._notes.append(
            "the maker's code may also reserve special tokens or cut long texts: see `reserved`, `max_chars` and "
            "`max_run` of TiktokenRanks"
        )
        return TiktokenRanks(self._checkpoint.file(name), self._pattern, config=config)


def _is_byte_level(pre_tokenizer: list[JsonObject]) -> bool:
    return any(step["type"] == "ByteLevel" for step in pre_tokenizer)
