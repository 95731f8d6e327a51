"""What a plugin sees of a checkpoint, and how it claims one."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from zenbat.conversation import JsonObject
from zenbat.errors import ModelUnavailable
from zenbat.files.sources import File, HubRepo, LocalFolder
from zenbat.images import ImageRule
from zenbat.templates import Template
from zenbat.tokenizers import Tokenizer


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A plugin's parts for a checkpoint. A part that is left out is found as for any other checkpoint."""

    tokenizer: Tokenizer | None = None
    template: Template | None = None
    images: ImageRule | None = None
    context_length: int | None = None
    options: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Checkpoint:
    """A folder, or a hub repository at one commit."""

    source: HubRepo | LocalFolder
    # The repository's or the folder's own name.
    name: str
    # The names of its files, with "/" after a folder.
    names: Collection[str]
    # The files that have been read so far, and so are needed to build its model again.
    read: set[str] = field(default_factory=set, compare=False)
    # Whether `names` has only what another program downloaded, since the hub could not be asked.
    is_partial: bool = False

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        folder = folder.resolve()
        # A link that leads nowhere is listed, so that it is an error and not a file that the model does without.
        paths = [path for pattern in ("*", "*/*") for path in folder.glob(pattern) if not path.is_dir()]
        return cls(LocalFolder(str(folder)), folder.name, {path.relative_to(folder).as_posix() for path in paths})

    @property
    def config(self) -> JsonObject:
        return self.json("config.json")

    @property
    def model_type(self) -> str:
        return str(self.config.get("model_type") or "")

    @property
    def architectures(self) -> list[str]:
        return list(self.config.get("architectures") or ())

    def file(self, name: str) -> File:
        """For a declaration. Nothing is read until a count needs it."""
        return self.source.file(name)

    def path(self, name: str) -> Path:
        """The file on this machine, downloaded if need be."""
        self.read.add(name)
        return self.source.find(name) or self.source.fetch(self.file(name))

    def json(self, name: str) -> JsonObject:
        """Empty if there is no such file."""
        return read_json(self.path(name)) if name in self.names else {}


def read_json(path: Path) -> JsonObject:
    # Not msgspec's parser: as in transformers, a config may hold NaN and Infinity.
    value = parse_file(path, json.loads)
    if not isinstance(value, dict):
        raise ModelUnavailable(f"{path} does not hold a JSON object")
    return value


def parse_file[T](path: Path, parse: Callable[[bytes], T], kind: str = "valid JSON") -> T:
    data = path.read_bytes()
    if data.startswith(b"version https://git-lfs"):
        raise ModelUnavailable(f"{path} is a Git LFS pointer; run `git lfs pull` in its folder")
    try:
        return parse(data)
    except (ValueError, RecursionError) as error:
        raise ModelUnavailable(f"{path} is not {kind}: {error}") from None
