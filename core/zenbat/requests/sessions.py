"""Reads an agent's request without parsing the history that its last request already had.

The bytes of a body's messages are kept in blocks of whole messages, beside the conversation that they gave. Where a
later body repeats the first blocks, a marker takes their place, and only what is left is parsed. If the marker then
turns out to be the first item of `messages`, the repeated bytes did stand where those messages belong.
"""

import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

import msgspec

from zenbat.byte_cache import ByteCache
from zenbat.conversation import Conversation, JsonObject
from zenbat.errors import InvalidRequest
from zenbat.limits import MAX_JSON_VALUES, MAX_MESSAGES
from zenbat.requests.builder import NO_EARLIER, Earlier
from zenbat.requests.chat import read_chat
from zenbat.requests.json_body import count_values, parse_body
from zenbat.requests.messages import read_messages

SessionFormat = Literal["chat", "messages"]

_READERS = {"chat": read_chat, "messages": read_messages}
_MESSAGES = re.compile(rb'"messages"\s{0,64}:\s{0,64}\[\s{0,64}')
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
    conversation: Conversation


class _RawMessages(msgspec.Struct):
    messages: list[msgspec.Raw]


# Finding the messages' bytes costs time, so the first body of a session leaves only this.
_SEEN_ONCE = _Session([], Conversation())
_raw_messages = msgspec.json.Decoder(_RawMessages).decode


class Sessions:
    """Thread-safe, and bounded in bytes. `parse(...).read()` is `read_request`, with the same results and errors."""

    def __init__(self, max_bytes: int = 64 * 2**20, block_bytes: int = 8_000) -> None:
        self.cache = ByteCache[_Session](max_bytes)
        self.block_bytes = block_bytes

    def parse(self, raw: bytes, format: SessionFormat) -> ParsedBody:
        return ParsedBody(self, raw, format)


class ParsedBody:
    """`fields` is the body, but its `messages` may lack the first ones: use `read`."""

    def __init__(self, sessions: Sessions, raw: bytes, format: SessionFormat) -> None:
        self._sessions, self._raw, self._format = sessions, raw, format
        self._start = 0
        self._session: _Session | None = None
        self._repeated: list[_Block] = []
        # The JSON that was parsed: the body, less any repeated blocks.
        self._rest = raw
        if len(raw) > 4 * sessions.block_bytes and (match := _MESSAGES.search(raw)):
            self._start = match.end()
            self._session = next(filter(None, map(sessions.cache.get, self._keys())), None)
        self.fields = self._parse_rest() or parse_body(raw)

    def read(self) -> Conversation:
        reader = _READERS[self._format]
        earlier = NO_EARLIER
        if self._session and self._repeated:
            earlier = Earlier(self._session.conversation, sum([block.messages for block in self._repeated]))
        try:
            conversation = reader(self.fields, earlier)
        except InvalidRequest:
            if not earlier.length:
                raise
            # For the error with the whole request's indexes.
            return reader(parse_body(self._raw))
        if self._start:
            self._remember(conversation)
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
            messages = fields.get("messages")
            if isinstance(messages, list) and messages[:1] == [_MARKER]:
                if len(messages) + sum([block.messages for block in repeated]) > MAX_MESSAGES:
                    return None
                del messages[0]
                self._repeated, self._rest = repeated, rest
                return fields
        return None

    def _remember(self, conversation: Conversation) -> None:
        key = next(self._keys(), None)
        if self._session is None:
            self._sessions.cache.put(key, _SEEN_ONCE, 0)
            return
        blocks = self._repeated + self._new_blocks()
        # The bytes, the text read from them at up to four bytes a character, and an object for each value.
        values = sum([block.values for block in blocks]) + count_values(self._unkept(blocks))
        self._sessions.cache.put(key, _Session(blocks, conversation), 5 * len(self._raw) + 80 * values)

    def _unkept(self, blocks: list[_Block]) -> bytes:
        return self._raw[: self._start] + self._raw[self._start + sum([len(block.data) for block in blocks]) :]

    def _new_blocks(self) -> list[_Block]:
        """Each ends with a message, and starts where the one before ended."""
        rest, blocks = self._rest, []
        try:
            messages = _raw_messages(rest).messages[bool(self._repeated) :]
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
