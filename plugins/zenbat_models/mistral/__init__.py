"""Mistral's checkpoints. vLLM writes their prompts with mistral-common, from the tokenizer file alone."""

from dataclasses import dataclass
from fnmatch import filter as matching

from zenbat import Checkpoint, Claim, Encoder, File, Paths, Renderer, SentencePiece, hookimpl
lazy from zenbat_models.mistral.format import MistralFormat
lazy from zenbat_models.mistral.tekken import load_tekken


@dataclass(frozen=True)
class _TokenizerFile:
    file: File

    @property
    def files(self) -> tuple[File]:
        return (self.file,)


class Tekken(_TokenizerFile):
    def load(self, paths: Paths) -> Encoder:
        return load_tekken(self.file, paths[self.file])


class MistralCommon(_TokenizerFile):
    def load(self, paths: Paths) -> Renderer:
        return MistralFormat(paths[self.file])


@hookimpl
def zenbat_checkpoint(checkpoint: Checkpoint) -> Claim | None:
    names = checkpoint.names
    found = matching(names, "tekken.json") or matching(names, "tokenizer.model.v*")
    # Where the weights are only in transformers' layout, vLLM takes transformers' tokenizer and template too.
    if not found or (matching(names, "*.safetensors") and not matching(names, "consolidated*.safetensors")):
        return None
    file = checkpoint.file(max(found))
    tokenizer = Tekken(file) if file.name == "tekken.json" else SentencePiece(file)
    return Claim(tokenizer=tokenizer, template=MistralCommon(file))
