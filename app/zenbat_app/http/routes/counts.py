"""The routes that answer with one count."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

from zenbat import Counter, InvalidField, InvalidRequest, endpoints
from zenbat.requests.chat_schema import ChatMessage, ChatSettings
from zenbat.requests.messages_schema import MessagesRequest
from zenbat.requests.responses_schema import ResponsesRequest
from zenbat.requests.schema import check
from zenbat_app.http.call import Call, ForModel, checked_text, counting_route

HELLO = {"messages": [{"role": "user", "content": "Hello"}]}


class _Subject(TypedDict, total=False):
    text: str | None
    messages: list[Any] | None
    tools: list[Any] | None


class TokenizeRequest(ForModel, ChatSettings):
    """Send `text` or `messages`. `text` wins."""

    text: NotRequired[str | None]
    messages: NotRequired[list[ChatMessage] | None]


class CountTokensRequest(ForModel, MessagesRequest): ...


class InputTokensRequest(ForModel, ResponsesRequest): ...


class Uncounted(TypedDict):
    uncounted: NotRequired[list[str]]


class TokenizeReply(ForModel, Uncounted):
    tokens: int


class CountTokensReply(Uncounted):
    input_tokens: int


class InputTokensReply(CountTokensReply):
    object: Literal["response.input_tokens"]


@counting_route(endpoints.TOKENIZE, TokenizeRequest, {"text": "Hello, world"}, "chat")
def tokenize(call: Call) -> TokenizeReply:
    """Count a text or a Chat Completions request"""
    subject = check(_Subject, call.body)
    if (text := subject.get("text")) is None and subject.get("messages") is not None:
        count = call.count(counter := _find(call))
        return {"model": counter.model.id, "tokens": count, **uncounted(count.uncounted)}
    counter = call.find()
    if text is None:
        raise InvalidRequest("send `text` or `messages`")
    if call.body.get("system") is not None:
        raise InvalidRequest(f"the top-level `system` is not counted here; send it to {endpoints.COUNT_TOKENS}")
    checked_text(text)
    return {"model": counter.model.id, "tokens": call.load(counter, chat=False).count_text(text)}


@counting_route(endpoints.COUNT_TOKENS, CountTokensRequest, HELLO, "messages")
def count_tokens(call: Call) -> CountTokensReply:
    """Count an Anthropic Messages request"""
    # On this route a missing model is an unknown one.
    if call.body.get("model") is None:
        call.body["model"] = ""
    count = call.count(_find(call))
    return {"input_tokens": count, **uncounted(count.uncounted)}


@counting_route(endpoints.INPUT_TOKENS, InputTokensRequest, {"input": "Hello"}, "responses")
def input_tokens(call: Call) -> InputTokensReply:
    """Count an OpenAI Responses request"""
    count = call.count(_find(call))
    return {"object": "response.input_tokens", "input_tokens": count, **uncounted(count.uncounted)}


def uncounted(parts: Sequence[str]) -> Uncounted:
    return {"uncounted": list(parts)} if parts else {}


def _find(call: Call) -> Counter:
    """By the contract, a field of the wrong type ranks before an unknown model."""
    try:
        return call.find()
    except InvalidRequest as unknown:
        try:
            call.read()
        except InvalidRequest as error:
            if isinstance(error, InvalidField) and not isinstance(unknown, InvalidField):
                raise
        raise


HANDLERS = (tokenize, count_tokens, input_tokens)
