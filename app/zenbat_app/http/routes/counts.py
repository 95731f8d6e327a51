"""The routes that answer with one count."""

from typing import Any, Literal, NotRequired, TypedDict

from zenbat import Conversation, Counter, InvalidField, InvalidRequest, JsonObject, endpoints
from zenbat.requests import Format
from zenbat.requests.chat_schema import ChatMessage, ChatSettings
from zenbat.requests.messages_schema import MessagesRequest
from zenbat.requests.responses_schema import ResponsesRequest
from zenbat_app.http.route import Call, JsonRoute, check_text_size, wrong_type

HELLO = [{"role": "user", "content": "Hello"}]


class TokenizeRequest(ChatSettings):
    """Send `text` or `messages`. `text` wins."""

    model: str
    text: NotRequired[str | None]
    messages: NotRequired[list[ChatMessage] | None]


class CountTokensRequest(MessagesRequest):
    model: str


class InputTokensRequest(ResponsesRequest):
    model: str


class Uncounted(TypedDict):
    uncounted: NotRequired[list[str]]


class TokenizeReply(Uncounted):
    model: str
    tokens: int


class CountTokensReply(Uncounted):
    input_tokens: int


class InputTokensReply(CountTokensReply):
    object: Literal["response.input_tokens"]


def tokenize(call: Call) -> JsonObject:
    body = call.body
    text, messages = body.get("text"), body.get("messages")
    for name, kind, expected in (("text", str, "string"), ("messages", list, "array"), ("tools", list, "array")):
        if (value := body.get(name)) is not None and type(value) is not kind:
            raise wrong_type(name, value, expected)
    if text is None and messages is not None:
        counter, conversation = _read(call, "chat")
        return count_reply(call, counter, conversation, {"model": counter.model.id}, "tokens")
    counter = call.find()
    if text is None:
        raise InvalidRequest("send `text` or `messages`")
    if body.get("system") is not None:
        raise InvalidRequest(f"the top-level `system` is not counted here; send it to {endpoints.COUNT_TOKENS}")
    check_text_size(text)
    return {"model": counter.model.id, "tokens": call.load(counter, chat=False).count_text(text)}


def count_tokens(call: Call) -> JsonObject:
    # On this route a missing model is an unknown one.
    if call.body.get("model") is None:
        call.body["model"] = ""
    return count_reply(call, *_read(call, "messages"), {}, "input_tokens")


def input_tokens(call: Call) -> JsonObject:
    return count_reply(call, *_read(call, "responses"), {"object": "response.input_tokens"}, "input_tokens")


def _read(call: Call, format: Format) -> tuple[Counter, Conversation]:
    """Errors rank as in the contract: a field of the wrong type, the model, the conversation, the model's files."""
    try:
        counter = call.find()
    except InvalidField:
        raise
    except InvalidRequest:
        _check_types(call, format)
        raise
    call.leave_loop_unless_quick()
    conversation = call.read(format)
    return call.load(counter, chat=True), conversation


def _check_types(call: Call, format: Format) -> None:
    try:
        call.read(format)
    except InvalidRequest as error:
        if isinstance(error, InvalidField):
            raise


def count_reply(
    call: Call, counter: Counter, conversation: Conversation, reply: dict[str, Any], field: str
) -> JsonObject:
    count = call.count(counter, conversation)
    reply[field] = count.tokens
    if count.uncounted:
        reply["uncounted"] = count.uncounted
    return reply


ROUTES = (
    JsonRoute(
        endpoints.TOKENIZE,
        tokenize,
        summary="Count a text or a Chat Completions request",
        request=TokenizeRequest,
        reply=TokenizeReply,
        example={"text": "Hello, world"},
        quick=True,
        sessions="chat",
    ),
    JsonRoute(
        endpoints.COUNT_TOKENS,
        count_tokens,
        summary="Count an Anthropic Messages request",
        request=CountTokensRequest,
        reply=CountTokensReply,
        example={"messages": HELLO},
        anthropic=True,
        quick=True,
        sessions="messages",
    ),
    JsonRoute(
        endpoints.INPUT_TOKENS,
        input_tokens,
        summary="Count an OpenAI Responses request",
        request=InputTokensRequest,
        reply=InputTokensReply,
        example={"input": "Hello"},
        quick=True,
    ),
)
