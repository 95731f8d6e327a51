"""Says what a row of JSON Lines holds, and counts it."""

import codecs
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec

from zenbat.conversation import JsonObject
from zenbat.counting import Count, Counter
from zenbat.datasets.batches import Batch
from zenbat.errors import InvalidField, InvalidJson, InvalidRequest, LimitExceeded

if TYPE_CHECKING:
    from zenbat.requests import Format

# The longest row, and the largest request file.
MAX_ROW_BYTES = 64 * 2**20

# What the `url` of a row in an OpenAI batch file says about its body: its format, or the field with its texts.
_REQUEST_URLS: dict[str, Format] = {"/chat/completions": "chat", "/responses": "responses", "/messages": "messages"}
_TEXT_URLS = {"/embeddings": "input", "/completions": "prompt"}
_LINE_IN_ERROR = re.compile(r" line \d+(?= column \d+$)")
_USUAL_CAUSES = [
    (re.compile(rb"\}\r\{"), "lines must end with LF or CRLF, not CR alone"),
    (re.compile(rb'": ?(NaN|-?Infinity)[,}]'), "JSON has no NaN or Infinity, so write null"),
    (re.compile(rb"\A\s*+[][{}],?\s*+\Z"), "JSON Lines has one whole row on each line, with no array around them"),
]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the files. By default their names and their rows' fields decide."""

    # Every file is one plain text.
    raw: bool = False
    # Every file is JSON Lines.
    jsonl: bool = False
    # Every row, and every other file, is a request.
    chat: bool = False
    # The field that holds each row's text or request. Dots lead into nested objects.
    field: str | None = None
    format: Format | None = None

    @property
    def requests_only(self) -> bool:
        return self.chat or self.format is not None


class RowCounter:
    def __init__(self, counter: Counter, reading: Reading) -> None:
        self.counter = counter
        self.reading = reading
        self._field = reading.field or "text"
        self._read_text_row = None if reading.requests_only else _text_row_reader(self._field)

    def count_lines(self, data: bytes, batch: Batch) -> None:
        lines = io.BytesIO(data).readlines()
        batch.line_count = len(lines)
        if len(data) <= MAX_ROW_BYTES and (counts := self._count_if_texts(lines)):
            batch.lines, batch.tokens = list(range(1, len(lines) + 1)), counts
            return
        for number, line in enumerate(lines, 1):
            try:
                self._count_line(line, number, batch)
            except InvalidRequest as error:
                batch.errors[number] = str(error)

    def _count_if_texts(self, lines: list[bytes]) -> list[int] | None:
        if self._read_text_row is None:
            return None
        try:
            return self.counter.count_texts([row.text for row in map(self._read_text_row, lines)])
        except ValueError, RecursionError, InvalidRequest:
            return None

    def _count_line(self, line: bytes, number: int, batch: Batch) -> None:
        if len(line) > MAX_ROW_BYTES:
            raise LimitExceeded(f"the row is longer than {MAX_ROW_BYTES:,} bytes")
        line = line.removeprefix(codecs.BOM_UTF8)
        if not line or line.isspace():
            return
        if counts := self._count_if_texts([line]):
            batch.add(number, Count(counts[0]))
            return
        row = _parse(line)
        if isinstance(row, dict) and isinstance(row.get("custom_id"), str):
            batch.ids[number] = row["custom_id"]
        batch.add(number, self._count_row(row))

    def _count_row(self, row: Any) -> Count:
        if self.reading.field is not None:
            holder, key = _look_up(row, self._field)
            return self._count_value(holder if _is_part_of_request(holder, key) else holder[key], self._field)
        if not isinstance(row, dict):
            return self._count_value(row, "the row")
        if isinstance(row.get("text"), str) and not self.reading.requests_only:
            return self.counter.count(row["text"])
        if isinstance(row.get("body"), dict) and ("url" in row or "custom_id" in row):
            return self._count_batch_body(row["body"], row.get("url"))
        if isinstance(row.get("params"), dict) and "custom_id" in row:
            return self.counter.count(row["params"], self.reading.format or "messages")
        if self.reading.requests_only or _is_request(row):
            return self.counter.count(row, self.reading.format)
        if "text" in row:
            raise InvalidField(f"text: should be a string, not {_kind(row['text'])}")
        raise InvalidField(f"no `text` or `messages`; choose a field with --field ({_fields(row)})")

    def _count_value(self, value: Any, place: str) -> Count:
        if isinstance(value, dict | list) or (isinstance(value, str) and not self.reading.requests_only):
            return self.counter.count(value, self.reading.format)
        wanted = "a request" if self.reading.requests_only else "a text or a request"
        raise InvalidField(f"{place}: should be {wanted}, not {_kind(value)}")

    def _count_batch_body(self, body: JsonObject, url: Any) -> Count:
        if url is None:
            return self.counter.count(body, self.reading.format)
        path = str(url).rstrip("/")
        if format := next((format for ending, format in _REQUEST_URLS.items() if path.endswith(ending)), None):
            return self.counter.count(body, self.reading.format or format)
        field = next((field for ending, field in _TEXT_URLS.items() if path.endswith(ending)), None)
        if field is None:
            raise InvalidField(f"url: {path[:100]} is not one of {', '.join([*_REQUEST_URLS, *_TEXT_URLS])}")
        texts: Any = body[field] if isinstance(body.get(field), list) else [body.get(field)]
        if not all(isinstance(text, str) for text in texts):
            raise InvalidField(f"body.{field}: should be a string or a list of strings")
        return Count(sum(self.counter.count_texts(texts)))


