from collections.abc import Hashable, Sequence
from dataclasses import dataclass
lazy import hashlib

import msgspec

from zenbat.checkpoints.tokenizer_config import TokenizerConfig
from zenbat.conversation import JsonObject
from zenbat.files.sources import File, Paths
from zenbat.plugin.checkpoint import read_json, read_tokenizer_json
from zenbat.tokenizers.encoder import Encoder
lazy from zenbat.tokenizers.definition import Definition
lazy from zenbat.tokenizers.staged import load_definition


@dataclass(frozen=True)
class TransformersTokenizer:
    """A tokenizer.json with the changes that transformers makes to it on loading, and so engines too."""

    file: File
    # tokenizer_config.json and, in older checkpoints, special_tokens_map.json and added_tokens.json.
    configs: Sequence[File] = ()
    # The transformers class whose way of splitting text takes the place of the file's.
    tokenizer_class: str | None = None

    @property
    def files(self) -> Sequence[File]:
        return (self.file, *self.configs)

    def load(self, paths: Paths) -> Encoder:
        return load_definition(paths[self.file], Definition(self._definition(paths)))

    def fingerprint(self, paths: Paths) -> Hashable:
        """Fine-tunes whose configs differ only in their templates have one tokenizer."""
        return hashlib.sha256(self._definition(paths)).digest()

    def _definition(self, paths: Paths) -> bytes:
        config = TokenizerConfig({file.name: read_json(paths[file]) for file in self.configs}, self.tokenizer_class)
        definition: JsonObject = read_tokenizer_json(paths[self.file])
        return msgspec.json.encode(definition | config.changes(definition))
