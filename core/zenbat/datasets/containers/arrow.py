"""Parquet, Arrow files, and tables in memory. Importing this needs pyarrow."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from zenbat.datasets import sources
from zenbat.datasets.batches import Batch
from zenbat.datasets.containers.parts import Kept, Part
from zenbat.datasets.reading import Reading
from zenbat.datasets.rows import RowCounter
from zenbat.datasets.sources import Container, Source
from zenbat.errors import InvalidJson, InvalidRequest
from zenbat.requests.dataset_rows import CONVERSATION_SHAPES

# A column's stored size says little of its rows' where they repeat, so this many are the most that are read at once.
_MOST_ROWS_READ = 512
# A worker reads row groups by itself, unless a few large ones would leave the others idle or make too large a result.
_BLOCKS_IN_A_SMALL_GROUP = 32
_MANY_GROUPS = 8
_MOST_ROWS_IN_A_PART = 200_000
# Each part parses the file's footer again.
_MOST_PARTS = 256
_FILE_MAGIC = b"ARROW1"


class Records(NamedTuple):
    source: Source
    size: int
    first_row: int
    records: pa.RecordBatch

    @property
    def length(self) -> int:
        return int(self.records.nbytes)

    def count_into(self, batch: Batch, counter: RowCounter) -> None:
        records, field = self.records, counter.reading.text_field
        lines = range(self.first_row, self.first_row + len(records))
        if records.schema.names == [field] and _is_string(records[0].type) and not records[0].null_count:
            with suppress(UnicodeDecodeError):
                return counter.count_texts(lines, records[0].to_pylist(), batch)
        return counter.count(zip(lines, _original_rows(records), strict=True), batch)


class RowGroups(NamedTuple):
    source: Source
    size: int
    length: int
    first_row: int
    groups: range
    rows_at_once: int

    def read(self, reading: Reading) -> Iterator[Records]:
        row = self.first_row
        with _faults(self.source), _open_parquet(self.source) as file:
            columns = _columns(file.schema_arrow, reading)
            for records in file.iter_batches(self.rows_at_once, list(self.groups), columns, use_threads=False):
                yield Records(self.source, 0, row, records)
                row += len(records)

    def count_into(self, batch: Batch, counter: RowCounter) -> None:
        for records in self.read(counter.reading):
            records.count_into(batch, counter)


def parts(source: Source, reading: Reading) -> Iterator[Part]:
    with _faults(source):
        if source.container is Container.PARQUET:
            yield from _parquet_parts(source, reading)
        else:
            with _open_batches(source) as (_, batches):
                yield from parts_of_batches(source, batches, reading)


def _parquet_parts(source: Source, reading: Reading) -> Iterator[Part]:
    with _open_parquet(source) as file:
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    total = sum(group.total_byte_size for group in groups) or 1
    start, first_row, rows, length = 0, 1, 0, 0
    for end, group in enumerate(groups, 1):
        rows, length = rows + group.num_rows, length + group.total_byte_size
        is_full = length >= max(sources.BLOCK_BYTES, total // _MOST_PARTS) or rows >= _MOST_ROWS_IN_A_PART // 4
        if not is_full and end < len(groups):
            continue
        at_once = min(_MOST_ROWS_READ, 1 + rows * sources.BLOCK_BYTES // (length + 1))
        size = (source.size or 0) * length // total
        part = RowGroups(source, size, max(length, 50 * rows), first_row, range(start, end), at_once)
        is_small = length <= _BLOCKS_IN_A_SMALL_GROUP * sources.BLOCK_BYTES or len(groups) >= _MANY_GROUPS
        if is_small and rows <= _MOST_ROWS_IN_A_PART:
            yield part
        else:
            yield from (read._replace(size=size * len(read.records) // rows) for read in part.read(reading))
        start, first_row, rows, length = end, first_row + rows, 0, 0


def parts_of_batches(source: Source, batches: Iterable[pa.RecordBatch], reading: Reading) -> Iterator[Part]:
    row = 1
    for whole in batches:
        records = whole.select(_columns(whole.schema, reading))
        step = 1 + len(whole) * sources.BLOCK_BYTES // (records.nbytes + 1)
        for start in range(0, len(whole), step):
            # A slice would be pickled with the whole of its batch.
            some = pa.concat_batches([records.slice(start, step)])
            yield Records(source, whole.nbytes * len(some) // len(whole), row + start, some)
        row += len(whole)


def batches_of(dataset: Any) -> Iterator[pa.RecordBatch]:
    """The rows of a `datasets` object."""
    for some in dataset.with_format("arrow").iter(_MOST_ROWS_READ):
        yield from some.combine_chunks().to_batches()


def stream_of(table: Any) -> Iterable[pa.RecordBatch] | None:
    """None for a pandas frame with values of several kinds in a column, which therefore were never padded."""
    with suppress(pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
        batches: Iterable[pa.RecordBatch] = pa.RecordBatchReader.from_stream(table)
        return batches
    return None


def write(kept: Sequence[Kept], file: IO[bytes]) -> None:
    with ExitStack() as stack:
        writer = first_schema = None
        for source, marks in kept:
            with _faults(source), _open_batches(source) as (schema, batches):
                if writer is None:
                    writer, first_schema = stack.enter_context(_new_writer(source, file, schema)), schema
                elif schema != first_schema:
                    raise InvalidRequest(f"{source.name} has other columns than {kept[0].source.name}")
                row = 1
                for records in batches:
                    chosen = marks[row : row + len(records)].ljust(len(records), b"\0")
                    if any(chosen):
                        writer.write_batch(records.filter(list(map(bool, chosen))))
                    row += len(records)


def _new_writer(source: Source, file: IO[bytes], schema: pa.Schema) -> Any:
    if source.container is Container.PARQUET:
        return pq.ParquetWriter(file, schema)
    with pa.OSFile(source.name) as original:
        return (pa.ipc.new_file if _has_footer(original) else pa.ipc.new_stream)(file, schema)


def _open_parquet(source: Source) -> pq.ParquetFile:
    # Without a buffer's size, a row group's whole column is held.
    return pq.ParquetFile(pa.OSFile(source.name), pre_buffer=False, buffer_size=2**20)


@contextmanager
def _open_batches(source: Source) -> Iterator[tuple[pa.Schema, Iterable[pa.RecordBatch]]]:
    if source.container is Container.PARQUET:
        with _open_parquet(source) as parquet:
            yield parquet.schema_arrow, parquet.iter_batches(2 * _MOST_ROWS_READ, use_threads=False)
        return
    with pa.OSFile(source.name) as file:
        if _has_footer(file):
            reader = pa.ipc.open_file(file)
            yield reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        else:
            reader = pa.ipc.open_stream(file)
            yield reader.schema, reader


def _has_footer(file: pa.OSFile) -> bool:
    """Arrow has a format for files and one for streams. `datasets` saves the second."""
    magic = file.read(len(_FILE_MAGIC))
    file.seek(0)
    return bool(magic == _FILE_MAGIC)


@contextmanager
def _faults(source: Source) -> Iterator[None]:
    if not source.is_seekable:
        raise InvalidRequest(f"{source.container} cannot be read from a pipe or an archive; unpack it to a file")
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InvalidRequest(f"cannot read it as {source.container}: {' '.join(str(error).split())}") from error


def _columns(schema: pa.Schema, reading: Reading) -> list[str]:
    """Those worth reading: a corpus's text alone, and otherwise all but pictures, sound and times."""
    field = reading.text_field
    others = [names for names in CONVERSATION_SHAPES.values() if set(names) <= set(schema.names)]
    if schema.names.count(field) == 1 and _is_string(schema.field(field).type) and (reading.field or not others):
        return [str(field)]
    needed = {name.partition(".")[0] for name in reading.fields}.union(["tools"], *others)
    return [column.name for column in schema if column.name in needed or _is_json(column.type)] or schema.names


