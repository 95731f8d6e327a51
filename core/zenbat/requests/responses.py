"""OpenAI Responses -> Conversation."""

from collections.abc import Mapping
from typing import Any

from zenbat import images
from zenbat.conversation import TOP_LEVEL, Conversation, JsonObject, ToolCall
from zenbat.errors import InvalidRequest
from zenbat.requests.builder import Builder, check_lengths, read_options
from zenbat.requests.marks import objects
from zenbat.requests.responses_schema import TEXT_TYPES, Reasoning, ResponsesRequest, TextSettings
from zenbat.requests.validation import validate

_STORED_STATE = ("previous_response_id", "conversation", "prompt")


def read_responses(body: Mapping[str, Any]) -> Conversation:
    for key in _STORED_STATE:
        if body.get(key) is not None:
            raise _needs_stored_state(key)
    if body.get("messages") is not None:
        raise InvalidRequest("messages: the Responses format has no such field; send `input`")
    check_lengths(body, "input")
    for index, item in objects(body.get("input")):
        # A reference may leave its type out.
        if item.get("type") == "item_reference" or [key for key in item if item[key] is not None] == ["id"]:
            raise _needs_stored_state(f"input[{index}] (item_reference)")
    request = validate(ResponsesRequest, body)
    builder = Builder()
    builder.add_turn("system", [request.get("instructions") or ""], TOP_LEVEL)
    items = request.get("input") or []
    reply = _Reply(builder)
    for index, item in enumerate([{"role": "user", "content": items}] if isinstance(items, str) else items):
        _read_item(builder, reply, item, index)
    reply.close()
    for index, tool in enumerate(request.get("tools") or ()):
        if tool["type"] == "function":
            builder.add_tool(tool, index)
        else:
            builder.skip(f"tools[{index}]", tool["type"])
    effort = (request.get("reasoning") or Reasoning()).get("effort")
    return builder.finish(
        messages_key="input",
        options=read_options(request.get("chat_template_kwargs"), effort, "reasoning.effort"),
        tool_choice=request.get("tool_choice"),
        response_format=_response_format((request.get("text") or TextSettings()).get("format")),
    )


class _Reply:
    """One assistant message, gathered from several items. As in vLLM, a second text or reasoning starts the next."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._start()

    def _start(self) -> None:
        self.origin: int | None = None
        self.parts: list[str] | None = None
        self.reasoning: str | None = None
        self.calls: list[ToolCall] = []

    def open(self, index: int, *, anew: bool = False) -> None:
        if anew:
            self.close()
        if self.origin is None:
            self.origin = index

    def close(self) -> None:
        if self.origin is not None:
            self._builder.add_turn("assistant", self.parts or (), self.origin, False, self.reasoning, self.calls)
            self._start()


def _read_item(builder: Builder, reply: _Reply, item: JsonObject, index: int) -> None:
    kind = "message" if item.get("type") is None else item["type"]
    if kind == "function_call":
        reply.open(index)
        reply.calls.append(builder.call(item.get("call_id"), item["name"], item.get("arguments"), "input", index))
    elif kind == "reasoning":
        reply.open(index, anew=reply.reasoning is not None)
        reply.reasoning = "".join(_read_parts(builder, item, "content" if item.get("content") else "summary", index))
        if item.get("encrypted_content"):
            builder.skip(f"input[{index}].encrypted_content", "encrypted reasoning")
    elif kind == "function_call_output":
        reply.close()
        builder.add_result(_read_parts(builder, item, "output", index), (), item.get("call_id"), None, index)
    elif kind != "message":
        builder.skip(f"input[{index}]", kind)
    elif item["role"] == "assistant":
        reply.open(index, anew=reply.parts is not None)
        reply.parts = _read_parts(builder, item, "content", index)
    else:
        reply.close()
        images_before = len(builder.images)
        parts = _read_parts(builder, item, "content", index)
        builder.add_turn(
            "user" if item["role"] == "user" else "system", parts, index, len(builder.images) > images_before
        )


def _read_parts(builder: Builder, item: JsonObject, key: str, index: int) -> list[str]:
    content = item.get(key) or []
    parts = []
    for position, part in enumerate([content] if isinstance(content, str) else content):
        path = f"input[{index}].{key}[{position}]"
        if isinstance(part, str):
            parts.append(part)
        elif part["type"] in TEXT_TYPES or part["type"] == "refusal":
            parts.append(part.get("text") or part.get("refusal") or "")
        elif url := part.get("image_url"):
            builder.add_image(path, images.url_tokens(url, path), index)
        else:
            builder.skip(path, part["type"])
    return parts


def _response_format(text_format: JsonObject | None) -> JsonObject | None:
    if text_format and text_format.get("type") == "json_schema":
        return {"type": "json_schema", "json_schema": text_format}
    return text_format


def _needs_stored_state(path: str) -> InvalidRequest:
    return InvalidRequest(f"{path} refers to stored state, and none is kept here; send the whole history in `input`")
