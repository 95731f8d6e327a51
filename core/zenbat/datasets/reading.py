"""The options that say how files and rows are read."""

from collections.abc import Sequence
from dataclasses import dataclass

lazy from zenbat.requests import Format

# A dataclass evaluates its annotations, which would import the request readers for every count.
type _Format = Format


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the files. By default their names and their rows' fields decide."""

    # Every file is one plain text.
    raw: bool = False
    # Every file is JSON Lines.
    jsonl: bool = False
    # Every row, and every other file, is a request.
    chat: bool = False
    # Every row is a conversation, and is counted as a trainer sees it.
    training: bool = False
    # The field that holds each row's text or request, or several, whose counts add up. Dots lead into objects.
    field: str | Sequence[str] | None = None
    format: _Format | None = None
    # Whether folders honour .gitignore files.
    ignore: bool = True
    # Globs, written as in .gitignore.
    include: str | Sequence[str] = ()
    exclude: str | Sequence[str] = ()

    @property
    def requests_only(self) -> bool:
        return self.chat or self.training or self.format is not None

    @property
    def fields(self) -> list[str]:
        return listed(self.field)

    @property
    def text_field(self) -> str | None:
        """The field that, where it holds a string, is all there is to count in a row."""
        field, *others = self.fields or ["text"]
        return None if others or self.requests_only or field in ("messages", "conversations") else field


def listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))
