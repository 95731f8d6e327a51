"""How a plugin names a model's files."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import ClassVar, Protocol

from zenbat.errors import ModelUnavailable
from zenbat.files import hub


class FileSource(Protocol):
    """Where files come from. It must be hashable, so a frozen dataclass suits. zenbat checks the pins."""

    @property
    def place(self) -> str:
        """What `zenbat models` calls the place where `find` looks."""

    def find(self, name: str) -> Path | None:
        """The copy on this machine, if there is one. Uses no network."""

    def fetch(self, file: File) -> Path:
        """Called where `find` gives no copy, or one that fails its pin. Raises `ModelUnavailable` if it has none."""


@dataclass(frozen=True)
class File:
    name: str
    sha256: str | None
    # The same bytes are the same file, wherever they come from.
    source: FileSource = field(compare=False)
    # Set where the hash is of one string in a JSON file, such as `chat_template`.
    hashed_key: str | None = None

    @property
    def holds_weights(self) -> bool:
        return self.name.lower().endswith(".gguf")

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


@dataclass(frozen=True)
class HubRepo:
    """A Hugging Face repository. Give a commit hash as the revision, so that counts cannot drift."""

    id: str
    revision: str
    place: ClassVar[str] = "hub cache"

    def file(self, name: str, *, sha256: str | None = None, hashed_key: str | None = None) -> File:
        return File(name, sha256, self, hashed_key)

    def find(self, name: str) -> Path | None:
        path = hub.cache_folder(self.id) / "snapshots" / self.revision / name
        return path if path.is_file() else None

    def fetch(self, file: File) -> Path:
        path = hub.download(self.id, self.revision, file.name, again=self.find(file.name) is not None)
        if file.sha256 is None or file.matches(path, sha256_of(path)):
            return path
        path.resolve().unlink(missing_ok=True)
        path.unlink(missing_ok=True)
        raise ModelUnavailable(
            f"{file.name} from {self.id} does not have the pinned sha256 {file.sha256} and was deleted; "
            f"check HF_ENDPOINT and any proxy, or put a copy at {self.id}/{file.name} {hub.IN_THE_MODEL_FOLDER}"
        )


@dataclass(frozen=True)
class LocalFolder:
    """A checkpoint folder, or the folder of a pack that ships its files."""

    path: str | PathLike[str]
    place: ClassVar[str] = "plugin folder"

    def file(self, name: str, *, sha256: str | None = None, hashed_key: str | None = None) -> File:
        return File(name, sha256, self, hashed_key)

    def find(self, name: str) -> Path | None:
        path = Path(self.path, name).expanduser()
        return path if path.is_file() else None

    def fetch(self, file: File) -> Path:
        path = self.find(file.name)
        cause = f"has the sha256 {sha256_of(path)}, not the pinned one" if path else "does not exist"
        raise ModelUnavailable(f"{Path(self.path, file.name)} {cause}; restore it, or update the plugin")


def sha256_of(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise ModelUnavailable(f"cannot read {path}: {error.strerror}") from error
