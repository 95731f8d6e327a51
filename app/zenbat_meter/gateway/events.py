"""Server-sent events, split so that each can be passed on as it came."""

import json
from typing import NamedTuple

from zenbat import JsonObject

KEEP_ALIVE = b": keep-alive\n\n"


class Event(NamedTuple):
    raw: bytes
    # None for a comment.
    data: bytes | None


class EventSplitter:
    def __init__(self) -> None:
        self._unfinished: list[bytes] = []
        self._lines: list[bytes] = []

    def feed(self, chunk: bytes) -> list[Event]:
        """The events that this chunk completes."""
        self._unfinished.append(chunk)
        if b"\n" not in chunk:
            return []
        *lines, rest = b"".join(self._unfinished).split(b"\n")
        self._unfinished = [rest]
        events = []
        for line in lines:
            if line := line.removesuffix(b"\r"):
                self._lines.append(line)
            elif self._lines:
                data = [line[5:].removeprefix(b" ") for line in self._lines if line.startswith(b"data:")]
                events.append(Event(b"\n".join(self._lines) + b"\n\n", b"\n".join(data) or None))
                self._lines = []
        return events


def to_json(value: JsonObject) -> bytes:
    """The standard library's, since it also writes what engines send and strict libraries refuse: -Infinity."""
    return json.dumps(value, separators=(",", ":")).encode()


def write_event(value: JsonObject) -> bytes:
    """Messages and Responses name each event by its type. Chat Completions has neither."""
    name = f"event: {value['type']}\n".encode() if "type" in value else b""
    return name + b"data: " + to_json(value) + b"\n\n"
