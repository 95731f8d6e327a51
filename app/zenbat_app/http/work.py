"""Decides where an answer is computed: on the event loop if it is surely quick, else on its lane's threads."""

import asyncio
from time import perf_counter

import msgspec

from zenbat import Counter
from zenbat.wire import parse_body
from zenbat_app.http import memory
from zenbat_app.http.body import Receive
from zenbat_app.http.errors import ApiError, ClientGone, as_api_error
from zenbat_app.http.lanes import KIB, MIB, Lane
from zenbat_app.http.loads import Loads
from zenbat_app.http.route import Call, JsonRoute, NotLoaded, NotQuick

INLINE_BYTES = 128 * KIB
INLINE_MESSAGES = 200
# A model's first answers are timed on a thread, and one slow answer sends it back there.
QUICK_SECONDS, QUICK_STREAK = 0.02, 8
WATCHED_BYTES = MIB
TRIMMED_BYTES = 5 * MIB

# msgspec does not take a subclass of int, such as Count, for an int.
encode_json = msgspec.json.Encoder(enc_hook=int).encode

Outcome = bytes | ApiError | NotLoaded | NotQuick


class Work:
    def __init__(self, loads: Loads) -> None:
        self._loads = loads
        self._streaks: dict[tuple[JsonRoute, Counter | None], int] = {}

    async def answer(self, call: Call, raw: bytes, lane: Lane, receive: Receive) -> bytes | ApiError:
        outcome: Outcome | None = None
        if call.route.quick and len(raw) <= INLINE_BYTES:
            call.is_quick = self._is_quick
            outcome = self._attempt(call, raw)
            call.is_quick = None
        while not isinstance(outcome, bytes | ApiError):
            if isinstance(outcome, NotLoaded):
                failed = await self._loads.failures(outcome.counters, chat=outcome.chat)
                call.failures.update([(counter, outcome.chat) for counter in failed])
            outcome = await self._on_thread(call, raw, lane, receive)
        return outcome

    async def _on_thread(self, call: Call, raw: bytes, lane: Lane, receive: Receive) -> Outcome:
        job = lane.threads.submit(self._attempt, call, raw)
        done = asyncio.wrap_future(job)
        if len(raw) > WATCHED_BYTES:
            gone = asyncio.ensure_future(receive())
            await asyncio.wait([done, gone], return_when=asyncio.FIRST_COMPLETED)
            gone.cancel()
            # Work that has begun cannot be stopped, and keeps its place in the budget until it ends.
            if job.cancel():
                return ClientGone()
        return await done

    def _is_quick(self, call: Call) -> bool:
        messages = call.body.get("messages") or call.body.get("input")
        return self._streaks.get((call.route, call.counter), 0) >= QUICK_STREAK and (
            type(messages) is not list or len(messages) <= INLINE_MESSAGES
        )

    def _attempt(self, call: Call, raw: bytes) -> Outcome:
        """Errors are returned without their tracebacks, whose frames would keep the parsed body alive."""
        started = perf_counter()
        outcome: Outcome
        try:
            call.body = parse_body(raw)
            outcome = encode_json(call.route.answer(call))
        except (NotLoaded, NotQuick) as signal:
            return signal.with_traceback(None)
        except BaseException as error:  # A panic in a Rust library is not an Exception.
            outcome = as_api_error(error, anthropic=call.route.anthropic).with_traceback(None)
        finally:
            call.body = {}
        if len(raw) <= INLINE_BYTES:
            key = (call.route, call.counter)
            if perf_counter() - started > QUICK_SECONDS:
                self._streaks[key] = 0
            elif not call.is_quick and isinstance(outcome, bytes):
                self._streaks[key] = self._streaks.get(key, 0) + 1
        elif len(raw) > TRIMMED_BYTES:
            memory.trim()
        return outcome
