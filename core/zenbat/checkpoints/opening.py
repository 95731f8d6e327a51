"""From a name to a model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from zenbat.checkpoints.build import model_arguments
from zenbat.checkpoints.gguf import gguf_arguments
from zenbat.errors import ModelUnavailable
from zenbat.files.sources import sha256_of
from zenbat.plugin.checkpoint import Checkpoint, Claim
from zenbat.plugin.discovery import Plugin
from zenbat.plugin.model import Model
from zenbat.templates.jinja import JinjaTemplate


def build_model(
    model_id: str, found: Checkpoint | Path, plugins: Sequence[Plugin], notes: list[str], **options: Any
) -> Model:
    if isinstance(found, Path):
        return Model(model_id, **gguf_arguments(found), origin=found.name)
    if found.is_partial:
        notes.append(
            "the hub cannot be asked, so only the cached files are read; one that is missing can change counts"
        )
    arguments = model_arguments(found, partial(_claims, plugins), notes, **options)
    template = arguments["template"]
    if isinstance(template, JinjaTemplate) and not template.prepare:
        arguments["template"] = _with_built_in_code(template, found, plugins)
    return Model(model_id, **arguments, origin=found.name)


def _claims(plugins: Sequence[Plugin], checkpoint: Checkpoint) -> Iterator[Claim]:
    """The built-in plugins' come last, so that another plugin can overrule them."""
    for plugin in sorted(plugins, key=lambda plugin: plugin.built_in):
        try:
            claims = plugin.claims(checkpoint=checkpoint) if plugin.claims else []
        except ModelUnavailable:
            raise
        except Exception as error:
            raise ModelUnavailable(f"plugin {plugin} failed on it ({type(error).__name__}: {error})") from error
        for claim in claims:
            if not isinstance(claim, Claim):
                raise ModelUnavailable(f"plugin {plugin}: zenbat_checkpoint must return a Claim or None")
            yield claim


def _with_built_in_code(template: JinjaTemplate, checkpoint: Checkpoint, plugins: Sequence[Plugin]) -> JinjaTemplate:
    """A built-in model's own template is called as that model calls it."""
    sha256 = sha256_of(checkpoint.path(template.file.name))
    for known in (model.template for plugin in plugins if plugin.built_in for model in plugin.models):
        if isinstance(known, JinjaTemplate) and known.prepare and known.file.sha256 == sha256:
            return replace(known, file=template.file)
    return template
