"""Finds what a name stands for: a GGUF file, a folder, a folder in the model folder, or a hub repository."""

import re
from collections.abc import Iterable
from os.path import exists, isdir
from pathlib import Path

from zenbat.errors import ModelUnavailable, UnknownModel
from zenbat.files import hub
from zenbat.files.sources import HubRepo
from zenbat.files.store import folder_in_any_case
from zenbat.plugin.checkpoint import Checkpoint
from zenbat.settings import expand_home

_PART = r"\w[\w.-]{0,95}"
_REPO = re.compile(
    rf"(?:https://(?:huggingface|hf)\.co/)?(?P<id>(?:{_PART}/)?{_PART})/?(?:@(?P<revision>{_PART}(?:/{_PART}){{0,3}}))?",
    re.ASCII,
)


def locate(spellings: Iterable[str], model_dir: Path | None) -> tuple[str, Checkpoint | Path] | None:
    """The first of a name's spellings that stands for something, and that thing."""
    missing = None
    for name in spellings:
        if found := find_on_disk(name, model_dir):
            return name, found
        try:
            if repo := repository(name):
                return name, find_on_hub(*repo)
        except UnknownModel as error:
            missing = error
    if missing:
        raise missing
    return None


def find_on_disk(name: str, model_dir: Path | None) -> Checkpoint | Path | None:
    """A checkpoint folder, or a GGUF file. Uses no network."""
    path = expand_home(name)
    # Unlike Path's methods, these take any text, such as one with a NUL in it.
    if name and isdir(path):  # noqa: PTH112
        return Checkpoint.of_folder(path)
    if name and exists(path):  # noqa: PTH110
        if path.suffix.lower() != ".gguf":
            raise ModelUnavailable(f"{name} is a file; give a .gguf file, or the folder that holds the tokenizer")
        return path.absolute()
    if model_dir and (repo := repository(name)):
        folder = folder_in_any_case(model_dir, "@".join(filter(None, repo)))
        if folder.is_dir():
            return Checkpoint.of_folder(folder)
    return None


def is_on_this_machine(name: str, model_dir: Path | None) -> bool:
    """As a path, in the model folder or in the hub's cache. A repository's name may be in any letter case."""
    paths = [expand_home(name)]
    if repo := repository(name):
        cached = hub.cache_folder(repo[0])
        paths.append(folder_in_any_case(cached.parent, cached.name))
        paths += [folder_in_any_case(model_dir, "@".join(filter(None, repo)))] if model_dir else []
    return any(map(exists, paths))


def repository(name: str, *, needs_owner: bool = True) -> tuple[str, str | None] | None:
    """The repository's id and the revision, if the name has that form."""
    match = _REPO.fullmatch(name)
    is_path = name.lower().endswith(".gguf") or ".." in name
    if not match or is_path or (needs_owner and "/" not in match["id"]):
        return None
    return match["id"], match["revision"]


def find_on_hub(repo_id: str, revision: str | None, *, refresh: bool = False) -> Checkpoint:
    """At the commit that it was last used at, unless `refresh` asks the hub again."""
    listing = None if refresh else hub.remembered_listing(repo_id, revision)
    is_partial = False
    try:
        listing = listing or hub.ask_for_listing(repo_id, revision)
    except ModelUnavailable:
        if refresh or not (listing := hub.snapshot_listing(repo_id, revision)):
            raise
        is_partial = True
    return Checkpoint(
        HubRepo(repo_id, listing.commit), repo_id.rpartition("/")[2], listing.names, is_partial=is_partial
    )


def remember(name: str, found: Checkpoint | Path) -> None:
    """Lets a repository that has been built be found again with no network."""
    if isinstance(found, Path) or found.is_partial:
        return
    if isinstance(found.source, HubRepo) and (repo := repository(name)):
        listing = hub.Listing(found.source.revision, list(found.names))
        if hub.remembered_listing(*repo) != listing:
            hub.remember_listing(*repo, listing)
