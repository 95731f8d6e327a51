"""vLLM's /tokenize and /detokenize."""

from typing import Annotated, NotRequired, TypedDict

from msgspec import Meta

from zenbat import Counter, InvalidRequest, LimitExceeded, Prompt, endpoints
from zenbat.requests.chat_schema import ChatMessage, ChatSettings
from zenbat.requests.schema import check
from zenbat_app.http.call import Call, ForModel, checked_text, counting_route
from zenbat_app.http.config import MAX_BODY_BYTES
from zenbat_app.http.routes.counts import Uncounted, uncounted


class _Options(ForModel):
    prompt: NotRequired[str | None]
    add_special_tokens: NotRequired[bool | None]
    return_token_strs: NotRequired[bool | None]


class EngineTokenizeRequest(_Options, ChatSettings):
    """Send `prompt` or `messages`. `add_special_tokens` is true by default for a prompt, and false for messages."""

    messages: NotRequired[list[ChatMessage] | None]


class EngineTokenizeReply(Uncounted):
    count: int
    max_model_len: int | None
    tokens: list[int]
    token_strs: list[str] | None


class DetokenizeRequest(ForModel):
    tokens: list[Annotated[int, Meta(ge=0, le=2**63 - 1)]]


class DetokenizeReply(TypedDict):
    prompt: str


@counting_route(endpoints.ENGINE_TOKENIZE, EngineTokenizeRequest, {"prompt": "Hello, world", "return_token_strs": True})
def engine_tokenize(call: Call) -> EngineTokenizeReply:
    """The token ids of a prompt or a conversation, as vLLM gives them"""
    options = check(_Options, call.body)
    counter, text = call.find(), options.get("prompt")
    prompt, left_out = _render(call, counter) if text is None else (text, [])
    # The reply has a number for each token, so a conversation has a text's limit here.
    checked_text(text or "".join(segment.text for segment in counter.segments(prompt)))
    tokens = call.load(counter, chat=False).encode_prompt(prompt)
    if text is not None and options.get("add_special_tokens") is not False:
        before, after = counter.encoder.frame()
        tokens = [*before, *tokens, *after]
    return {
        "count": len(tokens),
        "max_model_len": counter.model.context_length,
        "tokens": tokens,
        "token_strs": counter.encoder.token_strings(tokens) if options.get("return_token_strs") else None,
        **uncounted(left_out),
    }


def _render(call: Call, counter: Counter) -> tuple[Prompt, list[str]]:
    if call.body.get("messages") is None:
        raise InvalidRequest("send `prompt` or `messages`")
    conversation = call.read()
    if conversation.images:
        raise InvalidRequest(f"{conversation.images[0].path}: an image has no ids; count it on {endpoints.TOKENIZE}")
    return call.load(counter, chat=True).render(conversation), counter.uncounted(conversation)


@counting_route(endpoints.ENGINE_DETOKENIZE, DetokenizeRequest, {"tokens": [100, 200]})
def detokenize(call: Call) -> DetokenizeReply:
    """The text of token ids, as vLLM gives it"""
    tokens = check(DetokenizeRequest, call.body)["tokens"]
    encoder = call.load(call.find(), chat=False).encoder
    try:
        if sum(map(len, encoder.token_bytes(tokens))) > MAX_BODY_BYTES:
            raise LimitExceeded(f"tokens: their text has more than {MAX_BODY_BYTES:,} bytes")
        return {"prompt": encoder.decode(tokens)}
    except LookupError as error:
        which = f" {error.args[0]}" if error.args and isinstance(error.args[0], int) else ""
        raise InvalidRequest(f"tokens: the id{which} is not in this model's vocabulary") from None


HANDLERS = (engine_tokenize, detokenize)
