"""Finds a model's files: in the operator's folder, else where the plugin says, downloading if need be."""

from dataclasses import dataclass
from pathlib import Path

from zenbat.errors import ModelUnavailable
from zenbat.files.once import Once
from zenbat.files.sources import File, FileSource, HubRepo, sha256_of

LONGEST_PAUSE_BETWEEN_DOWNLOADS = 30
MODEL_FOLDER = "model folder"


@dataclass(frozen=True)
class FoundFile:
    file: File
    path: Path
    # MODEL_FOLDER, or the source's own place.
    place: str
    # Empty for a file that holds weights and has no pin: reading it whole would take far longer than any count.
    sha256: str
    matches_pin: bool


class FileStore:
    def __init__(self, model_dir: Path | None = None) -> None:
        self.model_dir = model_dir
        self._downloads: dict[tuple[FileSource, File], Once[Path]] = {}

    def find(self, model_id: str, file: File) -> FoundFile | None:
        """The copy on this machine, if there is one. Uses no network."""
        for folder in self.own_folders(model_id, file):
            if (folder / file.name).is_file():
                return _inspect(file, folder / file.name, MODEL_FOLDER)
        path = file.source.find(file.name)
        return _inspect(file, path, file.source.place) if path else None

    def fetch(self, model_id: str, file: File) -> FoundFile:
        """A copy that may be used."""
        found = self.find(model_id, file)
        # The model folder is the operator's word: its files need not match the pin.
        if found and (found.matches_pin or found.place == MODEL_FOLDER):
            return found
        download = self._downloads.setdefault((file.source, file), Once(LONGEST_PAUSE_BETWEEN_DOWNLOADS))
        path = download.get(lambda: _fetch(file))
        self._downloads.pop((file.source, file), None)
        found = _inspect(file, path, file.source.place)
        if not found.matches_pin:
            raise ModelUnavailable(f"{path} has the sha256 {found.sha256}, not the pinned one")
        return found

    def own_folders(self, model_id: str, file: File) -> list[Path]:
        """Where the operator may keep a copy, the first choice first."""
        names = [model_id, *([file.source.id] if isinstance(file.source, HubRepo) else [])]
        return [folder_in_any_case(self.model_dir, name) for name in names] if self.model_dir else []


def folder_in_any_case(folder: Path, name: str) -> Path:
    """The folder `name`, which may have slashes, as it is spelled on disk. It need not exist."""
    for part in name.split("/"):
        exact = folder / part
        others = sorted(folder.glob("*")) if not exact.exists() else []
        folder = next((other for other in others if other.name.casefold() == part.casefold()), exact)
    return folder


def _fetch(file: File) -> Path:
    try:
        return file.source.fetch(file)
    except ModelUnavailable:
        raise
    except Exception as error:
        raise ModelUnavailable(f"cannot fetch {file.name} ({type(error).__name__}: {error})") from error


def _inspect(file: File, path: Path, place: str) -> FoundFile:
    if file.sha256 is None and file.holds_weights:
        return FoundFile(file, path, place, "", matches_pin=True)
    sha256 = sha256_of(path)
    return FoundFile(file, path, place, sha256, file.matches(path, sha256))
