"""Finds a model's files: in the operator's folder, else where the plugin says, downloading if need be."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from zenbat.errors import ModelUnavailable
from zenbat.files.once import Once
from zenbat.files.sources import File, HubRepo, sha256_of

LONGEST_PAUSE_BETWEEN_DOWNLOADS = 30


@dataclass(frozen=True)
class FoundFile:
    file: File
    path: Path
    place: Literal["model folder", "plugin folder", "hub cache"]
    sha256: str
    matches_pin: bool


class FileStore:
    def __init__(self, model_dir: Path | None = None) -> None:
        self.model_dir = model_dir
        self._downloads: dict[tuple[HubRepo, File], Once[FoundFile]] = {}

    def find(self, model_id: str, file: File) -> FoundFile | None:
        """The copy on this machine, if there is one. Uses no network."""
        if path := self._in_model_dir(model_id, file):
            return _inspect(file, path, "model folder")
        if isinstance(file.source, HubRepo):
            path = _in_hub_cache(file.source, file.name)
            return _inspect(file, path, "hub cache") if path.is_file() else None
        path = Path(file.source.path, file.name).expanduser()
        return _inspect(file, path, "plugin folder") if path.is_file() else None

    def fetch(self, model_id: str, file: File, *, tqdm_class: Any = None) -> FoundFile:
        """A copy that may be used. `tqdm_class` draws a download's progress, as in huggingface_hub."""
        found = self.find(model_id, file)
        # The model folder is the operator's word: its files need not match the pin.
        if found and (found.matches_pin or found.place == "model folder"):
            return found
        repo = file.source
        if not isinstance(repo, HubRepo):
            cause = f"has the sha256 {found.sha256}, not the pinned one" if found else "does not exist"
            raise ModelUnavailable(f"{Path(repo.path, file.name)} {cause}; restore it, or update the plugin")
        download = self._downloads.setdefault((repo, file), Once(LONGEST_PAUSE_BETWEEN_DOWNLOADS))
        found = download.get(lambda: _download(repo, file, tqdm_class, again=found is not None))
        self._downloads.pop((repo, file), None)
        return found

    def _in_model_dir(self, model_id: str, file: File) -> Path | None:
        if self.model_dir is None:
            return None
        for folder in (model_id, *([file.source.id] if isinstance(file.source, HubRepo) else [])):
            path = self.model_dir
            for name in folder.split("/"):
                path = _child_in_any_case(path, name)
            if (path / file.name).is_file():
                return path / file.name
        return None


def _child_in_any_case(folder: Path, name: str) -> Path:
    exact = folder / name
    if exact.exists() or not folder.is_dir():
        return exact
    return next((child for child in sorted(folder.iterdir()) if child.name.casefold() == name.casefold()), exact)


def _inspect(file: File, path: Path, place: Literal["model folder", "plugin folder", "hub cache"]) -> FoundFile:
    try:
        sha256 = sha256_of(path)
        return FoundFile(file, path, place, sha256, file.matches(path, sha256))
    except OSError as error:
        raise ModelUnavailable(f"cannot read {path}: {error.strerror}") from error


def _in_hub_cache(repo: HubRepo, name: str) -> Path:
    # The cache's documented layout. huggingface_hub's own look-up imports an HTTP client, which takes 0.2 s.
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE, "models--" + repo.id.replace("/", "--"), "snapshots", repo.revision, name)


def _download(repo: HubRepo, file: File, tqdm_class: Any, *, again: bool) -> FoundFile:
    from huggingface_hub import hf_hub_download

    remedy = f"put a copy at {repo.id}/{file.name} in the model folder (ZENBAT_MODEL_DIR)"
    try:
        path = hf_hub_download(repo.id, file.name, revision=repo.revision, force_download=again, tqdm_class=tqdm_class)
    except Exception as error:
        # huggingface_hub reports a refusal or a network fault as a miss in its cache.
        root = error.__cause__ or error
        cause = next(iter(str(root).strip().splitlines()), "").rstrip(".")
        raise ModelUnavailable(
            f"cannot download {file.name} from {repo.id} ({type(root).__name__}: {cause}); "
            f"check the network, HF_TOKEN and the free disk space, or {remedy}"
        ) from error
    found = _inspect(file, Path(path), "hub cache")
    if not found.matches_pin:
        found.path.resolve().unlink(missing_ok=True)
        found.path.unlink(missing_ok=True)
        raise ModelUnavailable(
            f"{file.name} from {repo.id} does not have the pinned sha256 {file.sha256} and was deleted; "
            f"check HF_ENDPOINT and any proxy, or {remedy}"
        )
    return found
