"""Finds a checkpoint's tokenizer, and declares it so that it counts as it does in transformers."""

import re

from zenbat.conversation import JsonObject
from zenbat.plugin.discovery import built_in_models
from zenbat.scaffold.checkpoint import CannotAdd
from zenbat.scaffold.classes import CLASSES, choose_class, steps
from zenbat.scaffold.draft import Draft, literal
from zenbat.scaffold.tokenizer_config import CONFIG, OLDER_CONFIGS, TokenizerConfig
from zenbat.tokenizers import TokenizerJson

_JSON = "tokenizer.json"
_OTHER_FILES = r"(tokenizer|spiece|sentencepiece(\.bpe)?|spm|tiktoken)\.model(\.v\d+)?|[^/]+\.tiktoken"
_RANK_LINE = re.compile(rb"(\xef\xbb\xbf)?[A-Za-z0-9+/=]+ \d+\r?\n")
_CONSTANTS = dict(zip((CONFIG, *OLDER_CONFIGS), ("CONFIG", "TOKEN_MAP", "ADDED"), strict=True))
_SAVE_JSON = "make a tokenizer.json with transformers: AutoTokenizer.from_pretrained(SOURCE).save_pretrained(FOLDER)"


class TokenizerFinder:
    """`as_saved` sets aside any class or code that the checkpoint names. `pattern` is for tiktoken ranks."""

    def __init__(self, draft: Draft, *, as_saved: bool, pattern: str | None) -> None:
        self._draft = draft
        self._checkpoint = checkpoint = draft.checkpoint
        self._as_saved = as_saved
        self._pattern = pattern
        self._follows_built_in = False
        self._options = checkpoint.json(CONFIG)
        names = [CONFIG, *(() if "added_tokens_decoder" in self._options else OLDER_CONFIGS)]
        self._configs = {name: checkpoint.json(name) for name in names if name in checkpoint.names}
        model = checkpoint.json("config.json")
        named = self._options.get("tokenizer_class") or model.get("tokenizer_class")
        self._class, self._certain = (None, True) if as_saved else choose_class(named, model.get("model_type") or "")

    def declare(self) -> dict[str, str]:
        """Fills in the draft's tokenizer, and gives the special tokens that a template can read."""
        others = sorted(name for name in self._checkpoint.names if re.fullmatch(_OTHER_FILES, name))
        name = _JSON if _JSON in self._checkpoint.names else others[0] if others else None
        if name is None:
            remedy = f"; {_SAVE_JSON}" if self._options or "vocab.json" in self._checkpoint.names else ""
            raise CannotAdd(f"it has no tokenizer.json, SentencePiece model or tiktoken ranks{remedy}")
        if name != _JSON and len(others) > 1:
            raise CannotAdd(f"it has several tokenizers ({', '.join(others)}); keep one, or {_SAVE_JSON}")
        with self._checkpoint.path(name).open("rb") as file:
            is_ranks = bool(_RANK_LINE.match(file.read(200)))
        if is_ranks:
            return self._ranks(name).variables
        if self._pattern:
            raise CannotAdd(f"--pattern is for tiktoken ranks, and its tokenizer is {name}")
        self._refuse_own_code()
        return (self._json() if name == _JSON else self._sentence_piece(name)).variables

    def _refuse_own_code(self) -> None:
        code = self._options.get("auto_map")
        if not self._as_saved and (code.get("AutoTokenizer") if isinstance(code, dict) else code):
            raise CannotAdd(
                f"the model needs code of its own: {CONFIG} names a tokenizer in Python, which is never run. Write a "
                "plugin by hand or, if that code only reads the tokenizer file, pass --as-saved"
            )
        if self._options.get("split_special_tokens"):
            raise CannotAdd(f"the model needs code of its own: {CONFIG} sets split_special_tokens")

    def _json(self) -> TokenizerConfig:
        definition = self._checkpoint.json(_JSON)
        if not isinstance(definition.get("model"), dict):
            raise CannotAdd(f"{_JSON} is not a Hugging Face tokenizer: it has no `model`")
        chosen = self._class_for(definition)
        config = TokenizerConfig(self._configs, chosen)
        file = self._draft.constant(_JSON, "TOKENIZER")
        if config.changes(definition):
            configs = ", ".join(self._draft.constant(name, _CONSTANTS[name]) for name in self._configs)
            last = f", {literal(chosen)}" if chosen else ""
            self._draft.tokenizer = f"TransformersTokenizer({file}, [{configs}]{last})"
        else:
            self._draft.tokenizer = f"TokenizerJson({file})"
        # A class's default special tokens reach the template even where its way of splitting is set aside.
        return TokenizerConfig(self._configs, self._class) if self._follows_built_in else config

    def _class_for(self, definition: JsonObject) -> str | None:
        name, notes = self._class, self._draft.notes
        if name is None:
            return None
        if name not in CLASSES:
            notes.append(
                f"the tokenizer class {name} is not one that zenbat knows, so {_JSON} is read as it is; "
                "compare with your engine: zenbat check --against URL"
            )
            return None
        # transformers too reads the file where a SentencePiece class is named for a byte-level vocabulary.
        rebuilt = CLASSES[name].pipeline({}, [])[1]
        saved = steps(definition.get("pre_tokenizer"))
        if _is_byte_level(rebuilt) != _is_byte_level(saved):
            return None
        if definition["model"].get("type") not in (None, CLASSES[name].algorithm):
            return None
        if not (changes := TokenizerConfig(self._configs, name).pipeline_changes(definition)):
            return name
        differ = f"transformers' {name} and {_JSON} split some texts differently"
        # Where the class merely drops a step of a built-in model's file, the two models should not count differently.
        plain = TokenizerJson(self._checkpoint.pin(_JSON))
        twin = next((model for model in built_in_models() if model.tokenizer == plain), None)
        drops = set(changes) == {"pre_tokenizer"} and all(step in saved for step in steps(changes["pre_tokenizer"]))
        added = [TokenizerConfig(self._configs, each).changes(definition).get("added_tokens") for each in (name, None)]
        if twin and drops and added[0] == added[1]:
            notes.append(f"{differ}; the plugin follows the file, as {twin.id} does")
            self._follows_built_in = True
        elif not self._certain:
            notes.append(f"{differ}; the plugin follows the file, as transformers does for most such model types")
        else:
            notes.append(f"{differ}; the plugin follows transformers, as vLLM does. --as-saved follows the file")
            return name
        return None

    def _sentence_piece(self, name: str) -> TokenizerConfig:
        from sentencepiece import SentencePieceProcessor

        try:
            model = SentencePieceProcessor(model_proto=self._checkpoint.path(name).read_bytes())
        except RuntimeError:
            raise CannotAdd(f"{name} is neither a SentencePiece model nor tiktoken ranks") from None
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
            raise CannotAdd(
                f"transformers does not split text as {name} does; {_SAVE_JSON}, or pass --as-saved if your engine "
                "uses SentencePiece itself"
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
        last = f", special_tokens={literal(special)}" if special else ""
        self._draft.tokenizer = f"SentencePiece({self._draft.constant(name, 'TOKENIZER')}{last})"
        return config

    def _ranks(self, name: str) -> TokenizerConfig:
        if not self._pattern:
            sha256 = self._checkpoint.pin(name).sha256
            twins = [model.id for model in built_in_models() if any(file.sha256 == sha256 for file in model.files)]
            hint = f". The plugin of {' and '.join(twins)} reads the same ranks" if twins else ""
            raise CannotAdd(
                f"the model needs code of its own: {name} holds tiktoken ranks, but not the pattern that splits text. "
                f"Copy it from the maker's code and pass --pattern, or write a plugin by hand{hint}"
            )
        code = f"TiktokenRanks({self._draft.constant(name, 'TOKENIZER')}, {literal(self._pattern)}"
        if "added_tokens_decoder" in self._options:
            code += f", config={self._draft.constant(CONFIG, 'CONFIG')}"
        elif "chat_template" in self._options or any("chat_template" in name for name in self._checkpoint.names):
            raise CannotAdd("the model needs code of its own: no file gives the ids of its special tokens")
        self._draft.tokenizer = f"{code})"
        self._draft.notes.append(
            "the maker's code may also reserve special tokens or cut long texts: see `reserved`, `max_chars` and "
            "`max_run` of TiktokenRanks"
        )
        return TokenizerConfig(self._configs, None)


def _is_byte_level(pre_tokenizer: list[JsonObject]) -> bool:
    return any(step["type"] == "ByteLevel" for step in pre_tokenizer)
