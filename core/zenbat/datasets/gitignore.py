"""Git's patterns, and the .gitignore files that apply in a folder."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

_TRAILING_SPACES = re.compile(r"(?<![\\ ]) +$|(?<=\\ ) +$")
_ESCAPE = re.compile(r"\\(.)")


class Patterns:
    """As in git, each is tried on one entry at a time. In pathspec, `!src` would also bring back `src/a.log`."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._last_first: list[tuple[re.Pattern[str], bool, bool]] = []
        for line in lines:
            line = _TRAILING_SPACES.sub("", line)
            way = line.removeprefix("!").removesuffix("/").replace("[^", "[!")
            way = _ESCAPE.sub(lambda escape: glob.escape(escape[1]), way if "/" in way else f"**/{way}")
            if line.strip("!/"):
                regex = glob.translate(way.removeprefix("/"), recursive=True, include_hidden=True, seps="/")
                self._last_first.append((re.compile(regex), line.endswith("/"), not line.startswith("!")))
        self._last_first.reverse()

    def decide(self, way: str, *, is_folder: bool) -> bool | None:
        """Whether the last pattern that matches lists the entry or takes it back. None if none matches."""
        for regex, folders_only, lists in self._last_first:
            if (is_folder or not folders_only) and regex.match(way):
                return lists
        return None

    def cover(self, way: str, *, is_folder: bool) -> bool:
        """Whether they list the entry or, saying nothing of it, a folder above it."""
        while (lists := self.decide(way, is_folder=is_folder)) is None and "/" in way:
            way, is_folder = way.rpartition("/")[0], True
        return bool(lists)


# Each file's patterns, innermost first, with the way from its folder to the present one.
type _Files = tuple[tuple[Patterns, str], ...]


class Ignores(NamedTuple):
    files: _Files = ()

    @classmethod
    def above(cls, folder: Path) -> Self:
        """What the repository around `folder` says of its contents. Nothing, if it ignores the folder itself."""
        ignores = cls()
        root = next((parent for parent in folder.parents if (parent / ".git").exists()), folder)
        for name in folder.relative_to(root).parts:
            ignores = ignores.with_own(root)
            if ignores.matches(name, is_folder=True):
                return cls()
            ignores, root = ignores.below(name), root / name
        return ignores

    def with_own(self, folder: Path) -> Self:
        """With the patterns that `folder` itself holds. A repository inside another starts afresh."""
        outer = _read(folder / ".git/info/exclude") if (folder / ".git").exists() else self.files
        return type(self)((*_read(folder / ".gitignore"), *outer))

    def below(self, name: str) -> Self:
        return type(self)(tuple((patterns, f"{way}{name}/") for patterns, way in self.files))

    def matches(self, name: str, *, is_folder: bool) -> bool:
        for patterns, way in self.files:
            if (ignored := patterns.decide(way + name, is_folder=is_folder)) is not None:
                return ignored
        return False


def _read(path: Path) -> _Files:
    if not path.is_file():
        return ()
    lines = path.read_text("utf-8-sig", "surrogateescape").split("\n")
    return ((Patterns(line for line in lines if not line.startswith("#")), ""),)
