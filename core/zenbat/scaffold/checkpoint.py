"""A hub repository at one commit, or a folder. Its files are read as data, and none is ever run."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from zenbat.conversation import JsonObject
from zenbat.errors import ZenbatError
from zenbat.files.sources import File, HubRepo, LocalFolder, sha256_of
from zenbat.files.store import FileStore
from zenbat.settings import expand_home

_REPO_ID = re.compile(r"(?:https://(?:huggingface|hf)\.co/)?(\w[\w.-]*(?:/\w[\w.-]*)?)/?", re.ASCII)


class CannotAdd(ZenbatError):
    pass


@dataclass(frozen=True)
class Checkpoint:
    source: HubRepo | LocalFolder
    # The repository's or the folder's own name.
    name: str
    names: Collection[str]

    def path(self, name: str) -> Path:
        return FileStore().fetch(self.name, self.source.file(name)).path

    def pin(self, name: str) -> File:
        return self.source.file(name, sha256=sha256_of(self.path(name)))

    def json(self, name: str) -> JsonObject:
        """Empty if there is no such file."""
        return read_json(self.path(name)) if name in self.names else {}


def open_checkpoint(source: str, revision: str | None = None) -> Checkpoint:
    folder = expand_home(source)
    if source and folder.is_dir():
        if revision:
            raise CannotAdd(f"{source} is a folder, so it has no revision")
        folder = folder.resolve()
        paths = [*folder.glob("*"), *folder.glob("*/*")]
        names = {path.relative_to(folder).as_posix() for path in paths if path.is_file()}
        return Checkpoint(LocalFolder(str(folder)), folder.name, names)
    if source and folder.exists():
        raise CannotAdd(f"{source} is a file; give the folder that holds the model's tokenizer")
    if not (match := _REPO_ID.fullmatch(source)):
        raise CannotAdd(f"{source!r} is neither a folder nor a hub repository such as ORG/NAME")
    return _open_repo(match[1], revision)


def _open_repo(repo_id: str, revision: str | None) -> Checkpoint:
    from huggingface_hub import HfApi

    try:
        info = HfApi().model_info(repo_id, revision=revision, timeout=30)
    except Exception as error:
        cause = next(iter(str(error).strip().splitlines()), "").rstrip(".")
        raise CannotAdd(
            f"{repo_id} is not a folder, and the hub does not give it ({type(error).__name__}: {cause}); "
            "check the name, the network and HF_TOKEN"
        ) from error
    if not info.sha or not re.fullmatch(r"[0-9a-f]{40}", info.sha):
        raise CannotAdd(f"the hub does not say which commit {repo_id} is at, so it cannot be pinned")
    names = {sibling.rfilename for sibling in info.siblings or ()}
    return Checkpoint(HubRepo(repo_id, info.sha), repo_id.rpartition("/")[2], names)


def read_json(path: Path) -> JsonObject:
    data = path.read_bytes()
    try:
        value = json.loads(data)
    except (ValueError, RecursionError) as error:
        if data.startswith(b"version https://git-lfs"):
            raise CannotAdd(f"{path} is a Git LFS pointer; run `git lfs pull` in its folder") from None
        raise CannotAdd(f"{path} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise CannotAdd(f"{path} does not hold a JSON object")
    return value
