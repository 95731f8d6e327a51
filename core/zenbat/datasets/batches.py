"""The results of counting. They travel in batches, since an object per row costs more than counting a short row."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct, field

from zenbat.counting import Count
from zenbat.datasets.sources import STDIN

# The line of what concerns a file as a whole.
WHOLE_FILE = 0


class Row(NamedTuple):
    """A line of a JSON Lines file or, where `line` is None, a whole file. It has either `tokens` or an `error`."""

    file: str
    line: int | None
    tokens: int | None
    # A batch request's `custom_id`.
    id: str | None = None
    uncounted: Sequence[str] = ()
    error: str | None = None

    @property
    def place(self) -> str:
        file = "standard input" if self.file == STDIN else self.file
        return file if self.line is None else f"{file}:{self.line}"


class Batch(Struct):
    """Neighbouring rows of one file. Line numbers start after `lines_before`, which a worker cannot know."""

    file: str
    # How many of the file's bytes on disk this batch accounts for.
    size: int = 0
    # The rows that have a count, and their counts.
    lines: list[int] = field(default_factory=list)
    tokens: list[int] = field(default_factory=list)
    ids: dict[int, str] = field(default_factory=dict)
    uncounted: dict[int, Sequence[str]] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)
    lines_before: int = 0
    line_count: int = 0
    starts_file: bool = False

    def add(self, line: int, count: Count) -> None:
        self.lines.append(line)
        self.tokens.append(count.tokens)
        if count.uncounted:
            self.uncounted[line] = count.uncounted

    @property
    def is_plain(self) -> bool:
        """Whether `numbered` tells all that there is to tell."""
        return not (self.ids or self.uncounted or self.errors or self.lines == [WHOLE_FILE])

    def numbered(self) -> Iterator[tuple[int, int]]:
        return zip(map(self.lines_before.__add__, self.lines), self.tokens, strict=True)

    def row(self, line: int, tokens: int | None) -> Row:
        number = None if line == WHOLE_FILE else self.lines_before + line
        return Row(self.file, number, tokens, self.ids.get(line), self.uncounted.get(line, ()), self.errors.get(line))

    def rows(self) -> Iterator[Row]:
        tokens = dict(zip(self.lines, self.tokens, strict=True))
        return (self.row(line, tokens.get(line)) for line in sorted([*tokens, *self.errors]))

    def problems(self) -> list[Row]:
        """The rows with an error or with uncounted parts."""
        return [row for row in self.rows() if row.error or row.uncounted] if self.errors or self.uncounted else []
