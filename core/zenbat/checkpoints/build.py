"""Builds a checkpoint's model. `zenbat add`, a model's `source` and a name that is typed all come through here."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Any

from zenbat.checkpoints.images import find_image_rule
from zenbat.checkpoints.template import find_template
from zenbat.checkpoints.tokenizer import TokenizerFinder
from zenbat.conversation import JsonObject
from zenbat.errors import ModelUnavailable
from zenbat.plugin.checkpoint import Checkpoint, Claim
from zenbat.templates.jinja import JinjaTemplate

_CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "max_sequence_length")


def model_arguments(
    checkpoint: Checkpoint,
    claims: Callable[[Checkpoint], Iterable[Claim]],
    notes: list[str],
    *,
    as_saved: bool = False,
    pattern: str | None = None,
) -> dict[str, Any]:
    """The arguments of `Model`, but for the id. Adds to `notes` what the user has to know about them."""
    try:
        parts: dict[str, Any] = {}
        for claim in claims(checkpoint):
            given = {part.name: getattr(claim, part.name) for part in fields(claim)}
            parts = {name: part for name, part in given.items() if part is not None} | parts
        finder = TokenizerFinder(checkpoint, notes, as_saved=as_saved, pattern=pattern)
        if is_transformers := "tokenizer" not in parts:
            parts["tokenizer"] = finder.find()
        if "template" not in parts or is_transformers:
            like = JinjaTemplate(checkpoint.file(""), variables=finder.special_tokens)
            parts["training_template" if "template" in parts else "template"] = find_template(checkpoint, like)
        if "images" not in parts:
            parts["images"] = find_image_rule(checkpoint)
        return {"context_length": _context_length(checkpoint.config)} | parts
    except OSError as error:
        raise ModelUnavailable(f"cannot read {error.filename}: {error.strerror}") from error
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise ModelUnavailable(
            "its tokenizer, config or template is not laid out as transformers saves it "
            f"({type(error).__name__}: {error})"
        ) from error


def _context_length(config: JsonObject) -> int | None:
    for table in (config.get("text_config"), config.get("llm_config"), config):
        lengths = [table.get(key) for key in _CONTEXT_KEYS] if isinstance(table, dict) else []
        if valid := [length for length in lengths if type(length) is int and length > 0]:
            return min(valid)
    return None
