"""How a plugin names a model's files."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path


@dataclass(frozen=True)
class HubRepo:
    """A Hugging Face repository. Give a commit hash as the revision, so that counts cannot drift."""

    id: str
    revision: str

    def file(self, name: str, *, sha256: str | None = None, hashed_key: str | None = None) -> File:
        return File(name, sha256, self, hashed_key)


@dataclass(frozen=True)
class LocalFolder:
    """A checkpoint folder, or the folder of a pack that ships its files."""

    path: str | PathLike[str]

    def file(self, name: str, *, sha256: str | None = None, hashed_key: str | None = None) -> File:
        return File(name, sha256, self, hashed_key)


@dataclass(frozen=True)
class File:
    name: str
    sha256: str | None
    # The same bytes are the same file, wherever they come from.
    source: HubRepo | LocalFolder = field(compare=False)
    # Set where the hash is of one string in a JSON file, such as `chat_template`.
    hashed_key: str | None = None

    def matches(self, path: Path, sha256: str) -> bool:
        """Whether the copy at `path`, whose bytes have the hash `sha256`, is the pinned one."""
        if self.sha256 is None:
            return True
        if self.hashed_key is not None:
            try:
                sha256 = hashlib.sha256(json.loads(path.read_bytes())[self.hashed_key].encode()).hexdigest()
            except ValueError, LookupError, TypeError, AttributeError:
                return False
        return sha256 == self.sha256.lower()


Paths = Mapping[File, Path]


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
