"""Explain, fit, split and compare."""

from types import new_class
from typing import Annotated, NotRequired, TypedDict

import msgspec
from litestar import Response
from msgspec import Meta
from msgspec.structs import replace

from zenbat import InvalidRequest, JsonObject, endpoints, insight
from zenbat.insight.budget import below_zero, choose_budget
from zenbat.insight.comparing import compared_counters, counted_row, marked_row
from zenbat.requests import Format, read_request
from zenbat.requests.chat_schema import ChatRequest
from zenbat.requests.messages_schema import MessagesRequest
from zenbat.requests.responses_schema import ResponsesRequest
from zenbat.requests.schema import check
from zenbat_app.http.call import Call, answer, check_text_size, wrong_type
from zenbat_app.http.errors import UNAVAILABLE
from zenbat_app.http.routes.common import HELLO, keyed_post
from zenbat_app.http.service import AnyRequest

MAX_PIECES = 100_000
MAX_COMPARED = 1_000
# One slow download must not hold up the other rows for long.
COMPARE_PATIENCE_SECONDS = 20


class Text(TypedDict):
    text: str


class Formatted(TypedDict):
    format: NotRequired[Format | None]


class ExplainFields(Formatted):
    model: str
    pieces: NotRequired[Annotated[int, Meta(ge=0, le=MAX_PIECES)] | None]
    include_prompt: NotRequired[bool | None]


class FitFields(Formatted, insight.FitOptions):
    model: str
    budget: NotRequired[Annotated[int, Meta(ge=0)] | None]


class CompareFields(Formatted):
    models: NotRequired[Annotated[list[str], Meta(max_length=MAX_COMPARED)] | None]


class SplitRequest(Text):
    model: str
    budget: Annotated[int, Meta(ge=1)]


class SplitReply(msgspec.Struct):
    model: str
    pieces: list[insight.Piece]


class CompareReply(msgspec.Struct):
    rows: list[insight.Row]


def _any_subject(fields: type) -> list[type]:
    """A route's own fields, beside a text or a request in any format."""
    name, subjects = fields.__name__.removesuffix("Fields"), (Text, ChatRequest, MessagesRequest, ResponsesRequest)
    return [new_class(name + subject.__name__, (fields, subject)) for subject in subjects]


@keyed_post(
    endpoints.EXPLAIN,
    summary="Show where the tokens of a request or a text go",
    body=_any_subject(ExplainFields),
    example={"messages": HELLO, "pieces": 10},
)
async def explain(request: AnyRequest) -> Response[insight.Explanation]:
    return await answer(request, _explain)


def _explain(call: Call) -> insight.Explanation:
    fields = check(ExplainFields, call.body)
    counter, subject = call.find(), _subject(call.body)
    call.load(counter, chat=not isinstance(subject, str))
    explanation = insight.explain(
        counter, subject if isinstance(subject, str) else call.raw, pieces=fields.get("pieces") or 0
    )
    return replace(explanation, prompt=None) if fields.get("include_prompt") is False else explanation


@keyed_post(
    endpoints.FIT,
    summary="Drop a request's oldest turns, or cut a text, to fit a budget",
    body=_any_subject(FitFields),
    example={"messages": HELLO, "budget": 1000},
)
async def fit(request: AnyRequest) -> Response[insight.Fit | insight.Cut]:
    return await answer(request, _fit)


def _fit(call: Call) -> insight.Fit | insight.Cut:
    budget = check(FitFields, call.body).get("budget")
    counter, subject = call.find(), _subject(call.body)
    if isinstance(subject, str):
        if (budget := choose_budget(counter.model, budget, call.body)) < 0:
            raise InvalidRequest(f"cannot fit: {below_zero(counter.model, budget)}no room is left for the text")
        return insight.cut(call.load(counter, chat=False), subject, budget)
    return insight.fit(call.load(counter, chat=True), call.raw, budget, raw_numbers=True)


@keyed_post(
    endpoints.SPLIT,
    summary="Split a text into pieces of at most `budget` tokens",
    body=SplitRequest,
    example={"text": "Hello, world", "budget": 2},
)
async def split(request: AnyRequest) -> Response[SplitReply]:
    return await answer(request, _split)


def _split(call: Call) -> SplitReply:
    fields = check(SplitRequest, call.body)
    counter = call.find()
    check_text_size(fields["text"])
    return SplitReply(counter.model.id, insight.split(call.load(counter, chat=False), fields["text"], fields["budget"]))


@keyed_post(
    endpoints.COMPARE,
    summary="Count a text or a request on every model",
    body=_any_subject(CompareFields),
    example={"text": "Hello, world"},
)
async def compare(request: AnyRequest) -> Response[CompareReply]:
    return await answer(request, _compare)


def _compare(call: Call) -> CompareReply:
    models = check(CompareFields, call.body).get("models")
    for model_id in models or ():
        call.find(model_id)
    # The request belongs to no one model.
    call.counter = None
    counters, subject = compared_counters(call.registry, models), _subject(call.body)
    read = subject if isinstance(subject, str) else read_request(subject)
    chat = not isinstance(read, str)
    missing = call.unavailable(counters, chat=chat, patience=COMPARE_PATIENCE_SECONDS)
    rows = []
    for counter in counters:
        row = None if counter in missing else counted_row(counter, read)
        if row is None and call.service.loads.is_loading(counter, chat=chat):
            row = marked_row(counter, "loading", "this model is still loading")
        elif row is None or row.status == "unavailable":
            # The cause names the operator's files, so it is for the log.
            row = marked_row(counter, "unavailable", UNAVAILABLE)
        rows.append(row)
    return CompareReply(rows)


def _subject(body: JsonObject) -> str | JsonObject:
    text = body.get("text")
    if isinstance(text, str):
        check_text_size(text)
        return text
    # In the Responses format, `text` is an object of settings.
    if body.get("input") is None and body.get("instructions") is None:
        if text is not None:
            raise wrong_type("text", text, "string")
        if body.get("messages") is None:
            raise InvalidRequest("send `text`, `messages` or `input`")
    return body


HANDLERS = (explain, fit, split, compare)