def _text_row_reader(field: str) -> Callable[[bytes], Any] | None:
    """Reads the usual row, an object with a text, without building its other fields."""
    try:
        row = msgspec.defstruct("TextRow", [("text", str)], rename={"text": field}, gc=False)
    except ValueError:
        # msgspec takes no name that JSON would escape.
        return None
    return msgspec.json.Decoder(row).decode


def _parse(line: bytes) -> Any:
    from zenbat.requests import parse_json

    try:
        return parse_json(line.rstrip(b"\r\n"))
    except InvalidJson as error:
        try:
            line.decode()
        except UnicodeDecodeError as cause:
            raise InvalidJson(f"not UTF-8 text: byte 0x{line[cause.start]:02X} at column {cause.start + 1}") from None
        # The parser saw only this line, so its own line number would mislead.
        message = _LINE_IN_ERROR.sub("", str(error).removeprefix("the body is "))
        hint = next((f"; {hint}" for sign, hint in _USUAL_CAUSES if sign.search(line)), "")
        raise InvalidJson(message + hint) from None


def _is_request(row: JsonObject) -> bool:
    """Many datasets have a column named `input`, so that alone does not make a Responses request."""
    if row.get("messages") is not None:
        return True
    if row.get("input") is None or "output" in row:
        return False
    return "model" in row or "instructions" in row or isinstance(row["input"], list)


def _is_part_of_request(holder: JsonObject, key: str) -> bool:
    """Whether the field is a history, with which the system prompt and tools beside it belong."""
    if not isinstance(holder[key], list):
        return False
    if key == "input" and holder.get("messages") is None:
        # Alone, such a column often holds Chat Completions messages.
        return bool(holder.get("instructions") or holder.get("tools"))
    return key == "messages"


def _look_up(row: Any, field: str) -> tuple[JsonObject, str]:
    """The object that holds the field, and its key there."""
    value = row
    for key in [field] if isinstance(row, dict) and field in row else field.split("."):
        if not isinstance(value, dict) or key not in value:
            raise InvalidField(f"no field `{field}` ({_fields(value)})")
        holder, value = value, value[key]
    return holder, key


def _fields(value: Any) -> str:
    if not isinstance(value, dict):
        return f"found {_kind(value)}"
    return f"found {', '.join(key[:40] for key in list(value)[:12]) or 'no fields'}"


def _kind(value: Any) -> str:
    kinds = {type(None): "null", bool: "a boolean", str: "a string", list: "an array", dict: "an object"}
    return kinds.get(type(value), "a number")
