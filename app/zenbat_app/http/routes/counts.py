"""The routes that answer with one count."""

from dataclasses import replace
from typing import Literal, NotRequired

from litestar import Response

from zenbat import Count, InvalidField, InvalidRequest, JsonObject, endpoints
from zenbat.requests import Format
from zenbat.requests.chat_schema import ChatMessage, ChatSettings
from zenbat.requests.messages_schema import MessagesRequest
from zenbat.requests.responses_schema import ResponsesRequest
from zenbat_app.http.call import Call, answer, check_text_size, wrong_type
from zenbat_app.http.errors import AnthropicError, OpenAIError
from zenbat_app.http.routes.common import ERRORS, HELLO, Uncounted, count_fields, keyed_post
from zenbat_app.http.service import AnyRequest

ANTHROPIC_ERRORS = ERRORS | {
    400: replace(ERRORS[400], data_container=AnthropicError | OpenAIError),  # type: ignore[arg-type]
    503: replace(ERRORS[503], data_container=AnthropicError),
}


class TokenizeRequest(ChatSettings):
    """Send `text` or `messages`. `text` wins."""

    model: str
    text: NotRequired[str | None]
    messages: NotRequired[list[ChatMessage] | None]


class CountTokensRequest(MessagesRequest):
    model: str


class InputTokensRequest(ResponsesRequest):
    model: str


class TokenizeReply(Uncounted):
    model: str
    tokens: int


class CountTokensReply(Uncounted):
    input_tokens: int


class InputTokensReply(CountTokensReply):
    object: Literal["response.input_tokens"]


@keyed_post(
    endpoints.TOKENIZE,
    summary="Count a text or a Chat Completions request",
    body=TokenizeRequest,
    example={"text": "Hello, world"},
)
async def tokenize(request: AnyRequest) -> Response[TokenizeReply]:
    return await answer(request, _tokenize, history="chat")


def _tokenize(call: Call) -> JsonObject:
    body = call.body
    text, messages = body.get("text"), body.get("messages")
    for name, kind, expected in (("text", str, "string"), ("messages", list, "array"), ("tools", list, "array")):
        if (value := body.get(name)) is not None and type(value) is not kind:
            raise wrong_type(name, value, expected)
    if text is None and messages is not None:
        count = _count(call, "chat")
        return {"model": call.find().model.id, **count_fields(count, "tokens")}
    counter = call.find()
    if text is None:
        raise InvalidRequest("send `text` or `messages`")
    if body.get("system") is not None:
        raise InvalidRequest(f"the top-level `system` is not counted here; send it to {endpoints.COUNT_TOKENS}")
    check_text_size(text)
    return {"model": counter.model.id, "tokens": call.load(counter, chat=False).count_text(text)}


@keyed_post(
    endpoints.COUNT_TOKENS,
    summary="Count an Anthropic Messages request",
    body=CountTokensRequest,
    example={"messages": HELLO},
    responses=ANTHROPIC_ERRORS,
)
async def count_tokens(request: AnyRequest) -> Response[CountTokensReply]:
    return await answer(request, _count_tokens, history="messages", anthropic=True)


def _count_tokens(call: Call) -> JsonObject:
    # On this route a missing model is an unknown one.
    if call.body.get("model") is None:
        call.body["model"] = ""
    return count_fields(_count(call, "messages"), "input_tokens")


@keyed_post(
    endpoints.INPUT_TOKENS,
    summary="Count an OpenAI Responses request",
    body=InputTokensRequest,
    example={"input": "Hello"},
)
async def input_tokens(request: AnyRequest) -> Response[InputTokensReply]:
    return await answer(request, _input_tokens, history="responses")


def _input_tokens(call: Call) -> JsonObject:
    return {"object": "response.input_tokens", **count_fields(_count(call, "responses"), "input_tokens")}


def _count(call: Call, format: Format) -> Count:
    """Errors rank as in the contract: a field of the wrong type, the model, the conversation, the model's files."""
    try:
        counter = call.find()
    except InvalidRequest as unknown:
        try:
            call.read(format)
        except InvalidRequest as error:
            if isinstance(error, InvalidField) and not isinstance(unknown, InvalidField):
                raise
        raise
    conversation = call.read(format)
    return call.count(call.load(counter, chat=True), conversation)


HANDLERS = (tokenize, count_tokens, input_tokens)
