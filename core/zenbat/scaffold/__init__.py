"""The logic of `zenbat add`, which is in `scaffold.plugin`. The plugins that it writes import this module."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from zenbat.encoder import Encoder
from zenbat.files import File
from zenbat.model import Paths

__all__ = ["TransformersTokenizer"]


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
        from zenbat.backends.tokenizer_json import JsonEncoder
        from zenbat.scaffold.checkpoint import read_json
        from zenbat.scaffold.tokenizer_config import TokenizerConfig

        config = TokenizerConfig({file.name: read_json(paths[file]) for file in self.configs}, self.tokenizer_class)
        definition = read_json(paths[self.file])
        return JsonEncoder(json.dumps(definition | config.changes(definition), ensure_ascii=False))
