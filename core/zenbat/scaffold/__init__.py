"""The logic of `zenbat add`, which is in `scaffold.plugin`. The plugins that it writes import this module."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from zenbat.files.sources import File, Paths
from zenbat.plugin.discovery import built_in_models
from zenbat.templates.jinja import JinjaTemplate
from zenbat.tokenizers.encoder import Encoder

__all__ = ["TransformersTokenizer", "template_like"]


def template_like(model_id: str, file: File) -> JinjaTemplate:
    """The template in `file`, called as the built-in model `model_id` calls its own."""
    for model in built_in_models():
        if model.id.casefold() == model_id.casefold() and isinstance(model.template, JinjaTemplate):
            return replace(model.template, file=file)
    raise LookupError(f"no built-in model {model_id} has a Jinja template")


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
        from zenbat.scaffold.checkpoint import read_json
        from zenbat.scaffold.tokenizer_config import TokenizerConfig
        from zenbat.tokenizers.tokenizer_json import JsonEncoder

        config = TokenizerConfig({file.name: read_json(paths[file]) for file in self.configs}, self.tokenizer_class)
        definition = read_json(paths[self.file])
        return JsonEncoder(json.dumps(definition | config.changes(definition), ensure_ascii=False))
