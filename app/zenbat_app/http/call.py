"""Takes a counting request from its bytes to its reply. A route supplies the plain function in between."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from time import perf_counter, thread_time
from typing import Any, Literal, NoReturn, TypedDict

import msgspec
from litestar import post
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import ResponseSpec
from litestar.response.base import ASGIResponse
from msgspec.structs import replace

from zenbat import Conversation, Count, Counter, InvalidRequest, JsonObject, LimitExceeded, ModelUnavailable
from zenbat.requests import Format, parse_body, read_request
from zenbat.requests.json_body import count_values
from zenbat.requests.schema import check
from zenbat.requests.sessions import ParsedBody
from zenbat.tokenizers.encoder import HURRIED, WouldWait
from zenbat_app.http.errors import ApiError, as_api_error, echo
from zenbat_app.http.pool import ORDINARY_BYTES, unless_client_leaves
from zenbat_app.http.service import AnyRequest, Service

MAX_TEXT_BYTES = 4_000_000
# An ordinary request is counted on the event loop, as a thread would add a fifth or more to its cost. A plugin's format
# may be slow, so a model's first counts are timed on a thread, and a slow one sends it back there.
TRIALS, QUICK_CPU_SECONDS, QUICK_SECONDS = 8, 0.05, 0.5
# The slowest text, random letters, takes about a microsecond a byte.
LOOP_NEW_BYTES = 2**19
# A request is not ordinary with more messages and tools, or if its prompt outgrows it by more.
ORDINARY_ITEMS, ORDINARY_FRAMING_CHARS = 3_000, 20_000
ORDINARY_VALUES, SAMPLE_STEP = 60_000, 251

# msgspec does not take a subclass of int, such as Count, for an int.
_encode = msgspec.json.Encoder(enc_hook=int).encode

# The event loop, or a thread of the pool: one for ordinary requests, or one of the others.
type Place = Literal["loop", "ordinary", "costly"]


class ForModel(TypedDict):
    model: str


class Retry(Exception):
    """The route's function must run again: on a thread, or once its models have loaded."""


