"""`zenbat models`: what is registered, and whether its files are on this machine."""

from typing import Any

import click

from zenbat import File, Model, ModelUnavailable, Registry, Settings
from zenbat.files.store import FileStore
from zenbat_app.cli.columns import print_columns
from zenbat_app.cli.count_output import print_json
from zenbat_app.cli.options import json_option, with_settings
from zenbat_app.cli.terminal import printable

MISSING, UNREADABLE, DIFFERS = "missing", "unreadable", "differs from the pin"
# A model is in the first of these that any of its files is in.
_STATES = [MISSING, UNREADABLE, DIFFERS, "model folder", "plugin folder", "cached"]
_COLOURS = {MISSING: "yellow", UNREADABLE: "red", DIFFERS: "magenta"}


@click.command("models")
@json_option
@with_settings
def command(settings: Settings, as_json: bool) -> None:
    """List the models and the state of their files."""
    registry = Registry.discover(settings)
    models = [_describe(registry.store_for(model), model, registry.unavailable.get(model.id)) for model in registry]
    if as_json:
        print_json(models)
        return
    print_columns(["model", "context", "counts", "files"], map(_cells, models), right=[1])
    if any(model["state"] == MISSING for model in models):
        click.secho("\nMissing files are downloaded on first use, or now with `zenbat pull MODEL`.", dim=True, err=True)


def _rank(state: str) -> int:
    """A pack's own kind of source has a state of its own."""
    return _STATES.index(state) if state in _STATES else len(_STATES)


def _describe(store: FileStore, model: Model, error: str | None) -> dict[str, Any]:
    files = [_describe_file(store, model, file) for file in model.files]
    return {
        "id": model.id,
        "context_length": model.context_length,
        "counts": [] if model.tokenizer is None else ["text", "chat"] if model.template else ["text"],
        "endpoints": model.served_endpoints,
        "state": MISSING if error else min((file["state"] for file in files), key=_rank, default="none needed"),
        "files": files,
    }


def _describe_file(store: FileStore, model: Model, file: File) -> dict[str, Any]:
    described = {"name": file.name, "state": MISSING, "path": None, "sha256": None, "pinned_sha256": file.sha256}
    try:
        found = store.find(model.id, file)
    except ModelUnavailable as error:
        return described | {"state": UNREADABLE, "error": str(error)}
    if found is None:
        return described
    state = found.place.replace("hub cache", "cached") if found.matches_pin else DIFFERS
    return described | {"state": state, "place": found.place, "path": str(found.path), "sha256": found.sha256 or None}


def _cells(model: dict[str, Any]) -> list[str]:
    notes = []
    for state in sorted(dict.fromkeys(file["state"] for file in model["files"]), key=_rank):
        files = [file for file in model["files"] if file["state"] == state]
        names = ", ".join(file["name"] + (f" in the {file['place']}" if state == DIFFERS else "") for file in files)
        named = state == DIFFERS or (state in _COLOURS and len(files) < len(model["files"]))
        if state in _COLOURS or model["state"] not in _COLOURS:
            notes.append(click.style(printable(f"{state}: {names}") if named else state, _COLOURS.get(state, "green")))
    context = f"{model['context_length']:,}" if model["context_length"] else "-"
    return [printable(model["id"]), context, ", ".join(model["counts"]) or "-", "; ".join(notes) or model["state"]]
