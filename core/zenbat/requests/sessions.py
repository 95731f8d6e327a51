"""Reads an agent's request without parsing the history that its last request already had.

The bytes of a body's messages are kept in blocks of whole messages, beside the conversation that they gave. Where a
later body repeats the first blocks, a marker takes their place, and only what is left is parsed. If the marker then
turns out to be the first item of `messages`, the repeated bytes did stand where those messages belong.
"""

import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

import msgspec
from cachetools import LRUCache

from zenbat.conversation import Conversation, Format, JsonObject
from zenbat.errors import InvalidRequest
from zenbat.limits import MAX_JSON_VALUES, MAX_MESSAGES
from zenbat.requests import READERS
from zenbat.requests.builder import Builder, History
from zenbat.requests.json_body import count_values, parse_body

_KEYS: dict[Format, str] = {"chat": "messages", "messages": "messages", "responses": "input"}
_OPENERS = {key: re.compile(rb'"%s"\s{0,64}:\s{0,64}\[\s{0,64}' % key.encode()) for key in _KEYS.values()}
_DECODERS = {key: msgspec.json.Decoder(msgspec.defstruct(key, [(key, list[msgspec.Raw])])) for key in _OPENERS}
_GAP = re.compile(rb"\s*,\s*")
_MARKER = secrets.token_hex(16)
_MARKER_JSON = f'"{_MARKER}"'.encode()
_SAMPLE_BYTES = 256


class _Block(NamedTuple):
    data: bytes
    messages: int
    values: int


class _Session(NamedTuple):
    blocks: list[_Block]
    history: History | None
    bytes: int


# Finding the messages' bytes costs time, so the first body of a session leaves only this.
_SEEN_ONCE = _Session([], None, 800)


class Sessions:
    """Thread-safe, and bounded in bytes. `parse(...).read()` is `read_request`, with the same results and errors."""

    def __init__(self, max_bytes: int = 64 * 2**20, block_bytes: int = 8_000) -> None:
        self._cache = LRUCache[object, _Session](max_bytes, attrgetter("bytes"))
        self._lock = threading.Lock()
        self.block_bytes = block_bytes

    def parse(self, raw: bytes, format: Format) -> ParsedBody:
        return ParsedBody(self, raw, format)

    def find(self, key: object) -> _Session | None:
        with self._lock:
            return self._cache.get(key)

    def keep(self, key: object, session: _Session) -> None:
        # One huge session must not push out all the others.
        if session.bytes <= self._cache.maxsize // 4:
            with self._lock:
                self._cache[key] = session


class ParsedBody:
    """`fields` is the body, but its `messages` may lack the first ones: use `read`."""

    def __init__(self, sessions: Sessions, raw: bytes, format: Format) -> None:
        self._sessions, self._raw, self._format, self._key = sessions, raw, format, _KEYS[format]
        self._start = 0
        self._session: _Session | None = None
        self._repeated: list[_Block] = []
        # The JSON that was parsed: the body, less any repeated blocks.
        self._rest = raw
        if len(raw) > 4 * sessions.block_bytes and (match := _OPENERS[self._key].search(raw)):
            self._start = match.end()
            self._session = next(filter(None, map(sessions.find, self._keys())), None)
        self.fields = self._parse_rest() or parse_body(raw)

    @property
    def new_bytes(self) -> int:
        return len(self._rest)

    def read(self) -> Conversation:
        reader, earlier = READERS[self._format], None
        if self._session and self._session.history and self._repeated:
            earlier = self._session.history.first(sum([block.messages for block in self._repeated]))
        builder = Builder(earlier)
        try:
            conversation = reader(self.fields, builder)
        except InvalidRequest:
            if earlier is None:
                raise
            # For the error with the whole request's indexes.
            return reader(parse_body(self._raw), Builder())
        if self._start:
            self._remember(builder.history)
        return conversation

    def _keys(self) -> Iterator[tuple[str, bytes]]:
        """Samples from deep in the history, where sessions with one system prompt differ. They lie at powers of two,
        so that they stay in place as the session grows."""
        deepest = (len(self._raw) - self._start).bit_length() - 2
        for power in range(deepest, max(deepest - 3, -1), -1):
            offset = self._start + 2**power
            yield self._format, self._raw[offset - min(2**power, _SAMPLE_BYTES) : offset]

    def _parse_rest(self) -> JsonObject | None:
        raw, end, repeated = self._raw, self._start, []
        for block in self._session.blocks if self._session else ():
            if not raw.startswith(block.data, end):
                break
            repeated.append(block)
            end += len(block.data)
        if not repeated:
            return None
        rest = b"".join((raw[: self._start], _MARKER_JSON, raw[end:]))
        # Near a limit, the whole body decides.
        if len(raw) > MAX_JSON_VALUES and sum(block.values for block in repeated) + len(rest) > MAX_JSON_VALUES:
            return None
        with suppress(InvalidRequest):
            fields = parse_body(rest)
            messages = fields.get(self._key)
            if isinstance(messages, list) and messages[:1] == [_MARKER]:
                if len(messages) + sum([block.messages for block in repeated]) > MAX_MESSAGES:
                    return None
                del messages[0]
                self._repeated, self._rest = repeated, rest
                return fields
        return None

    def _remember(self, history: History) -> None:
        key = next(self._keys(), None)
        if self._session is None:
            self._sessions.keep(key, _SEEN_ONCE)
            return
        blocks = self._repeated + self._new_blocks()
        # The bytes, the text read from them at up to four bytes a character, and an object for each value.
        size = _SEEN_ONCE.bytes + sum([5 * len(block.data) + 80 * block.values for block in blocks])
        self._sessions.keep(key, _Session(blocks, history.first(sum([block.messages for block in blocks])), size))

    def _new_blocks(self) -> list[_Block]:
        """Each ends with a message, and starts where the one before ended."""
        rest, blocks = self._rest, []
        try:
            messages = getattr(_DECODERS[self._key].decode(rest), self._key)[bool(self._repeated) :]
        except msgspec.MsgspecError:
            return []
        start = end = self._start + (len(_MARKER_JSON) if self._repeated else 0)
        count = 0
        for message in messages:
            gap = _GAP.match(rest, end) if end > self._start else None
            end = gap.end() if gap else end
            # Fails if `"messages": [` was not the request's own, in which case nothing is kept.
            if not rest.startswith(memoryview(message), end):
                return []
            end += len(message)
            count += 1
            if end - start >= self._sessions.block_bytes:
                blocks.append(_Block(rest[start:end], count, count_values(rest[start:end])))
                start, count = end, 0
        return blocks
