"""Divides files, or a caller's rows, into tasks of about a block each, which any process can count."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from zenbat.datasets import sources
from zenbat.datasets.batches import Batch
from zenbat.datasets.containers import module_for
from zenbat.datasets.containers.parts import Part, gather
from zenbat.datasets.reading import Reading
from zenbat.datasets.rows import RowCounter
from zenbat.datasets.sources import Container, Source
from zenbat.datasets.texts import whole_file
from zenbat.errors import InvalidRequest
lazy from zenbat.datasets.containers import arrow

# Opening a file takes about as long as counting this many bytes.
_COST_OF_A_FILE = 8_000
_OBJECTS = Source("rows", None, container=Container.OBJECTS)

# A batch among the parts is a result that is already known: an error, a skipped file, or the start of a file.
type Task = list[Part | Batch]


def parts_of_file(source: Source, reading: Reading) -> Iterator[Part | Batch]:
    yield replace(Batch.of(source), starts_file=True)
    try:
        if source.has_rows:
            yield from module_for(source.container).parts(source, reading)
        elif not source.skipped:
            yield whole_file(source)
    except InvalidRequest as error:
        yield Batch.failed(source, error)


def parts_of_objects(rows: Any, reading: Reading) -> Iterator[Part]:
    if isinstance(rows, Mapping | bytes):
        raise TypeError(f"rows come as an iterable of rows, not as {type(rows).__name__}; of several splits, give one")
    # A table's rows have been padded to its columns' types, and only those types say how.
    is_dataset = getattr(rows, "features", None) and getattr(rows, "format", {}).get("type") != "custom"
    if is_dataset:
        return arrow.parts_of_batches(_OBJECTS, arrow.batches_of(rows), reading)
    if hasattr(rows, "__arrow_c_stream__") and hasattr(rows, "columns"):
        if batches := arrow.stream_of(rows):
            return arrow.parts_of_batches(_OBJECTS, batches, reading)
        rows = rows.to_dict("records")
    return gather(_OBJECTS, None, ((number, row, _length(row)) for number, row in enumerate(map(_plain, rows), 1)))


def _plain(value: Any) -> Any:
    """As JSON would give it. pandas has NumPy's arrays in the place of lists."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _length(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(_length, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, str) else 8


def plan(parts: Iterable[Part | Batch]) -> Iterator[Task]:
    task: Task = []
    total = 0
    for part in parts:
        task.append(part)
        if (total := total + cost(part)) >= sources.BLOCK_BYTES:
            yield task
            task, total = [], 0
    if task:
        yield task


def cost(part: Part | Batch) -> int:
    return _COST_OF_A_FILE if isinstance(part, Batch) else part.length


def run(counter: RowCounter, task: Task) -> list[Batch]:
    batches = []
    for part in task:
        if isinstance(part, Batch):
            batches.append(part)
            continue
        batches.append(Batch.of(part.source, part.size))
        try:
            part.count_into(batches[-1], counter)
        except InvalidRequest as error:
            batches.append(Batch.failed(part.source, error))
    return batches
