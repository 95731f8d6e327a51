"""The .gitignore files that apply in a folder."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

lazy from pathspec import PathSpec
lazy from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

# Git tries a pattern on one entry at a time. pathspec lets it match all below that entry too, so `!src` would bring
# back `src/a.log`. Patterns and paths therefore get a last segment that no name can be, which also tells a folder.
_FOLDER, _FILE, _EITHER = "/\0d", "/\0f", "/\0?"
_TRAILING_SPACES = re.compile(r"(?<![\\ ]) +$|(?<=\\ ) +$")

# Each file's patterns, innermost first, with the way from its folder to the present one.
type _Files = tuple[tuple[PathSpec[GitIgnoreSpecPattern], str], ...]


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
        return type(self)(tuple((spec, f"{way}{name}/") for spec, way in self.files))

    def matches(self, name: str, *, is_folder: bool) -> bool:
        for spec, way in self.files:
            if (ignored := spec.check_file(way + name + (_FOLDER if is_folder else _FILE)).include) is not None:
                return ignored
        return False


def _read(path: Path) -> _Files:
    if not path.is_file():
        return ()
    patterns = []
    for line in path.read_text("utf-8-sig", "surrogateescape").split("\n"):
        # Git matches nothing with a pattern that is not well formed.
        with suppress(ValueError, re.error):
            if line.strip("!/ ") and not line.startswith("#"):
                patterns.append(GitIgnoreSpecPattern(_for_one_entry(_TRAILING_SPACES.sub("", line))))
    return ((PathSpec(patterns), ""),)


def _for_one_entry(line: str) -> str:
    negation = "!" * line.startswith("!")
    glob = line.removeprefix(negation).removesuffix("/")
    glob = f"/{glob.removeprefix('/')}" if "/" in glob else f"**/{glob}"
    return negation + glob + "/*" * glob.endswith("/**") + (_FOLDER if line.endswith("/") else _EITHER)
