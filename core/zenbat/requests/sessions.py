"""Reads an agent's request without parsing the history that its last request already had.

The bytes of a body's messages are kept in blocks of whole messages, beside the conversation that they gave. Where a
later body repeats the first blocks, a marker takes their place, and only what is left is parsed. If the marker then
turns out to be the first item of `messages`, the repeated bytes did stand where those messages belong.
"""

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from zenbat.cache import SizedCache
from zenbat.conversation import Conversation, Format, JsonObject
from zenbat.errors import InvalidRequest
from zenbat.limits import MAX_JSON_VALUES, MAX_MESSAGES
from zenbat.memo import Memo
from zenbat.requests import READERS
from zenbat.requests.builder import Builder, History
from zenbat.requests.json_body import count_values, parse_body
from zenbat.requests.shared_fields import MARKER, MARKER_JSON, SAMPLE_BYTES, SharedFields, parsed_size

_KEYS: dict[Format, str] = {"chat": "messages", "messages": "messages", "responses": "input"}
_SHARED = {"chat": ("tools",), "messages": ("tools", "system"), "responses": ("tools", "instructions")}
_OPENERS = {key: re.compile(rb'"%s"\s{0,64}:\s{0,64}\[\s{0,64}' % key.encode()) for key in _KEYS.values()}
_DECODERS = {key: msgspec.json.Decoder(msgspec.defstruct(key, [(key, list[msgspec.Raw])])) for key in _OPENERS}
_GAP = re.compile(rb"\s*,\s*")


class _Block(NamedTuple):
    data: bytes
    # Each is the total up to this block's end.
    length: int
    messages: int
    values: int


_NO_BLOCK = _Block(b"", 0, 0, 0)


class _Session(NamedTuple):
    key: Hashable
    blocks: list[_Block]
    history: History
    memo: Memo


class Sessions:
    """Thread-safe, and bounded in bytes. `parse(...).read()` is `read_request`, with the same results and errors."""

    def __init__(self, max_bytes: int = 64 * 2**20, block_bytes: int = 8_000) -> None:
        self.cache = SizedCache[Any](max_bytes)
        self.block_bytes = block_bytes

    def parse(self, raw: bytes, format: Format) -> ParsedBody:
        return ParsedBody(self, raw, format)


class ParsedBody:
    """`fields` is the body, but its `messages` may lack the first ones: use `read`."""

    def __init__(self, sessions: Sessions, raw: bytes, format: Format) -> None:
        self._sessions, self._raw, self._format, self._key = sessions, raw, format, _KEYS[format]
        self._session: _Session | None = None
        self._repeated = [_NO_BLOCK]
        # Set by `read`, but not at a session's first request: most unseen chats never come again.
        self.memo: Memo | None = None
        # The JSON that was parsed: the body, less what was known.
        self._rest = raw
        self._start = self._history_start(raw) if len(raw) > 4 * sessions.block_bytes else 0
        self.fields = (self._parse_rest() if self._start else None) or parse_body(raw)

    @property
    def new_bytes(self) -> int:
        return len(self._rest)

    def read(self) -> Conversation:
        reader, earlier = READERS[self._format], None
        if self._session and (known := self._repeated[-1].messages):
            earlier = self._session.history.first(known)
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

    def _history_start(self, json: bytes) -> int:
        # What opens with a text is one, and would be searched to its end.
        end = json.find(b'"text":', 0, SAMPLE_BYTES) if self._format == "chat" else -1
        match = _OPENERS[self._key].search(json, 0, len(json) if end < 0 else end)
        return match.end() if match else 0

    def _keys(self) -> Iterator[tuple[str, bytes]]:
        """Samples from deep in the history, where sessions with one system prompt differ. They lie at powers of two,
        so that they stay in place as the session grows."""
        deepest = (len(self._raw) - self._start).bit_length() - 2
        for power in range(deepest, max(deepest - 3, -1), -1):
            offset = self._start + 2**power
            yield self._format, self._raw[offset - min(2**power, SAMPLE_BYTES) : offset]

    def _parse_rest(self) -> JsonObject | None:
        raw, start, cache, repeated = self._raw, self._start, self._sessions.cache, [_NO_BLOCK]
        self._session = next(filter(None, map(cache.get, self._keys())), None)
        for block in self._session.blocks if self._session else ():
            if not raw.startswith(block.data, start + repeated[-1].length):
                break
            repeated.append(block)
        known = repeated[-1]
        rest = b"".join((raw[:start], MARKER_JSON, raw[start + known.length :])) if known.messages else raw
        # Near a limit, the whole body decides.
        if len(raw) > MAX_JSON_VALUES and known.values + len(rest) > MAX_JSON_VALUES:
            return None
        shared = SharedFields(cache, rest, _SHARED[self._format])
        with suppress(InvalidRequest):
            if (fields := shared.parse()) and known.messages:
                messages = fields.get(self._key)
                if not (isinstance(messages, list) and messages[:1] == [MARKER]):
                    return None
                if len(messages) + known.messages > MAX_MESSAGES:
                    return None
                del messages[0]
            if fields:
                self._repeated, self._rest = repeated, shared.json
            return fields
        return None

    def _remember(self, history: History) -> None:
        # Finding the messages' bytes costs time, so the first body of a session leaves no blocks.
        blocks = self._repeated + self._new_blocks() if self._session else [_NO_BLOCK]
        key, memo = next(self._keys(), None), Memo()
        if self._session:
            # Other sessions may branch off from an earlier key too.
            memo = self.memo = self._session.memo if self._session.key == key else self._session.memo.copy()
            # It may hold all of this body, or of a larger one before it.
            memo.size = max(memo.size, parsed_size(len(self._raw), blocks[-1].values))
        self._sessions.cache.keep(key, _Session(key, blocks[1:], history.first(blocks[-1].messages), memo), memo.size)

    def _new_blocks(self) -> list[_Block]:
        """Each ends with a message, and starts where the one before ended."""
        rest, last, blocks = self._rest, self._repeated[-1], []
        try:
            messages = getattr(_DECODERS[self._key].decode(rest), self._key)[bool(last.messages) :]
        except msgspec.MsgspecError:
            return []
        first = self._history_start(rest)
        start = end = first + (len(MARKER_JSON) if last.messages else 0)
        for count, message in enumerate(messages, last.messages + 1):
            gap = _GAP.match(rest, end) if end > first else None
            end = gap.end() if gap else end
            # Fails if `"messages": [` was not the request's own, in which case nothing is kept.
            if not rest.startswith(memoryview(message), end):
                return []
            end += len(message)
            if end - start >= self._sessions.block_bytes:
                data, start = rest[start:end], end
                blocks.append(last := _Block(data, last.length + len(data), count, last.values + count_values(data)))
        return blocks
