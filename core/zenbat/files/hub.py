"""The Hugging Face hub and its cache.

What is cached is read by the cache's documented layout, since huggingface_hub's look-ups import an HTTP client.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
lazy from urllib.parse import quote

lazy import huggingface_hub
lazy from huggingface_hub import constants
lazy from huggingface_hub.errors import GatedRepoError, HfHubHTTPError

from zenbat.errors import ModelUnavailable, UnknownModel

IN_THE_MODEL_FOLDER = "in the model folder (ZENBAT_MODEL_DIR)"
_COMMIT = re.compile(r"[0-9a-f]{40}")
# Another program's download is whole enough if the cache has each of these, or knows that the repository has not.
_DECISIVE = ("config.json", "tokenizer_config.json", "tokenizer.json", "chat_template.jinja")
_MISSING = "the hub has no such repository or revision, and no folder has that name; for a private one, set HF_TOKEN"


class Listing(NamedTuple):
    commit: str
    names: list[str]


def cache_folder(repo_id: str) -> Path:
    return Path(constants.HF_HUB_CACHE, "models--" + repo_id.replace("/", "--"))


def download(repo_id: str, revision: str, name: str, *, again: bool) -> Path:
    try:
        return Path(huggingface_hub.hf_hub_download(repo_id, name, revision=revision, force_download=again))
    except Exception as error:
        remedy = f"put a copy at {repo_id}/{name} {IN_THE_MODEL_FOLDER}"
        raise _failure(f"cannot download {name} from {repo_id}", repo_id, error, remedy) from error


def remembered_listing(repo_id: str, revision: str | None) -> Listing | None:
    """What the hub last said. Uses no network."""
    try:
        return Listing(**json.loads(_listing_path(repo_id, revision).read_bytes()))
    except OSError, ValueError, TypeError:
        return None


def ask_for_listing(repo_id: str, revision: str | None) -> Listing:
    try:
        info = huggingface_hub.model_info(repo_id, revision=revision, timeout=30)
    except Exception as error:
        name = f"{repo_id}@{revision}" if revision else repo_id
        if _says_missing(error):
            raise UnknownModel(name, advice=_MISSING) from error
        remedy = f"put its files in {name} {IN_THE_MODEL_FOLDER}"
        raise _failure(f"cannot ask the hub for {repo_id}", repo_id, error, remedy) from error
    if not info.sha or not _COMMIT.fullmatch(info.sha):
        raise ModelUnavailable(f"the hub does not say which commit {repo_id} is at")
    return Listing(info.sha, [sibling.rfilename for sibling in info.siblings or ()])


def remember_listing(repo_id: str, revision: str | None, listing: Listing) -> None:
    path = _listing_path(repo_id, revision)
    # The cache may be read-only. A half-written listing is not valid JSON, so it counts as none.
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(listing._asdict()))


def snapshot_listing(repo_id: str, revision: str | None) -> Listing | None:
    """What transformers or an engine has downloaded, for when the hub cannot be asked."""
    folder, commit = cache_folder(repo_id), revision or "main"
    with suppress(OSError):
        commit = (folder / "refs" / commit).read_text().strip()
    snapshot, absent = folder / "snapshots" / commit, folder / ".no_exist" / commit
    if not all((snapshot / name).exists() or (absent / name).exists() for name in _DECISIVE):
        return None
    return Listing(commit, [path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*") if path.is_file()])


def _listing_path(repo_id: str, revision: str | None) -> Path:
    # Beside the files, so that it is copied and deleted with them.
    return cache_folder(repo_id) / "zenbat" / f"{quote(revision or 'main', safe='')}.json"


def _says_missing(error: Exception) -> bool:
    # To a caller with no token, the hub answers 401 for a missing repository as for a private one.
    is_refusal = isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 404)
    return is_refusal and not isinstance(error, GatedRepoError) and "Invalid credentials" not in str(error)


def _failure(what: str, repo_id: str, error: Exception, remedy: str) -> ModelUnavailable:
    # huggingface_hub reports a refusal or a network fault as a miss in its cache.
    root = error.__cause__ or error
    if isinstance(error, GatedRepoError) or isinstance(root, GatedRepoError):
        return ModelUnavailable(
            f"{what}: the repository is gated. Ask for access at {constants.ENDPOINT}/{repo_id}, "
            f"and set HF_TOKEN to a token of that account; or {remedy}"
        )
    cause = next(iter(str(root).strip().splitlines()), "").rstrip(".")
    return ModelUnavailable(
        f"{what} ({type(root).__name__}: {cause}); check the network, HF_TOKEN and the free disk space, or {remedy}"
    )
