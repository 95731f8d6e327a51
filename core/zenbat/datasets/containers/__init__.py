"""The kinds of file that hold rows. Each has a module with `parts`, which divides a file, and `write`."""

from collections.abc import Iterator, Sequence
from typing import IO, Protocol

from zenbat.datasets.containers import delimited, json_array, json_lines
from zenbat.datasets.containers.parts import Kept, Part
from zenbat.datasets.reading import Reading
from zenbat.datasets.shapes import found_in, is_known, names_a_shape
from zenbat.datasets.sources import STDIN, Container, Source
from zenbat.errors import InvalidRequest
lazy from zenbat.requests.dataset_rows import is_turns

SUFFIXES = frozendict(
    {
        ".jsonl": Container.JSON_LINES,
        ".ndjson": Container.JSON_LINES,
        ".json": Container.JSON,
        ".csv": Container.CSV,
        ".tsv": Container.TSV,
        ".parquet": Container.PARQUET,
        ".arrow": Container.ARROW,
        ".feather": Container.ARROW,
    }
)


class ContainerModule(Protocol):
    def parts(self, source: Source, reading: Reading) -> Iterator[Part]: ...

    def write(self, kept: Sequence[Kept], file: IO[bytes]) -> None: ...


def module_for(container: Container) -> ContainerModule:
    match container:
        case Container.JSON_LINES:
            return json_lines
        case Container.JSON:
            return json_array
        case Container.CSV | Container.TSV:
            return delimited
    try:
        # Not a lazy import, whose failure would come with a second traceback.
        from zenbat.datasets.containers import arrow
    except ModuleNotFoundError as error:
        raise InvalidRequest(f"reading {container} needs pyarrow: pip install 'zenbat[arrow]'") from error
    return arrow


def recognise(source: Source, reading: Reading) -> Source:
    """The source with its container, from its name and, where that leaves a doubt, its first rows."""
    if reading.raw or source.error or source.skipped:
        return source
    wants_rows = bool(reading.field) or reading.training
    container = SUFFIXES.get(source.suffix, Container.TEXT)
    # Standard input has no name to go by.
    if reading.jsonl or (source.name == STDIN and wants_rows):
        return source._replace(container=Container.JSON_LINES)
    if container in (Container.JSON_LINES, Container.PARQUET, Container.ARROW):
        return source._replace(container=container)
    is_named = source.folder is None
    # A repository's .json and .csv files are part of its text. Nobody keeps those compressed.
    if source.size and (is_named or wants_rows or source.compression):
        try:
            if container in (Container.CSV, Container.TSV):
                source = _recognise_table(source._replace(container=container), reading, wants_rows=wants_rows)
            elif container is Container.JSON or not source.suffix:
                source = _recognise_json(source, reading, wants_rows=wants_rows)
        except InvalidRequest:
            # Reading it as text comes upon the same fault, and reports it.
            pass
    return source._replace(skipped="no rows") if reading.training and not is_named and not source.has_rows else source


def _recognise_table(source: Source, reading: Reading, *, wants_rows: bool) -> Source:
    columns = delimited.columns(source, reading)
    if wants_rows or reading.requests_only or names_a_shape(columns):
        return source
    return _as_text(source, found_in(dict.fromkeys(columns)))


def _recognise_json(source: Source, reading: Reading, *, wants_rows: bool) -> Source:
    container, rows = Container.JSON_LINES, json_lines.first_rows(source)
    if not rows:
        container, rows = Container.JSON, json_array.first_rows(source)
    if not rows or is_turns(rows) or (container is Container.JSON and not json_array.is_array(source)):
        # One object is a row only for a caller who asks for rows, or as one of a folder's compressed shards.
        is_row = bool(rows) and (wants_rows if source.folder is None else source.compression and is_known(rows[0]))
        return source._replace(container=Container.JSON) if is_row else source
    if wants_rows or any(map(is_known, rows)):
        return source._replace(container=container)
    return _as_text(source, found_in(rows[0]))


def _as_text(source: Source, found: str) -> Source:
    hint = f"read as text, since its rows have no known shape ({found}); choose a field with --field"
    return source._replace(container=Container.TEXT, hint=hint)
