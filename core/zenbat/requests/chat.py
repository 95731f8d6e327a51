"""Chat Completions -> Conversation."""

from collections.abc import Mapping
from typing import Any

from zenbat import images
from zenbat.conversation import Conversation, ToolCall
from zenbat.errors import InvalidRequest
from zenbat.requests.builder import (
    BILLING_HEADER,
    NO_EARLIER,
    Builder,
    Earlier,
    check_lengths,
    read_options,
    without_billing_line,
)
from zenbat.requests.chat_schema import ChatMessage, ChatRequest
from zenbat.requests.marks import messages_mark
from zenbat.requests.validation import validate


def read_chat(body: Mapping[str, Any], earlier: Earlier = NO_EARLIER) -> Conversation:
    check_lengths(body, "messages")
    # Read as Chat Completions, such a request would be counted with parts left out.
    if mark := messages_mark(body):
        raise InvalidRequest(
            f"{mark} belongs to the Anthropic Messages format; send the request to /v1/messages/count_tokens, "
            "or give the format `messages`"
        )
    request = validate(ChatRequest, body)
    builder = Builder()
    builder.resume(earlier)
    for index, message in enumerate(request["messages"], earlier.length):
        _read_message(builder, message, index)
    for index, tool in enumerate(request.get("tools") or ()):
        if "function" not in tool:
            builder.skip(f"tools[{index}]", tool["type"])
        elif tool["function"].get("defer_loading") is None:
            builder.add_tool({**tool["function"], "defer_loading": tool.get("defer_loading")}, index)
        else:
            builder.add_tool(tool["function"], index)
    for index in range(len(request.get("functions") or ())):
        builder.skip(f"functions[{index}]", "legacy function, which engines ignore; send it in `tools`")

    continues = bool(request.get("continue_final_message"))
    opens = request.get("add_generation_prompt") is not False
    if continues and opens:
        raise InvalidRequest("continue_final_message needs add_generation_prompt to be false")
    return builder.finish(
        options=read_options(request.get("chat_template_kwargs"), request.get("reasoning_effort"), "reasoning_effort"),
        add_generation_prompt=opens,
        continue_final_message=continues,
        tool_choice=request.get("tool_choice"),
        response_format=request.get("response_format"),
    )


def _read_message(builder: Builder, message: ChatMessage, index: int) -> None:
    role, content = message["role"], message.get("content")
    is_result, is_system = role in ("tool", "function"), role in ("system", "developer")
    parts: list[str] = []
    references: list[str] = []
    images_before = len(builder.images)
    if isinstance(content, str):
        parts.append(without_billing_line(content) if is_system else content)
    elif content:
        _read_parts(builder, content, index, parts, references if is_result else parts)
        if is_system:
            parts = [part for part in parts if not part.startswith(BILLING_HEADER)]
    has_image = len(builder.images) > images_before
    if message.get("tools"):
        builder.skip(f"messages[{index}].tools", "tools on a message; send them in the top-level `tools`")

    if is_result:
        call_id = "" if role == "function" else message.get("tool_call_id")
        builder.add_result(parts, references, call_id, message.get("name"), index)
    elif role == "assistant":
        if refusal := message.get("refusal"):
            parts = [*parts, refusal] if any(parts) else [refusal]
        if message.get("audio") is not None:
            builder.skip(f"messages[{index}].audio", "audio")
        reasoning = message.get("reasoning") or message.get("reasoning_content") or None
        if reasoning is None and "" in (message.get("reasoning"), message.get("reasoning_content")):
            reasoning = ""
        calls = _read_calls(builder, message, index)
        builder.add_turn(role, parts, index, has_image, reasoning, calls, message.get("name"))
    else:
        builder.add_turn("system" if is_system else "user", parts, index, has_image, name=message.get("name"))


def _read_parts(builder: Builder, content: list[Any], index: int, parts: list[str], references: list[str]) -> None:
    for position, part in enumerate(content):
        if isinstance(part, str):
            parts.append(part)
        elif (kind := part["type"]) in ("text", "input_text", "output_text", "refusal"):
            if (text := part.get("refusal" if kind == "refusal" else "text")) is not None:
                parts.append(text)
        elif kind == "tool_reference":
            references.append(part["name"])
        elif part.get("image_url") is not None:
            path, url = f"messages[{index}].content[{position}]", part["image_url"]
            builder.add_image(path, images.url_tokens(url if isinstance(url, str) else url["url"], path), index)
        else:
            builder.skip(f"messages[{index}].content[{position}]", kind)


def _read_calls(builder: Builder, message: ChatMessage, index: int) -> list[ToolCall]:
    calls = []
    for position, call in enumerate(message.get("tool_calls") or ()):
        if function := call.get("function"):
            calls.append(builder.call(call.get("id"), function["name"], function.get("arguments"), "messages", index))
        else:
            builder.skip(f"messages[{index}].tool_calls[{position}]", call["type"])
    if legacy := message.get("function_call"):
        calls.append(builder.call("", legacy["name"], legacy.get("arguments"), "messages", index))
    return calls
