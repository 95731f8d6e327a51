"""Decides where an answer is computed: in place if it is surely quick, else on its lane's threads."""

import asyncio
import re
from concurrent.futures import Future
from time import perf_counter

import msgspec

from zenbat import Counter
from zenbat.requests import parse_body
from zenbat.requests.sessions import Sessions
from zenbat_app.http import memory
from zenbat_app.http.body import Receive
from zenbat_app.http.errors import ApiError, ClientGone, as_api_error
from zenbat_app.http.lanes import KIB, MIB, Lane
from zenbat_app.http.loads import Loads
from zenbat_app.http.route import Call, JsonRoute, NotLoaded, NotQuick

# The largest body that is counted where it arrives.
INLINE_BYTES = 16 * KIB
INLINE_MESSAGES = 200
# A model's first answers are timed on a thread, and one slow answer sends it back there.
QUICK_SECONDS, QUICK_STREAK = 0.02, 8
SESSION_BYTES = 16 * KIB
LARGE_BYTES = MIB
COLLECT_BYTES = 60 * MIB

# Only a hint, which spares a text the search for a history.
_STARTS_AS_TEXT = re.compile(rb'[^\[]{0,200}?"text"').match

# msgspec does not take a subclass of int, such as Count, for an int.
encode_json = msgspec.json.Encoder(enc_hook=int).encode

Outcome = bytes | ApiError | NotLoaded | NotQuick


class Work:
    def __init__(self, loads: Loads) -> None:
        self._loads = loads
        self._sessions = Sessions()
        self._jobs: set[Future[Outcome]] = set()
        self._uncollected = 0
        self._collector_pause = memory.CollectorPause()
        self._streaks: dict[tuple[JsonRoute, Counter | None], int] = {}

    async def answer(self, call: Call, raw: bytes, lane: Lane, receive: Receive) -> bytes | ApiError:
        outcome = self.attempt_here(call, raw)
        while not isinstance(outcome, bytes | ApiError):
            if isinstance(outcome, NotLoaded):
                call.failures |= await self._loads.failures(outcome.counters, outcome.chat, outcome.patience)
            outcome = await self._on_thread(call, raw, lane, receive)
        return outcome

    def attempt_here(self, call: Call, raw: bytes) -> Outcome | None:
        """For a thread that other requests wait on. None unless the answer is surely quick."""
        if not call.route.quick or len(raw) > INLINE_BYTES:
            return None
        call.is_quick = self._is_quick
        outcome = self.attempt(call, raw)
        call.is_quick = None
        return None if isinstance(outcome, NotQuick) else outcome

    def submit(self, call: Call, raw: bytes, lane: Lane) -> Future[Outcome]:
        return lane.threads.submit(self._attempt_large if len(raw) > LARGE_BYTES else self.attempt, call, raw)

    async def _on_thread(self, call: Call, raw: bytes, lane: Lane, receive: Receive) -> Outcome:
        job = self.submit(call, raw, lane)
        done = asyncio.wrap_future(job)
        if len(raw) > LARGE_BYTES:
            gone = asyncio.ensure_future(receive())
            await asyncio.wait([done, gone], return_when=asyncio.FIRST_COMPLETED)
            gone.cancel()
            # Work that has begun cannot be stopped, and keeps its place in the budget until it ends.
            if job.cancel():
                return ClientGone()
        return await done

    def _attempt_large(self, call: Call, raw: bytes) -> Outcome:
        # Where such requests overlap without end, the trims between them still collect.
        with self._collector_pause.hold():
            return self.attempt(call, raw)

    def _is_quick(self, call: Call) -> bool:
        messages = call.body.get("messages") or call.body.get("input")
        return self._streaks.get((call.route, call.counter), 0) >= QUICK_STREAK and (
            type(messages) is not list or len(messages) <= INLINE_MESSAGES
        )

    def attempt(self, call: Call, raw: bytes) -> Outcome:
        """Errors are returned without their tracebacks, whose frames would keep the parsed body alive."""
        started = perf_counter()
        outcome: Outcome
        try:
            if call.route.sessions and len(raw) > SESSION_BYTES and not _STARTS_AS_TEXT(raw):
                call.parsed = self._sessions.parse(raw, call.route.sessions)
                call.body = call.parsed.fields
            else:
                call.body = parse_body(raw)
            outcome = encode_json(call.route.answer(call))
        except (NotLoaded, NotQuick) as signal:
            return signal.with_traceback(None)
        except BaseException as error:  # A panic in a Rust library is not an Exception.
            outcome = as_api_error(error, anthropic=call.route.anthropic).with_traceback(None)
        finally:
            call.body, call.parsed = {}, None
        if len(raw) <= INLINE_BYTES:
            key = (call.route, call.counter)
            if perf_counter() - started > QUICK_SECONDS:
                self._streaks[key] = 0
            elif not call.is_quick and isinstance(outcome, bytes):
                self._streaks[key] = self._streaks.get(key, 0) + 1
        else:
            # Smaller bodies leave less behind, in the holes between what the caches keep.
            self._uncollected += len(raw) if len(raw) > LARGE_BYTES else len(raw) // 3
            if self._uncollected > COLLECT_BYTES:
                self._uncollected = 0
                memory.trim()
        return outcome
