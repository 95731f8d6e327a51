"""Writes a drop-in plugin for a checkpoint."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zenbat.conversation import JsonObject
from zenbat.errors import ModelUnavailable
from zenbat.plugin.model import Model
from zenbat.plugin.registry import Registry
from zenbat.scaffold.checkpoint import CannotAdd, open_checkpoint
from zenbat.scaffold.draft import Draft
from zenbat.scaffold.template import declare_template
from zenbat.scaffold.tokenizer import TokenizerFinder
from zenbat.testing import SCENARIOS, Report, check

_CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "max_sequence_length")
_LONGEST_ID = 200


@dataclass(frozen=True)
class Added:
    model: Model
    path: Path
    notes: list[str]
    report: Report


def add_model(
    source: str,
    folder: Path,
    registry: Registry,
    *,
    model_id: str | None = None,
    revision: str | None = None,
    as_saved: bool = False,
    pattern: str | None = None,
) -> Added:
    """Writes into `folder` only once the plugin has loaded and counted. `registry` holds the ids that are taken."""
    checkpoint = open_checkpoint(source, revision)
    model_id = checkpoint.name if model_id is None else model_id
    path = _free_path(model_id, folder, registry)
    draft = Draft(checkpoint)
    try:
        declare_template(draft, TokenizerFinder(draft, as_saved=as_saved, pattern=pattern).declare())
        text = draft.source(model_id, _context_length(checkpoint.json("config.json")))
    except (CannotAdd, ModelUnavailable) as error:
        raise CannotAdd(f"cannot add {source}: {error}") from error
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise CannotAdd(
            f"cannot add {source}: its tokenizer, config or template is not laid out as transformers saves it "
            f"({type(error).__name__}: {error})"
        ) from error

    namespace: dict[str, Any] = {}
    exec(text, namespace)
    [model] = namespace["zenbat_models"]()
    report = check(Registry([model]).counter(model_id))
    basics = [str(found) for found in report.failures if found.scenario.startswith("text_")]
    basics += [str(found) for found in report.failures if found.scenario == SCENARIOS[0].name]
    if report.unavailable or basics:
        raise CannotAdd(f"cannot add {source}: {report.unavailable or basics[0]}")
    draft.notes += _overrides(model, registry)

    folder.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return Added(model, path, draft.notes, report)


def _free_path(model_id: str, folder: Path, registry: Registry) -> Path:
    # Discovery skips a name that starts with a dot or an underscore.
    stem = re.sub(r"[^\w.-]+", "_", model_id).strip("._-")
    is_clean = model_id.isprintable() and model_id == model_id.strip() and not {"", ".."} & {*model_id.split("/")}
    if not stem or not is_clean or len(model_id.encode()) > _LONGEST_ID:
        raise CannotAdd(f"{model_id!r} cannot be a model's id; choose one with --id")
    wanted = model_id.casefold()
    owners = [f"plugin {p}" for p in registry.plugins for model in p.models if model.id.casefold() == wanted]
    owners += ["an alias" for alias in registry.aliases if alias.casefold() == wanted]
    if owners:
        raise CannotAdd(f"the id {model_id} is already taken by {owners[0]}; choose another with --id")
    path = folder / f"{stem}.py"
    # In any letter case, as plugins' names are read.
    if same := [other for other in folder.glob("*") if other.name.casefold() == path.name.casefold()]:
        raise CannotAdd(f"{same[0]} already exists, and is not overwritten; choose another id with --id")
    return path


def _context_length(config: JsonObject) -> int | None:
    for table in (config.get("text_config"), config.get("llm_config"), config):
        lengths = [table.get(key) for key in _CONTEXT_KEYS] if isinstance(table, dict) else []
        if valid := [length for length in lengths if type(length) is int and length > 0]:
            return min(valid)
    return None


def _overrides(model: Model, registry: Registry) -> list[str]:
    found = [registry.store.find(model.id, file) for file in model.files]
    return [
        f"{copy.path} in the model folder differs from the source's file, and is used in its place"
        for copy in found
        if copy and copy.place == "model folder" and not copy.matches_pin
    ]
