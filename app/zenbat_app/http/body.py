"""Reads request bodies, within the size limit and the lanes' budgets."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from zenbat_app.http.errors import ApiError, ClientGone
from zenbat_app.http.keys import Headers
from zenbat_app.http.lanes import MAX_BODY_BYTES, MIB, Lanes

Receive = Callable[[], Awaitable[Any]]

IDLE_SECONDS = 60
# The holder of a lane's turn keeps it while it sends this much in each period.
TURN_SECONDS, TURN_BYTES = 0.5, MIB
DRAIN_IDLE_SECONDS, DRAIN_BYTES = 1, 8 * MAX_BODY_BYTES


def is_json(content_type: bytes) -> bool:
    if content_type == b"application/json":
        return True
    kind = content_type.partition(b";")[0].strip().lower()
    return kind == b"application/json" or (kind.startswith(b"application/") and kind.endswith(b"+json"))


def require_json(headers: Headers) -> None:
    if not is_json(headers.get(b"content-type", b"")):
        raise ApiError(415, "Expected request with `Content-Type: application/json`")


def too_slow() -> ApiError:
    return ApiError(408, "the request body arrived too slowly")


class Upload:
    """One request's body. Its bytes count against its lane until `release`."""

    __slots__ = ("_has_turn", "_lanes", "_pace_check", "_receive", "_too_slow", "complete", "lane", "size")

    def __init__(self, lanes: Lanes, receive: Receive) -> None:
        self._lanes = lanes
        self._receive = receive
        self._has_turn = self._too_slow = False
        self._pace_check: asyncio.TimerHandle | None = None
        self.complete = False
        self.lane = lanes.all[0]
        self.size = 0

    async def read(self, headers: Headers) -> bytes:
        declared = int(headers.get(b"content-length", 0))
        chunks = []
        while not self.complete:
            if (expected := max(declared, self.size)) > self.lane.largest_body:
                self._change_lane(expected)
            if self.lane.held > self.lane.budget and not self._has_turn:
                await self._take_turn()
            try:
                async with asyncio.timeout(IDLE_SECONDS):
                    message = await self._receive()
            except TimeoutError:
                self._too_slow = True
            if self._too_slow:
                raise too_slow()
            if message["type"] != "http.request":
                self.complete = True
                raise ClientGone
            self.complete = not message.get("more_body")
            if chunk := message.get("body"):
                chunks.append(chunk)
                self.size += len(chunk)
                self.lane.held += len(chunk)
        if self.size > self.lane.largest_body:
            self._change_lane(self.size)
        if self.size < declared:
            raise ClientGone
        return b"".join(chunks)

    def release(self) -> None:
        self.lane.held -= self.size
        self.size = 0
        self._end_turn()

    def _change_lane(self, expected: int) -> None:
        if expected > MAX_BODY_BYTES:
            raise ApiError(413, f"request body too large: the limit is {MAX_BODY_BYTES:,} bytes (32 MiB)")
        self._end_turn()
        self.lane.held -= self.size
        self.lane = self._lanes.for_size(expected)
        self.lane.held += self.size

    async def _take_turn(self) -> None:
        await self.lane.turn.acquire()
        self._has_turn = True
        if self.lane.held > self.lane.budget:
            self._watch_pace()
        else:
            self._end_turn()

    def _watch_pace(self) -> None:
        self._pace_check = asyncio.get_running_loop().call_later(TURN_SECONDS, self._check_pace, self.size)

    def _check_pace(self, size_before: int) -> None:
        if self.complete:
            return
        if self.size - size_before >= TURN_BYTES:
            self._watch_pace()
        else:
            # Each slow client that passes the turn on leaves its bytes behind, and that must end somewhere.
            self._too_slow = self.lane.held > 2 * self.lane.budget
            self._end_turn()

    def _end_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            self.lane.turn.release()
            if self._pace_check:
                self._pace_check.cancel()


async def drain(receive: Receive, headers: Headers) -> None:
    """Discards the rest of a body. A client that is refused while it still writes sees only a broken pipe."""
    if headers.get(b"expect", b"").lower() == b"100-continue":
        return
    size = 0
    with suppress(TimeoutError):
        async with asyncio.timeout(IDLE_SECONDS), asyncio.timeout(DRAIN_IDLE_SECONDS) as idle:
            while size < DRAIN_BYTES and (message := await receive()).get("more_body"):
                size += len(message["body"])
                idle.reschedule(asyncio.get_running_loop().time() + DRAIN_IDLE_SECONDS)
