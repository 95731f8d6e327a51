"""How a keyed JSON route is declared. Its `answer` is a plain function from a `Call` to the reply."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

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
    Registry,
)
from zenbat.requests import Format, read_request
from zenbat.requests.sessions import ParsedBody, SessionFormat
from zenbat.requests.validation import validate
from zenbat_app.http.errors import ApiError, echo

MAX_TEXT_BYTES = 4_000_000
QUICK_PROMPT_CHARS = 20_000


@dataclass(frozen=True, eq=False)
class JsonRoute:
    path: str
    # It is run again from the start after a model has loaded, so it must have no side effects.
    answer: Callable[[Call], Any]
    _: KW_ONLY
    summary: str
    # Types that pydantic can describe, for the OpenAPI document.
    request: Any
    reply: Any
    example: Mapping[str, Any] | None = None
    # Whether errors about the model or the conversation have the Anthropic shape.
    anthropic: bool = False
    # Whether the work is one count, so that a small request may skip the hop to a thread.
    quick: bool = False
    # With this, a history that an earlier request had is not parsed again. Only `Call.read` then sees all of it.
    sessions: SessionFormat | None = None
    # What the route calls itself in its error for an unknown model.
    name: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.path.rpartition("/")[2])


class NotLoaded(BaseException):
    """Ends an attempt at an answer until these counters have loaded. Not an Exception, so no route catches it."""

    def __init__(self, counters: Sequence[Counter], chat: bool, patience: float | None) -> None:
        self.counters = counters
        self.chat = chat
        self.patience = patience


class NotQuick(BaseException):
    """Ends an attempt on the event loop, to be made again on a thread."""


class Call:
    """One request, as its route's `answer` sees it."""

    __slots__ = ("body", "counter", "failures", "is_quick", "parsed", "registry", "route")

    def __init__(self, route: JsonRoute, registry: Registry) -> None:
        self.route = route
        self.registry = registry
        self.body: JsonObject = {}
        self.parsed: ParsedBody | None = None
        # The model that the request names, once it is known to exist.
        self.counter: Counter | None = None
        # The loads that this request waited for in vain, and whether each was still going on.
        self.failures: dict[tuple[Counter, bool], bool] = {}
        # Set while the answer runs on the event loop.
        self.is_quick: Callable[[Call], bool] | None = None

    @property
    def model_id(self) -> str:
        """For metrics and logs: a registered id, never the caller's own words."""
        return self.counter.model.id if self.counter else ""

    def find(self, model_id: str | None = None) -> Counter:
        """The counter of `model_id`, by default the body's `model`, if it declares this route. It loads nothing."""
        if model_id is None and type(model_id := self.body.get("model")) is not str:
            raise wrong_type("model", model_id, "string")
        if model_id in self.registry and self.route.path in (counter := self.registry.counter(model_id)).endpoints:
            self.counter = counter
            return counter
        raise InvalidRequest(
            f"{self.route.name} is available for the hosted open models; unknown model: {echo(model_id)}"
        )

    def load(self, counter: Counter, *, chat: bool) -> Counter:
        """Call it before counting. `chat=False` leaves the template out. A model that cannot load is a 503."""
        if not counter.is_loaded(chat=chat) and self.unavailable([counter], chat=chat):
            raise ModelUnavailable(counter.model.id)
        self.leave_loop_unless_quick()
        return counter

    def leave_loop_unless_quick(self) -> None:
        if self.is_quick and not self.is_quick(self):
            raise NotQuick

    def unavailable(self, counters: Iterable[Counter], *, chat: bool, patience: float | None = None) -> list[Counter]:
        """Loads several counters side by side, and gives those that cannot be had now, or within `patience` seconds."""
        missing = [counter for counter in counters if not counter.is_loaded(chat=chat)]
        if untried := [counter for counter in missing if (counter, chat) not in self.failures]:
            raise NotLoaded(untried, chat, patience)
        return missing

    def is_loading(self, counter: Counter, *, chat: bool) -> bool:
        """Whether a counter that `unavailable` gave had not failed yet."""
        return self.failures.get((counter, chat), False)

    def read(self, format: Format) -> Conversation:
        return self.parsed.read() if self.parsed else read_request(self.body, format)

    def count(self, counter: Counter, conversation: Conversation) -> Count:
        """A small request can make a format write a long prompt, which is no work for the event loop."""
        if not self.is_quick:
            return counter.count_conversation(conversation)
        try:
            return counter.count_conversation(replace(conversation, free_prompt_chars=QUICK_PROMPT_CHARS))
        except LimitExceeded:
            raise NotQuick from None

    def fields(self, schema: Any) -> Any:
        """The body, checked against a TypedDict. A field that fails is a 422."""
        return validate(schema, self.body)


def wrong_type(path: str, value: object, expected: str) -> InvalidField:
    return InvalidField(f"{path}: {'Field required' if value is None else f'Input should be a valid {expected}'}")


def check_text_size(text: str) -> None:
    # A character has four bytes at most, so most texts need no encoding.
    if len(text) * 4 > MAX_TEXT_BYTES and (len(text) if text.isascii() else len(text.encode())) > MAX_TEXT_BYTES:
        raise ApiError(413, "text too long")
