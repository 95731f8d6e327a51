"""Writes a drop-in plugin for a checkpoint."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from zenbat.checkpoints.locate import find_on_disk, find_on_hub, repository
from zenbat.checkpoints.opening import build_model
from zenbat.errors import InvalidRequest, ModelUnavailable, UnknownModel, ZenbatError
from zenbat.files.sources import File
from zenbat.files.store import MODEL_FOLDER, FileStore
from zenbat.ids import check_model_id
from zenbat.plugin.checkpoint import Checkpoint
from zenbat.plugin.model import Model
from zenbat.registry import Registry
from zenbat.scaffold import template_like
from zenbat.scaffold.source import PluginWriter
from zenbat.scaffold.trial import try_model
from zenbat.templates.jinja import JinjaTemplate

_ENCODER_SCRIPT = re.compile(r"(encod|chat|format|prompt|render).*\.py$|tekken\.json", re.IGNORECASE)
_LONGEST_FILE_NAME = 200


class CannotAdd(ZenbatError):
    pass


@dataclass(frozen=True)
class Added:
    model: Model
    path: Path
    notes: list[str]


def add_model(
    source: str,
    folder: Path,
    registry: Registry,
    *,
    model_id: str | None = None,
    revision: str | None = None,
    as_saved: bool = False,
    pattern: str | None = None,
    text_only: bool = False,
) -> Added:
    """Writes into `folder` only once the plugin has loaded and counted. `registry` holds the ids that are taken."""
    notes: list[str] = []
    try:
        found = _locate(source, revision, registry)
        if model_id is None:
            model_id = found.name if isinstance(found, Checkpoint) else found.stem
        path = _free_path(model_id, folder, registry)
        built = build_model(model_id, found, registry.plugins, notes, as_saved=as_saved, pattern=pattern)
        if text_only:
            built = Model(model_id, built.tokenizer, context_length=built.context_length)
        elif not built.template:
            notes.append(_no_template(found))
        pin = partial(_pin, FileStore())
        text = PluginWriter(pin, _shorthands(built, registry)).write(built)
        namespace: dict[str, Any] = {}
        exec(text, namespace)
        [model] = namespace["zenbat_models"]()
        notes += try_model(model)
    except (ModelUnavailable, UnknownModel, InvalidRequest) as error:
        raise CannotAdd(f"cannot add {source}: {error}") from error

    folder.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return Added(model, path, notes + _overrides(model, registry))


def _locate(source: str, revision: str | None, registry: Registry) -> Checkpoint | Path:
    if revision and find_on_disk(source, None):
        raise CannotAdd(f"{source} is on disk, so it has no revision")
    name = f"{source}@{revision}" if revision else source
    if found := find_on_disk(name, registry.settings.model_dir):
        return found
    if repo := repository(name, needs_owner=False):
        return find_on_hub(*repo, refresh=True)
    raise CannotAdd(f"{source!r} is neither a folder nor a hub repository such as ORG/NAME, nor a .gguf file")


def _free_path(model_id: str, folder: Path, registry: Registry) -> Path:
    # Discovery skips a name that starts with a dot or an underscore.
    stem = re.sub(r"[^\w.-]+", "_", model_id).strip("._-")
    try:
        check_model_id(model_id)
    except ValueError:
        stem = ""
    if not 0 < len(stem.encode()) <= _LONGEST_FILE_NAME:
        raise CannotAdd(f"{model_id!r} cannot be a model's id; choose one with --id")
    wanted = model_id.casefold()
    owners = [f"plugin {p}" for p in registry.plugins for model in p.models if model.id.casefold() == wanted]
    owners += ["an alias" for alias in registry.aliases if alias.casefold() == wanted]
    owners += [
        "the settings" for name, own in registry.settings.models.items() if own.source and name.casefold() == wanted
    ]
    if owners:
        raise CannotAdd(f"the id {model_id} is already taken by {owners[0]}; choose another with --id")
    path = folder / f"{stem}.py"
    # In any letter case, as plugins' names are read.
    if same := [other for other in folder.glob("*") if other.name.casefold() == path.name.casefold()]:
        raise CannotAdd(f"{same[0]} already exists, and is not overwritten; choose another id with --id")
    return path


def _no_template(found: Checkpoint | Path) -> str:
    scripts = sorted(filter(_ENCODER_SCRIPT.search, found.names)) if isinstance(found, Checkpoint) else []
    if scripts:
        raise ModelUnavailable(
            f"it seems to keep its chat format in {scripts[0]}, which is never run, so it needs code of its own. "
            "To count texts and no chats, pass --text-only"
        )
    return "it has no chat template, so the plugin counts text only until you give it one (see docs/plugins.md)"


def _pin(store: FileStore, file: File) -> str | None:
    return store.fetch("", file).sha256 or None


def _shorthands(model: Model, registry: Registry) -> dict[int, tuple[Any, ...]]:
    """A built-in model's own code is private, so the plugin asks for it by the model's id."""
    own = model.template
    if isinstance(own, JinjaTemplate) and own.prepare:
        for twin in (twin for plugin in registry.plugins if plugin.built_in for twin in plugin.models):
            if isinstance(twin.template, JinjaTemplate) and template_like(twin.id, own.file) == own:
                return {id(own): (template_like, twin.id, own.file)}
    return {}


def _overrides(model: Model, registry: Registry) -> list[str]:
    found = [registry.store.find(model.id, file) for file in model.files]
    return [
        f"{copy.path} in the model folder differs from the source's file, and is used in its place"
        for copy in found
        if copy and copy.place == MODEL_FOLDER and not copy.matches_pin
    ]