def _is_string(kind: pa.DataType) -> bool:
    return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind))


def _is_json(kind: pa.DataType) -> bool:
    is_other = types.is_binary(kind) or types.is_large_binary(kind) or types.is_temporal(kind)
    return not is_other and all(_is_json(kind.field(index).type) for index in range(kind.num_fields))


def _original_rows(records: pa.RecordBatch) -> list[Any]:
    restorers = {column.name: restore for column in records.schema if (restore := _restorer(column.type))}
    try:
        rows: list[Any] = records.to_pylist(maps_as_pydicts="strict")
        for name, restore in restorers.items():
            for row in rows:
                if row[name] is not None:
                    row[name] = restore(row[name])
    except (ValueError, KeyError, RecursionError) as error:
        if len(records) == 1:
            return [InvalidJson(f"the row cannot be read: {error}")]
        return [row for index in range(len(records)) for row in _original_rows(records.slice(index, 1))]
    return rows


def _restorer(kind: pa.DataType) -> Callable[[Any], Any] | None:
    """What undoes the changes that a value of this type went through on its way into a column, if there were any."""
    if isinstance(kind, pa.JsonType):
        return json.loads
    if types.is_struct(kind):
        return _struct_restorer(kind)
    if types.is_map(kind) and (item := _restorer(kind.item_type)):
        return lambda value: {key: each if each is None else item(each) for key, each in value.items()}
    if kind.num_fields == 1 and not types.is_map(kind) and (element := _restorer(kind.field(0).type)):
        return lambda value: [each if each is None else element(each) for each in value]
    return None


def _struct_restorer(kind: pa.StructType) -> Callable[[Any], Any]:
    inner = {field.name: undo for field in kind if (undo := _restorer(field.type))}
    # A struct has every key of every row, and null for those that this row lacked. Only a key that is null in all
    # rows, such as `"default": null`, must have been written so.
    written = {field.name for field in kind if types.is_null(field.type)}
    # One row's fraction turns the others' integers into floats.
    floats = [field.name for field in kind if types.is_floating(field.type)]

    def restore(value: dict[str, Any]) -> dict[str, Any]:
        if inner or None in value.values():
            value = {
                key: inner[key](each) if key in inner else each
                for key, each in value.items()
                if each is not None or key in written
            }
        if floats and value.get("type") == "integer":
            value |= {key: int(value[key]) for key in floats if key in value and value[key].is_integer()}
        return value

    return restore
