"""The results of counting. They travel in batches, since an object per row costs more than counting a short row."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from msgspec import Struct, field

from zenbat.counting import Count
from zenbat.datasets.decoding import Binary
from zenbat.datasets.sources import STDIN, Container, Skip, Source
from zenbat.errors import InvalidRequest

# The line of what concerns a file as a whole.
WHOLE_FILE = 0


class Row(NamedTuple):
    """A row of a dataset or, where `line` is None, a whole file. It has either `tokens` or an `error`."""

    file: str
    # The line on which it starts or, in a container without lines, its number from 1.
    line: int | None
    tokens: int | None
    # A batch request's `custom_id`.
    id: str | None = None
    uncounted: Sequence[str] = ()
    error: str | None = None
    # In training, how many of the tokens are the assistant's. None where the template does not show it.
    assistant: int | None = None
    # The lengths of a chosen and a rejected sequence, which add up to `tokens`.
    pair: tuple[int, int] | None = None

    @property
    def length(self) -> int:
        """What must fit a limit."""
        return max(self.pair) if self.pair else self.tokens or 0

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
    assistant: dict[int, int] = field(default_factory=dict)
    pairs: dict[int, tuple[int, int]] = field(default_factory=dict)
    lines_before: int = 0
    line_count: int = 0
    starts_file: bool = False
    # How the file was read, or why it was not.
    container: Container = Container.TEXT
    shapes: set[str] = field(default_factory=set)
    folder: str | None = None
    skipped: Skip | None = None
    hint: str | None = None

    @classmethod
    def of(cls, source: Source, size: int = 0) -> Self:
        return cls(source.name, size, container=source.container, folder=source.folder, skipped=source.skipped)

    @classmethod
    def failed(cls, source: Source, error: InvalidRequest) -> Self:
        batch = cls.of(source)
        if isinstance(error, Binary) and source.folder is not None and not source.has_rows:
            batch.skipped = "binary"
        else:
            batch.errors[WHOLE_FILE] = str(error)
        return batch

    def add(self, line: int, counts: Sequence[Count], *, is_pair: bool = False) -> None:
        self.lines.append(line)
        self.tokens.append(sum(counts))
        if uncounted := [part for count in counts for part in count.uncounted]:
            self.uncounted[line] = list(dict.fromkeys(uncounted))
        if is_pair:
            self.pairs[line] = (int(counts[0]), int(counts[1]))

    @property
    def lengths(self) -> list[int]:
        """What must fit a limit, for each of `lines`."""
        if not self.pairs:
            return self.tokens
        return [max(self.pairs.get(line, [tokens])) for line, tokens in zip(self.lines, self.tokens, strict=True)]

    @property
    def is_plain(self) -> bool:
        """Whether `numbered` tells all that there is to tell."""
        extras = self.ids or self.uncounted or self.errors or self.assistant or self.pairs
        return not extras and self.lines != [WHOLE_FILE]

    def numbered(self) -> Iterator[tuple[int, int]]:
        return zip(map(self.lines_before.__add__, self.lines), self.tokens, strict=True)

    def row(self, line: int, tokens: int | None) -> Row:
        number = None if line == WHOLE_FILE else self.lines_before + line
        problems = self.uncounted.get(line, ()), self.errors.get(line)
        return Row(
            self.file, number, tokens, self.ids.get(line), *problems, self.assistant.get(line), self.pairs.get(line)
        )

    def rows(self) -> Iterator[Row]:
        tokens = dict(zip(self.lines, self.tokens, strict=True))
        return (self.row(line, tokens.get(line)) for line in sorted([*tokens, *self.errors]))

    def problems(self) -> list[Row]:
        """The rows with an error or with uncounted parts."""
        return [row for row in self.rows() if row.error or row.uncounted] if self.errors or self.uncounted else []
