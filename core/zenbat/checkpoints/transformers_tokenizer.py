from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from zenbat.conversation import JsonObject
from zenbat.files.sources import File, Paths, sha256_of
from zenbat.plugin.checkpoint import read_json
from zenbat.tokenizers.encoder import Encoder
lazy from zenbat.checkpoints.tokenizer_config import TokenizerConfig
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
        changes = self._changes(paths)
        model = changes.pop("model", {})
        definition = Definition(paths[self.file].read_bytes(), changes)
        definition.model |= model
        return load_definition(paths[self.file], definition)

    def fingerprint(self, paths: Paths) -> Hashable:
        """Fine-tunes whose configs differ only in their templates have one tokenizer."""
        return sha256_of(paths[self.file]), str(self._changes(paths))

    def _changes(self, paths: Paths) -> JsonObject:
        config = TokenizerConfig({file.name: read_json(paths[file]) for file in self.configs}, self.tokenizer_class)
        return config.changes(Definition(paths[self.file].read_bytes()))
