"""The logic of `zenbat add`, which is in `scaffold.plugin`. The plugins that it writes import this module."""

from dataclasses import replace

from zenbat.checkpoints.template import TemplatePair
from zenbat.checkpoints.transformers_tokenizer import TransformersTokenizer
from zenbat.files.sources import File
from zenbat.plugin.discovery import built_in_models
from zenbat.templates import Template
from zenbat.templates.jinja import JinjaTemplate

__all__ = ["TemplatePair", "TransformersTokenizer", "template_like"]


def template_like(model_id: str, file: File) -> Template:
    """The template in `file`, called as the built-in model `model_id` calls its own. A format in code needs no file."""
    for model in built_in_models():
        if model.id.casefold() == model_id.casefold() and model.template:
            return replace(model.template, file=file) if isinstance(model.template, JinjaTemplate) else model.template
    raise LookupError(f"no built-in model {model_id} has a template")
