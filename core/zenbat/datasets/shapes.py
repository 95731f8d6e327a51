"""Says what a row holds: texts or conversations."""

from collections.abc import Container, Mapping
from typing import Any

from zenbat.conversation import JsonObject
from zenbat.datasets.reading import Reading
from zenbat.errors import InvalidField
lazy from zenbat.requests.dataset_rows import (
    CONVERSATION_SHAPES,
    Chat,
    Contents,
    is_turns,
    read_list,
    read_shape,
    shape_of,
    turns_in,
)


def names_a_shape(fields: Container[str]) -> bool:
    return any(all(name in fields for name in names) for names in [("text",), *CONVERSATION_SHAPES.values()])


def is_known(row: Any) -> bool:
    if isinstance(row, dict):
        return isinstance(row.get("text"), str) or shape_of(row) is not None
    return isinstance(row, str) or is_turns(row)


def read_row(row: Any, reading: Reading) -> Contents:
    if fields := reading.fields:
        return Contents(" + ".join(fields), [_read_field(row, field, reading) for field in fields])
    if not isinstance(row, dict):
        return Contents("text" if isinstance(row, str) else "messages", [_read_value(row, "the row", {}, reading)])
    if isinstance(row.get("text"), str) and not reading.requests_only:
        return Contents("text", [row["text"]])
    if contents := read_shape(row, reading.format, chats_only=reading.requests_only):
        return contents
    if "text" in row and not reading.requests_only:
        raise InvalidField(f"text: should be a string, not {_kind(row['text'])}")
    wanted = "`messages`" if reading.requests_only else "`text`, `messages`"
    raise InvalidField(f"no {wanted} or other known shape; choose a field with --field ({found_in(row)})")


def _read_field(row: Any, field: str, reading: Reading) -> str | Chat:
    value = row
    for key in [field] if isinstance(row, dict) and field in row else field.split("."):
        if not isinstance(value, dict) or key not in value:
            raise InvalidField(f"no field `{field}` ({found_in(value)})")
        holder, value = value, value[key]
    if isinstance(value, str) and (reading.requests_only or key in ("messages", "conversations")):
        value = turns_in(value)
    return _read_value(value, field, {"tools": row.get("tools"), **holder}, reading)


def _read_value(value: Any, field: str, beside: JsonObject, reading: Reading) -> str | Chat:
    if isinstance(value, list):
        return read_list(value, field.rpartition(".")[2], beside, reading.format)
    if isinstance(value, dict):
        return Chat(value, reading.format)
    if isinstance(value, str) and not reading.requests_only:
        return value
    wanted = "a request" if reading.requests_only else "a text or a request"
    raise InvalidField(f"{field}: should be {wanted}, not {_kind(value)}")


def found_in(value: Any) -> str:
    if not isinstance(value, Mapping):
        return f"found {_kind(value)}"
    return f"found {', '.join(str(key)[:40] for key in list(value)[:30]) or 'no fields'}"


def _kind(value: Any) -> str:
    kinds = {type(None): "null", bool: "a boolean", str: "a string", list: "an array", dict: "an object"}
    return kinds.get(type(value), "a number" if isinstance(value, int | float) else type(value).__name__)