class Call:
    """One request, as its route's function sees it. The function may run again, so it has no side effects."""

    def __init__(self, request: AnyRequest, raw: bytes, format: Format | None) -> None:
        self.request, self.raw, self.format = request, raw, format
        self.service = Service.of(request)
        self.body: JsonObject = {}
        self._parsed: ParsedBody | None = None
        self._place: Place = "loop" if format and _looks_ordinary(raw) else "costly"
        self._kind: Hashable = None
        self._needed: list[tuple[Counter, bool, float | None]] = []

    def find(self, model_id: str | None = None) -> Counter:
        """The counter of `model_id`, by default the body's `model`, if it declares this route. It loads nothing."""
        name = check(ForModel, self.body)["model"] if model_id is None else model_id
        registry, path = self.service.registry, self.request.scope["path_template"]
        if name not in registry or path not in (counter := registry.counter(name)).endpoints:
            route = path.rpartition("/")[2]
            raise InvalidRequest(f"{route} is available for the hosted open models; unknown model: {echo(name)}")
        if model_id is None:
            self.request.scope["state"]["model"] = counter.model.id
        return counter

    def load(self, counter: Counter, *, chat: bool) -> Counter:
        """Call it before counting. `chat=False` leaves the template out."""
        if self.unavailable([counter], chat=chat):
            raise ModelUnavailable(counter.model.id)
        # Each is four times the last, from 16 KiB. Slow bodies of one class leave the others on the event loop.
        size_class = (len(self.raw) >> 13).bit_length() // 2
        self._kind = counter, chat, size_class
        # A text of the smallest class is presumed quick: on a thread it would wait for large ones.
        if self._place == "loop" and self.service.trials.setdefault(self._kind, TRIALS if chat or size_class else 0):
            self._move("ordinary")
        return counter

    def unavailable(self, counters: Sequence[Counter], *, chat: bool, patience: float | None = None) -> list[Counter]:
        """Has them loaded side by side, and gives those that cannot be had now, or within `patience` seconds."""
        missing = [counter for counter in counters if not counter.is_loaded(chat=chat)]
        if missing and not self._needed:
            # They load elsewhere, so that a download holds no counting thread.
            self._needed = [(counter, chat, patience) for counter in missing]
            raise Retry
        return missing

    def read(self) -> Conversation:
        return self._parsed.read() if self._parsed else read_request(self.body, "chat")

    def count(self, counter: Counter) -> Count:
        """An error in the conversation ranks before one in the model's files."""
        conversation = self.read()
        self.load(counter, chat=True)
        if self._place == "costly":
            return counter.count_conversation(conversation)
        if len(conversation.messages) + len(conversation.tools) <= ORDINARY_ITEMS:
            with suppress(LimitExceeded):
                chars = len(self.raw) + ORDINARY_FRAMING_CHARS
                memo = self._parsed and self._parsed.memo and self._parsed.memo.for_model(counter)
                return counter.count_conversation(replace(conversation, free_prompt_chars=chars, memo=memo))
        return self._move("costly")

    def _move(self, place: Place) -> NoReturn:
        self._place = place
        raise Retry

    async def answer[T](self, function: Callable[[Call], T]) -> T:
        run, service = partial(self._run, function), self.service
        while True:
            if self._place == "loop":
                outcome = run()
            else:
                job = service.run(len(self.raw), run, costly=self._place == "costly")
                outcome = await unless_client_leaves(self.request, job)
            if isinstance(outcome, ApiError):
                raise outcome
            if outcome is not None:
                return outcome
            await asyncio.gather(*[service.load(one, chat=chat, patience=most) for one, chat, most in self._needed])

    def _run[T](self, function: Callable[[Call], T]) -> T | ApiError | None:
        """An error is returned without its traceback, whose frames would keep the parsed body alive."""
        started, cpu, trials = perf_counter(), thread_time(), self.service.trials
        try:
            self._parsed = self.service.sessions.parse(self.raw, self.format) if self.format else None
            if self._place == "loop" and self._parsed and self._parsed.new_bytes > LOOP_NEW_BYTES:
                self._move("ordinary")
            self.body = self._parsed.fields if self._parsed else parse_body(self.raw)
            with HURRIED.set(self._place != "costly"):
                reply = function(self)
            if self._place != "costly" and (left := trials.get(self._kind)):
                trials[self._kind] = left - 1
            return reply
        except WouldWait:
            self._place = "costly"
            return None
        except Retry:
            return None
        except BaseException as error:  # A panic in a Rust library is not an Exception.
            return as_api_error(error, anthropic=self.format == "messages").with_traceback(None)
        finally:
            self.body, self._parsed = {}, None
            slow = thread_time() - cpu > QUICK_CPU_SECONDS or perf_counter() - started > QUICK_SECONDS
            if slow and self._place != "costly" and self._kind:
                trials[self._kind] = TRIALS


def _looks_ordinary(raw: bytes) -> bool:
    """A format may spend microseconds on each JSON value. A sample shows well enough whether there are many."""
    return len(raw) <= ORDINARY_BYTES and count_values(raw[::SAMPLE_STEP]) * SAMPLE_STEP <= ORDINARY_VALUES


async def count_request(request: AnyRequest, raw: bytes, format: Format, counter: Counter) -> Count:
    """For a plugin's route: counts a body as ours do, with a counter that is loaded."""
    request.scope["state"]["model"] = counter.model.id
    return await Call(request, raw, format).answer(lambda call: call.count(counter))


def counting_route(
    path: str, body: Any, example: JsonObject, format: Format | None = None
) -> Callable[[Callable[[Call], object]], HTTPRouteHandler]:
    """Makes a POST handler of a function, whose docstring and return type go into the OpenAPI document.

    A route that makes one count names its `format`, so that a history is not parsed twice.
    """

    def decorate(function: Callable[[Call], object]) -> HTTPRouteHandler:
        async def handle(request: AnyRequest) -> ASGIResponse:
            service = Service.of(request)
            # Not as a guard: Litestar copies the handler for each, which is a tenth of a small request's cost.
            await service.keys.check(dict(request.scope["headers"]))
            async with service.body(request) as raw:
                return ASGIResponse(body=await Call(request, raw, format).answer(lambda call: _encode(function(call))))

        reply = ResponseSpec(function.__annotations__["return"], generate_examples=False, description="The result")
        described: Any = {"operation_id": function.__name__, "summary": function.__doc__, "responses": {200: reply}}
        return post(path, status_code=200, body=body, example=example, **described)(handle)

    return decorate


def checked_text(text: str) -> str:
    # A character has four bytes at most, so most texts need no encoding.
    if len(text) * 4 > MAX_TEXT_BYTES and len(text.encode()) > MAX_TEXT_BYTES:
        raise ApiError(413, "text too long")
    return text
