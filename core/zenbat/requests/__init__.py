"""Reads a request, in any wire format, into a Conversation."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from zenbat.conversation import Conversation, Format, JsonObject
from zenbat.errors import InvalidField, InvalidRequest
from zenbat.requests.builder import Builder
from zenbat.requests.chat import read_chat
from zenbat.requests.json_body import parse_body, parse_json
from zenbat.requests.marks import chat_mark, messages_marks
from zenbat.requests.messages import read_messages
from zenbat.requests.responses import read_responses

__all__ = ["FORMATS", "Format", "Request", "as_body", "detect_format", "parse_body", "parse_json", "read_request"]

FORMATS: tuple[Format, ...] = get_args(Format)
# A body, its JSON, or just its messages.
Request = Mapping[str, Any] | bytes | Sequence[Any]

READERS = frozendict(chat=read_chat, messages=read_messages, responses=read_responses)


def read_request(request: Request, format: Format | None = None) -> Conversation:
    body = as_body(request)
    return READERS[detect_format(body, format)](body, Builder())


def as_body(request: Request) -> JsonObject:
    value = parse_json(request) if isinstance(request, bytes) else request
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return {"messages": list(value)}
    raise InvalidField(f"the body: should be an object or a list of messages, not {type(value).__name__}")


def detect_format(body: Mapping[str, Any], format: Format | None = None) -> Format:
    """The format that the caller names, here or in the body's `format`, else the one that the body's fields show."""
    named = format or body.get("format")
    if named is not None:
        if named not in FORMATS:
            raise InvalidField(f"format: should be one of {', '.join(FORMATS)}")
        return named
    if body.get("messages") is None and (body.get("input") is not None or body.get("instructions") is not None):
        return "responses"
    if not any(messages_marks(body)):
        return "chat"
    if (openai := chat_mark(body)) is None:
        return "messages"
    if anthropic := next((mark for mark, is_only in messages_marks(body) if is_only), None):
        raise InvalidRequest(
            f"the request mixes two formats: {anthropic} is Anthropic Messages, and {openai} is Chat Completions"
        )
    return "chat"
