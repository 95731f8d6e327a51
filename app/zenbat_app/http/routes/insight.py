"""Explain, fit, split and compare."""

from types import new_class
from typing import Annotated, NotRequired, TypedDict

import msgspec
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
from zenbat_app.http.call import Call, ForModel, checked_text, counting_route
from zenbat_app.http.errors import UNAVAILABLE
from zenbat_app.http.routes.counts import HELLO

MAX_PIECES = 100_000
MAX_COMPARED = 1_000
# One slow download must not hold up the other rows for long.
COMPARE_PATIENCE_SECONDS = 20


class Text(TypedDict):
    text: str


class Formatted(TypedDict):
    format: NotRequired[Format | None]


class ExplainFields(ForModel, Formatted):
    pieces: NotRequired[Annotated[int, Meta(ge=0, le=MAX_PIECES)] | None]
    include_prompt: NotRequired[bool | None]


class FitFields(ForModel, Formatted, insight.FitOptions):
    budget: NotRequired[Annotated[int, Meta(ge=0)] | None]


class CompareFields(Formatted):
    models: NotRequired[Annotated[list[str], Meta(max_length=MAX_COMPARED)] | None]


class SplitRequest(ForModel, Text):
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


@counting_route(endpoints.EXPLAIN, _any_subject(ExplainFields), HELLO | {"pieces": 10})
def explain(call: Call) -> insight.Explanation:
    """Show where the tokens of a request or a text go"""
    fields = check(ExplainFields, call.body)
    counter, subject = call.find(), _subject(call.body)
    call.load(counter, chat=not isinstance(subject, str))
    explanation = insight.explain(
        counter, subject if isinstance(subject, str) else call.raw, pieces=fields.get("pieces") or 0
    )
    return replace(explanation, prompt=None) if fields.get("include_prompt") is False else explanation


@counting_route(endpoints.FIT, _any_subject(FitFields), HELLO | {"budget": 1000})
def fit(call: Call) -> insight.Fit | insight.Cut:
    """Drop a request's oldest turns, or cut a text, to fit a budget"""
    budget = check(FitFields, call.body).get("budget")
    counter, subject = call.find(), _subject(call.body)
    if isinstance(subject, str):
        if (budget := choose_budget(counter.model, budget, call.body)) < 0:
            raise InvalidRequest(f"cannot fit: {below_zero(counter.model, budget)}no room is left for the text")
        return insight.cut(call.load(counter, chat=False), subject, budget)
    return insight.fit(call.load(counter, chat=True), call.raw, budget, raw_numbers=True)


@counting_route(endpoints.SPLIT, SplitRequest, {"text": "Hello, world", "budget": 2})
def split(call: Call) -> SplitReply:
    """Split a text into pieces of at most `budget` tokens"""
    fields = check(SplitRequest, call.body)
    counter = call.find()
    checked_text(fields["text"])
    return SplitReply(counter.model.id, insight.split(call.load(counter, chat=False), fields["text"], fields["budget"]))


@counting_route(endpoints.COMPARE, _any_subject(CompareFields), {"text": "Hello, world"})
def compare(call: Call) -> CompareReply:
    """Count a text or a request on every model"""
    models = check(CompareFields, call.body).get("models")
    for model_id in models or ():
        call.find(model_id)
    counters, subject = compared_counters(call.service.registry, models), _subject(call.body)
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
        return checked_text(text)
    # In the Responses format, `text` is an object of settings.
    if body.get("input") is None and body.get("instructions") is None:
        if text is not None:
            check(Text, body)
        if body.get("messages") is None:
            raise InvalidRequest("send `text`, `messages` or `input`")
    return body


HANDLERS = (explain, fit, split, compare)
