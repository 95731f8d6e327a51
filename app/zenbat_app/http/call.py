"""Takes a counting request from its bytes to its reply. A route supplies the plain function in between."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter
from typing import Any

import msgspec
from litestar import Response
from msgspec.structs import replace

from zenbat import (
    Conversation,
    Count,
    Counter,
    InvalidField,
    InvalidRequest,
    JsonObject,
    LimitExceeded,
    ModelUnavailable,
)
from zenbat.requests import Format, parse_body, read_request
from zenbat.requests.sessions import ParsedBody
from zenbat_app.http.config import KIB, MIB
from zenbat_app.http.errors import ApiError, ClientGone, as_api_error, echo
from zenbat_app.http.service import AnyRequest, Service

MAX_TEXT_BYTES = 4_000_000
# What is counted on the event loop. Handing a request to a thread costs more than such a count.
LOOP_BYTES, LOOP_PROMPT_CHARS = 16 * KIB, 20_000
# A plugin's format may be slow. So a model's first counts are timed on a thread, and a slow one sends it back there.
QUICK_SECONDS, QUICK_STREAK = 0.02, 8
ORDINARY_PROMPT_CHARS = 500_000

# msgspec does not take a subclass of int, such as Count, for an int.
_encode = msgspec.json.Encoder(enc_hook=int).encode


class NotLoaded(Exception):
    """The request needs models that are not in memory. They load elsewhere, so a download holds no counting thread."""


class TooCostly(Exception):
    """The request is more work than its size showed."""


class Call:
    """One request, as its route's function sees it. The function may run again, so it has no side effects."""

    def __init__(self, request: AnyRequest, raw: bytes, history: Format | None) -> None:
        self.service = Service.of(request)
        self.registry = self.service.registry
        self.path: str = request.scope["path_template"]
        self.body: JsonObject = {}
        # The model that the request names, once it is known to exist.
        self.counter: Counter | None = None
        self.waited_for_models = False
        # How long a prompt may grow where the request runs now. None is the core's own limit.
        self.prompt_chars: int | None = None
        self.raw, self._history = raw, history
        self._parsed: ParsedBody | None = None

    def find(self, model_id: str | None = None) -> Counter:
        """The counter of `model_id`, by default the body's `model`, if it declares this route. It loads nothing."""
        if model_id is None and type(model_id := self.body.get("model")) is not str:
            raise wrong_type("model", model_id, "string")
        if model_id not in self.registry or self.path not in (counter := self.registry.counter(model_id)).endpoints:
            name = self.path.rpartition("/")[2]
            raise InvalidRequest(f"{name} is available for the hosted open models; unknown model: {echo(model_id)}")
        self.counter = counter
        if self.prompt_chars == LOOP_PROMPT_CHARS and self.service.quick_streaks[counter] < QUICK_STREAK:
            raise TooCostly
        return counter

    def load(self, counter: Counter, *, chat: bool) -> Counter:
        """Call it before counting. `chat=False` leaves the template out."""
        if self.unavailable([counter], chat=chat):
            raise ModelUnavailable(counter.model.id)
        return counter

    def unavailable(self, counters: Sequence[Counter], *, chat: bool, patience: float | None = None) -> list[Counter]:
        """Has them loaded side by side, and gives those that cannot be had now, or within `patience` seconds."""
        missing = [counter for counter in counters if not counter.is_loaded(chat=chat)]
        if missing and not self.waited_for_models:
            raise NotLoaded(missing, chat, patience)
        return missing

    def read(self, format: Format) -> Conversation:
        return self._parsed.read() if self._parsed else read_request(self.body, format)

    def count(self, counter: Counter, conversation: Conversation) -> Count:
        if self.prompt_chars is None:
            return counter.count_conversation(conversation)
        try:
            return counter.count_conversation(replace(conversation, free_prompt_chars=self.prompt_chars))
        except LimitExceeded:
            raise TooCostly from None

    def run(self, route: Callable[[Call], object], anthropic: bool) -> bytes | Exception:
        """An error is returned without its traceback, whose frames would keep the parsed body alive."""
        started = perf_counter()
        try:
            if self._history and len(self.raw) > LOOP_BYTES:
                self._parsed = self.service.sessions.parse(self.raw, self._history)
            self.body = self._parsed.fields if self._parsed else parse_body(self.raw)
            reply = _encode(route(self))
        except (NotLoaded, TooCostly) as error:
            return type(error)(*error.args)
        except BaseException as error:  # A panic in a Rust library is not an Exception.
            return as_api_error(error, anthropic=anthropic).with_traceback(None)
        finally:
            self.body, self._parsed = {}, None
        if self.counter and self._history and len(self.raw) <= LOOP_BYTES:
            streaks = self.service.quick_streaks
            streaks[self.counter] = streaks[self.counter] + 1 if perf_counter() - started < QUICK_SECONDS else 0
        return reply


async def answer(
    request: AnyRequest,
    route: Callable[[Call], object],
    *,
    history: Format | None = None,
    anthropic: bool = False,
) -> Response[Any]:
    """A route that makes one count names the format of its `history`, which is then not parsed twice.

    With `anthropic`, errors about the model or the conversation have that shape.
    """
    service = Service.of(request)
    async with service.body(request) as raw:
        call = Call(request, raw, history)
        run = partial(call.run, route, anthropic)
        if history and len(raw) <= MIB:
            call.prompt_chars = LOOP_PROMPT_CHARS if len(raw) <= LOOP_BYTES else ORDINARY_PROMPT_CHARS
        while True:
            if call.prompt_chars == LOOP_PROMPT_CHARS:
                outcome = run()
            elif len(raw) <= MIB:
                outcome = await service.run(len(raw), run, costly=call.prompt_chars is None)
            else:
                outcome = await _unless_client_leaves(request, asyncio.create_task(service.run(len(raw), run)))
            request.scope["state"]["model"] = call.counter.model.id if call.counter else ""
            match outcome:
                case bytes():
                    return Response(outcome)
                case NotLoaded(args=(counters, chat, patience)):
                    await asyncio.gather(*[service.loads.load(one, chat=chat, patience=patience) for one in counters])
                    call.waited_for_models = True
                case TooCostly():
                    call.prompt_chars = ORDINARY_PROMPT_CHARS if call.prompt_chars == LOOP_PROMPT_CHARS else None
                case _:
                    raise outcome


async def _unless_client_leaves[T](request: AnyRequest, job: asyncio.Task[T]) -> T:
    gone = asyncio.ensure_future(request.receive())
    gone.add_done_callback(lambda _: job.cancel())
    await asyncio.wait([job])
    gone.cancel()
    if job.cancelled():
        raise ClientGone
    return job.result()


def wrong_type(path: str, value: object, expected: str) -> InvalidField:
    return InvalidField(f"{path}: {'Field required' if value is None else f'Input should be a valid {expected}'}")


def check_text_size(text: str) -> None:
    # A character has four bytes at most, so most texts need no encoding.
    if len(text) * 4 > MAX_TEXT_BYTES and (len(text) if text.isascii() else len(text.encode())) > MAX_TEXT_BYTES:
        raise ApiError(413, "text too long")
