"""Many texts and requests in one call."""

from typing import Annotated, Any, NotRequired

from msgspec import Meta

from zenbat import Counter, InvalidField, InvalidRequest, JsonObject, LimitExceeded, endpoints
from zenbat.requests import Format
from zenbat.requests.schema import check
from zenbat_app.http.call import Call, ForModel, checked_text, counting_route
from zenbat_app.http.errors import ApiError, OpenAIError, as_api_error
from zenbat_app.http.routes.counts import HELLO, Uncounted, uncounted

MAX_ITEMS = 10_000
# Each item's prompt may be far longer than the item, so the batch as a whole needs limits too.
MAX_TOKENS = 50_000_000
MAX_ITEMS_PAST_A_LIMIT = 10


class BatchRequest(ForModel):
    items: Annotated[list[Any], Meta(max_length=MAX_ITEMS, description="Each is a text or a request's body.")]
    format: NotRequired[Format | None]


class ItemCount(Uncounted):
    tokens: int


class BatchReply(ForModel):
    tokens: Annotated[int, Meta(description="The sum over the items that have a count.")]
    errors: int
    results: list[ItemCount | OpenAIError]


@counting_route(endpoints.BATCH, BatchRequest, {"items": ["Hello, world", HELLO]})
def batch(call: Call) -> BatchReply:
    """Count many texts and requests"""
    if isinstance(items := call.body.get("items"), list) and len(items) > MAX_ITEMS:
        raise LimitExceeded(f"items: {len(items):,} items, and the limit is {MAX_ITEMS:,}")
    request = check(BatchRequest, call.body)
    chat = any(isinstance(item, dict | list) and _text_of(item) is None for item in request["items"])
    counter = call.load(call.find(), chat=chat)
    results: list[Any] = []
    tokens = errors = past_a_limit = 0
    for index, item in enumerate(request["items"]):
        try:
            results.append(_count(call, counter, item, request.get("format")))
            tokens += results[-1]["tokens"]
        except (InvalidRequest, ApiError) as error:
            results.append(as_api_error(error).body)
            errors += 1
            past_a_limit += isinstance(error, LimitExceeded)
            if past_a_limit > MAX_ITEMS_PAST_A_LIMIT:
                raise LimitExceeded(f"items[{index}]: {error}; {past_a_limit - 1} earlier items pass a limit") from None
        if tokens > MAX_TOKENS:
            raise LimitExceeded(f"items[{index}]: the batch has more than {MAX_TOKENS:,} tokens; send it in parts")
    return {"model": counter.model.id, "tokens": tokens, "errors": errors, "results": results}


def _text_of(item: object) -> str | None:
    """As on /v1/tokenize, a body's `text` wins over its messages."""
    text = item.get("text") if isinstance(item, dict) else item
    return text if isinstance(text, str) else None


def _count(call: Call, counter: Counter, item: object, format: Format | None) -> ItemCount:
    if not isinstance(item, str | dict | list):
        raise InvalidField("the item: should be a string, an object or a list of messages")
    body: JsonObject = item if isinstance(item, dict) else {"messages": item}
    named, registry = body.get("model"), call.service.registry
    if isinstance(named, str) and named in registry and registry.counter(named) is not counter:
        raise InvalidRequest(f"model: the item names {named}, but the batch is counted with {counter.model.id}")
    if (text := _text_of(item)) is not None:
        return {"tokens": counter.count_text(checked_text(text))}
    count = counter.count(body, body.get("format") or format)
    return {"tokens": count, **uncounted(count.uncounted)}


HANDLERS = (batch,)
