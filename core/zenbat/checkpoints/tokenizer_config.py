"""What transformers takes from the files beside a tokenizer, and how that changes the tokenizer."""

from collections.abc import Mapping
from typing import Any

import msgspec

from zenbat.checkpoints.classes import CLASSES, steps
from zenbat.conversation import JsonObject
from zenbat.tokenizers.definition import Definition

CONFIG = "tokenizer_config.json"
# Read only if CONFIG has no `added_tokens_decoder`.
OLDER_CONFIGS = ("special_tokens_map.json", "added_tokens.json")


class TokenizerConfig:
    def __init__(self, files: Mapping[str, JsonObject], tokenizer_class: str | None) -> None:
        self._class = CLASSES[tokenizer_class] if tokenizer_class else None
        self.options = {**(self._class.default_tokens if self._class else {}), **files.get(CONFIG, {})}
        self._lists_added = "added_tokens_decoder" in self.options
        token_map, added = ({} if self._lists_added else files.get(name, {}) for name in OLDER_CONFIGS)
        self.options |= token_map

        extra = self.options.get("extra_special_tokens") or []
        named = {key: token for key, token in self.options.items() if key.endswith("_token")}
        named |= extra if isinstance(extra, dict) else {}
        named = {key: _added_token(token, True) for key, token in named.items() if isinstance(token, str | dict)}
        # The variables that a template is given, such as bos_token.
        self.variables: dict[str, str] = {key: token["content"] for key, token in named.items()}
        listed = [] if isinstance(extra, dict) else extra or self.options.get("additional_special_tokens") or []
        self._special = [*named.values(), *(_added_token(token, True) for token in listed)]

        special = {token["content"] for token in self._special}
        decoder = self.options.get("added_tokens_decoder", {})
        self.added = {index: _added_token(text, text in special) for text, index in added.items()}
        self.added |= {int(index): _added_token(token, False) for index, token in decoder.items()}

    def tokens(self, saved: list[JsonObject]) -> list[JsonObject]:
        """Every added token, given those of tokenizer.json. A class starts without the file's own."""
        from_file = {token["id"]: {**_added_token(token, False), "id": token["id"]} for token in saved}
        listed = {index: token | {"id": index} for index, token in self.added.items()}
        if not self._lists_added:
            listed |= from_file
        kept = {} if self._class else {token["content"]: token for token in from_file.values()}
        tokens = kept | {token["content"]: token for _, token in sorted(listed.items())}
        for token in self._special:
            tokens.setdefault(token["content"], token)
        return [token for text, token in tokens.items() if text]

    def changes(self, definition: Definition) -> JsonObject:
        """The parts of a tokenizer.json that end up different, in a way that can change a count."""
        changes = self._pipeline_changes(definition)
        saved = definition.sections.get("added_tokens") or []
        tokens = self.tokens(saved)
        normalizes = bool(steps((definition.sections | changes).get("normalizer")))
        if _behaviour(tokens, normalizes) != _behaviour(saved, normalizes):
            changes["added_tokens"] = _numbered(tokens, msgspec.json.decode(definition.tables["vocab"]))
        return changes

    def _pipeline_changes(self, definition: Definition) -> JsonObject:
        if self._class is None:
            return {}
        changes: JsonObject = {}
        built = self._class.pipeline(self.options, steps(definition.sections.get("normalizer")))
        for key, field, wanted in zip(
            ("normalizer", "pre_tokenizer"), ("normalizers", "pretokenizers"), built, strict=True
        ):
            if steps(definition.sections.get(key)) != wanted:
                changes[key] = {"type": "Sequence", field: wanted} if len(wanted) > 1 else next(iter(wanted), None)
        if definition.model.get("ignore_merges"):
            changes["model"] = {"ignore_merges": False}
        return changes


def _added_token(token: str | JsonObject, special: bool) -> JsonObject:
    given = {"content": token} if isinstance(token, str) else token
    if not isinstance(given["content"], str):
        raise TypeError("a token's content is not a string")
    special = special or bool(given.get("special"))
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": not special}
    return {"content": given["content"], "special": special} | {key: given.get(key, flags[key]) for key in flags}


def _behaviour(tokens: list[JsonObject], normalizes: bool) -> set[tuple[Any, ...]]:
    keys = ["content", "single_word", "lstrip", "rstrip", *(["normalized"] if normalizes else [])]
    return {tuple(token.get(key, False) for key in keys) for token in tokens}


def _numbered(tokens: list[JsonObject], vocabulary: Any) -> list[JsonObject]:
    """As `tokenizers` numbers them: a token keeps its id in the vocabulary, or else takes the next free one."""
    ids = dict(vocabulary) if isinstance(vocabulary, dict) else {row[0]: index for index, row in enumerate(vocabulary)}
    new = [token["content"] for token in tokens if token["content"] not in ids]
    ids |= {text: index for index, text in enumerate(new, max(ids.values(), default=-1) + 1)}
    return sorted((token | {"id": ids[token["content"]]} for token in tokens), key=lambda token: token["id"])
