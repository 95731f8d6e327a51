"""`zenbat pull`: downloads models' files into the hub's cache and, where one is set, the model folder."""

import os
import secrets
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from zenbat import File, HubRepo, Model, ModelUnavailable, Registry, Settings
from zenbat.checkpoints.locate import find_on_hub, remember, repository
from zenbat.checkpoints.opening import build_model
from zenbat.files.store import FileStore, folder_in_any_case
from zenbat_app.cli.count_output import plural
from zenbat_app.cli.options import config_option, model_dir_option, plugin_dir_option
from zenbat_app.cli.terminal import printable


@click.command("pull")
@click.argument("names", nargs=-1, metavar="[MODEL]...")
@config_option
@model_dir_option
@plugin_dir_option
def command(names: tuple[str, ...], config: str | None, model_dir: str | None, plugin_dir: str | None) -> None:
    """Download the files of these models, or of all.

    With --model-dir, or ZENBAT_MODEL_DIR, they are also copied into that folder, which can then be taken to a machine
    with no network. Files that are already in it are never replaced.
    """
    if folder := model_dir or os.environ.get("ZENBAT_MODEL_DIR"):
        Path(folder).expanduser().mkdir(parents=True, exist_ok=True)
    registry = Registry.discover(Settings.load(config, model_dir=model_dir, plugin_dir=plugin_dir))
    errors: dict[str, ModelUnavailable] = {}
    models = {} if names else {model.id: model for model in registry}
    for name in names:
        try:
            model = registry.resolve(name)
        except ModelUnavailable as error:
            errors[name] = error
            click.echo(f"error: {printable(str(error))}", err=True)
        else:
            models[model.id] = model
    asked, width = len(models) + len(errors), max(map(len, models), default=0)
    for model in models.values():
        try:
            outcome = _pull_checkpoint(registry, model) if model.origin else _pull(registry.store, model)
        except ModelUnavailable as error:
            errors[model.id] = error
            click.echo(f"error: {printable(f'{model.id}: {error}')}", err=True)
        else:
            click.echo(f"{printable(model.id):{width}}  {click.style('ready', fg='green')}  {outcome}")
    if errors and asked > 1:
        raise click.ClickException(f"{len(errors)} of {plural(asked, 'model')} could not be pulled")
    click.get_current_context().exit(1 if errors else 0)


def _pull_checkpoint(registry: Registry, model: Model) -> str:
    """Moves a repository to the commit that it is at now."""
    if cause := registry.unavailable.get(model.id):
        raise ModelUnavailable(cause)
    found, name = registry.checkpoints[model.id], model.origin or ""
    if isinstance(found, Path) or not isinstance(found.source, HubRepo) or not (repo := repository(name)):
        return "already on disk"
    found = find_on_hub(*repo, refresh=True)
    files = [
        file.name for file in build_model(model.id, found, registry.plugins, []).files if file.source == found.source
    ]
    paths = {name: found.path(name) for name in (*files, *found.read)}
    remember(name, found)
    if not (model_dir := registry.settings.model_dir):
        return "downloaded"
    # The folder appears whole or not at all, since a part of it would build another model.
    target = folder_in_any_case(model_dir, "@".join(filter(None, repo)))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent, prefix=".") as partial:
            for name, path in paths.items():
                _copy(path, Path(partial, "new", name))
            Path(partial, "new").rename(target)
    except OSError as error:
        raise ModelUnavailable(f"cannot write {target}: {error.strerror}") from error
    return printable(f"copied to {model_dir}")


def _pull(store: FileStore, model: Model) -> str:
    """Tries every file, since a tokenizer without its template still counts text."""
    outcomes, errors = [], []
    for file in model.files:
        try:
            outcomes.append(_pull_file(store, model, file))
        except ModelUnavailable as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return ", ".join(dict.fromkeys(outcomes)) or "needs no files"


def _pull_file(store: FileStore, model: Model, file: File) -> str:
    before = store.find(model.id, file)
    found = store.fetch(model.id, file)
    if not found.matches_pin:
        return printable(f"kept your {found.path}, which differs from the pin")
    if found.place == "hub cache" and store.model_dir and isinstance(file.source, HubRepo):
        _copy(found.path, _folder_for(store.model_dir, model, file, file.source) / file.name)
        return printable(f"copied to {store.model_dir}")
    return f"already in the {found.place}" if before and before.matches_pin else "downloaded"


def _folder_for(folder: Path, model: Model, file: File, repo: HubRepo) -> Path:
    """The model's own, since another model may pin another revision of the same repository."""
    has_namesake = sum(other.name == file.name for other in model.files) > 1
    # A second spelling of a folder would hide the operator's files in the first.
    return folder_in_any_case(folder, repo.id if has_namesake else model.id)


def _copy(source: Path, target: Path) -> None:
    """A reader sees the whole file or none."""
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with source.open("rb") as original, partial.open("xb") as copy:
                shutil.copyfileobj(original, copy)
                copy.flush()
                os.fsync(copy.fileno())
            # A link to a disk that is not mounted is the operator's too.
            if target.is_symlink():
                raise ModelUnavailable(f"{target} is a link that leads to no file; mend or remove it")
            if not target.is_file():
                partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise ModelUnavailable(f"cannot write {target}: {error.strerror}") from error
