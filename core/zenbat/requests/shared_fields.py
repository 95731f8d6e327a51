"""Spares parsing the fields that all of an agent's conversations share: its tools and its system prompt."""

import re
import secrets
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from zenbat.cache import SizedCache
from zenbat.conversation import JsonObject
from zenbat.requests.json_body import count_values, parse_body

# It stands in for bytes that need no parsing. No request can guess it.
MARKER = secrets.token_hex(16)
MARKER_JSON = f'"{MARKER}"'.encode()
SAMPLE_BYTES = 256
# Searching costs a third of what parsing does, so it stops at what an agent's prompt and tools may fill.
_SEARCHED_BYTES = 2**18
# Of the values that start alike, such as one agent's tools with different additions.
_KEPT_VARIANTS = 8
_SPACE = re.compile(rb"\s*")
_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class _Value(NamedTuple):
    data: bytes
    parsed: Any
    size: int


class SharedFields:
    """`json` is a body with a marker in the place of each of these fields' values that an earlier body had."""

    def __init__(self, cache: SizedCache[Any], json: bytes, names: tuple[str, ...]) -> None:
        self._cache, self._known, self._repeated = cache, dict[str, Any](), dict[str, Any]()
        for name in names if len(json) <= _SEARCHED_BYTES else ():
            if (place := json.find(opener := f'"{name}":'.encode())) < 0:
                continue
            start = _SPACE.match(json, place + len(opener)).end()  # type: ignore[union-attr]
            variants = cache.get(key := (name, json[start : start + SAMPLE_BYTES]))
            if variants is None:
                # Finding a value's bytes costs time, so the first sight leaves only this.
                cache.keep(key, (), 0)
            elif found := next((value for value in variants if json.startswith(value.data, start)), None):
                json = b"".join((json[:start], MARKER_JSON, json[start + len(found.data) :]))
                self._known[name] = found.parsed
            else:
                self._repeated[name] = key, variants
        self.json = json

    def parse(self) -> JsonObject | None:
        """None if a marker is not its field's value: the known bytes stood somewhere else."""
        fields = parse_body(self.json)
        if any(fields.get(name) != MARKER for name in self._known):
            return None
        for name in self._repeated.keys() & fields.keys():
            with suppress(msgspec.MsgspecError):
                (key, variants), data = self._repeated[name], bytes(_split(self.json)[name])
                if MARKER_JSON not in data:
                    value = _Value(data, fields[name], parsed_size(len(data), count_values(data)))
                    kept = (value, *variants)[:_KEPT_VARIANTS]
                    self._cache.keep(key, kept, sum(value.size for value in kept))
        return fields | self._known


def parsed_size(length: int, values: int) -> int:
    """The bytes, the text read from them at up to four bytes a character, and an object for each value."""
    return 5 * length + 80 * values
