"""Finds the files that some paths stand for."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from zenbat.datasets.containers import recognise
from zenbat.datasets.gitignore import Ignores, Patterns
from zenbat.datasets.reading import Reading, listed
from zenbat.datasets.sources import STDIN, Source


def find_sources(paths: Iterable[str | os.PathLike[str]], reading: Reading | None = None) -> list[Source]:
    """A folder stands for the files under it, in order of name, each once. `-` is standard input."""
    reading = reading or Reading()
    finder = _Finder(reading)
    names = [os.fspath(path) for path in paths]
    sources = [recognise(source, reading) for name in names for source in finder.find(name)]
    if names and all(source.skipped for source in sources):
        cause = "no file has rows" if any(source.skipped == "no rows" for source in sources) else "no file matches"
        return [Source(names[0], 0, cause)]
    return sources


class _Finder:
    def __init__(self, reading: Reading) -> None:
        self._ignore = reading.ignore
        self._include, self._exclude = _globs(listed(reading.include)), _globs(listed(reading.exclude))
        # Real paths. Those of named files lead to the name that was given.
        self._seen: dict[Path, str | None] = {}
        # By device and inode, the first real path of each file that has several.
        self._hard_links: dict[tuple[int, int], Path] = {}

    def find(self, path: str) -> list[Source]:
        if path == STDIN:
            return [Source(STDIN, None)]
        try:
            status, real = Path(path).stat(), Path(path).resolve()
            if stat.S_ISDIR(status.st_mode):
                return [] if real in self._seen else self._find_in_folder(path, real)
        except OSError as error:
            return [Source(path, 0, error.strerror)]
        # To give the very same name twice is to ask for it twice.
        if not self._is_wanted(Path(path).as_posix()) or self._seen.setdefault(real, path) != path:
            return []
        size = status.st_size if stat.S_ISREG(status.st_mode) else None
        return [Source(path, size)] if self._is_first_link(real, status) else []

    def _find_in_folder(self, path: str, real: Path) -> list[Source]:
        ignores = Ignores.above(real) if self._ignore else Ignores()
        found = [source._replace(folder=path) for source in self._walk(path, "", real, real, ignores)]
        if not all(source.skipped for source in found) or self._include or self._exclude:
            return found
        # Its files may have been named before it.
        if any(seen.is_relative_to(real) and seen.is_file() for seen in self._seen):
            return found
        return [Source(path, 0, "the folder holds no files" + " but ignored ones; add --no-ignore" * bool(found))]

    def _walk(self, folder: str, way: str, real: Path, root: Path, ignores: Ignores) -> Iterator[Source]:
        self._seen[real] = None
        ignores = ignores.with_own(real) if self._ignore else ignores
        with os.scandir(folder) as entries:
            children = {entry.name: entry for entry in entries if not entry.name.startswith(".")}
        for name in sorted(_without_bookkeeping(list(children))):
            entry = children[name]
            try:
                is_folder = entry.is_dir()
                target = Path(entry).resolve() if entry.is_symlink() else real / name
                if target in self._seen or not self._is_wanted(way + name, is_folder=is_folder):
                    continue
                if ignores.matches(name, is_folder=is_folder):
                    yield Source(entry.path, 0, skipped="ignored")
                elif entry.is_symlink() and _has_own_name(target, root):
                    continue
                elif is_folder:
                    yield from self._walk(entry.path, f"{way}{name}/", target, root, ignores.below(name))
                # A pipe that merely lies in a folder might never end.
                elif stat.S_ISREG(entry.stat().st_mode):
                    self._seen[target] = None
                    if self._is_first_link(target, entry.stat()):
                        yield Source(entry.path, entry.stat().st_size)
            except OSError as error:
                yield Source(entry.path, 0, error.strerror)

    def _is_first_link(self, real: Path, status: os.stat_result) -> bool:
        return status.st_nlink < 2 or self._hard_links.setdefault((status.st_dev, status.st_ino), real) == real

    def _is_wanted(self, way: str, *, is_folder: bool = False) -> bool:
        if self._exclude and self._exclude.cover(way, is_folder=is_folder):
            return False
        return is_folder or not self._include or self._include.cover(way, is_folder=False)


def _globs(globs: list[str]) -> Patterns | None:
    return Patterns(glob.removeprefix("./") for glob in globs) if globs else None


def _has_own_name(target: Path, root: Path) -> bool:
    """Whether the walk comes to a link's target anyway, and decides there."""
    is_inside = target.is_relative_to(root) and target.exists()
    return is_inside and not any(name.startswith(".") for name in target.relative_to(root).parts)


def _without_bookkeeping(names: list[str]) -> list[str]:
    """`save_to_disk` of `datasets` writes metadata beside its rows, and `map` adds copies of them."""
    shards = [name for name in names if name.startswith("data-") and name.endswith(".arrow")]
    return shards if shards and "state.json" in names else [name for name in names if name != "dataset_dict.json"]
