"""The fields of a Chat Completions request that a count reads."""

from typing import Any, Required, TypedDict


class ImageUrl(TypedDict):
    url: str


class ChatPart(TypedDict, total=False):
    """Its `type` says which of the other fields is read. A type that no model receives is listed in `uncounted`."""

    type: str | None
    text: str | None
    refusal: str | None
    thinking: str | None
    name: str | None
    image_url: str | ImageUrl | None


class FunctionCall(TypedDict, total=False):
    name: Required[str]
    arguments: Any


class ChatCall(TypedDict, total=False):
    type: str | None
    id: str | None
    function: FunctionCall | None


class Function(TypedDict, total=False):
    name: Required[str]
    description: str | None
    parameters: dict[str, Any] | None
    strict: bool | None
    defer_loading: bool | None


class ChatTool(TypedDict, total=False):
    type: str | None
    function: Function | None
    defer_loading: bool | None


class ChatMessage(TypedDict, total=False):
    role: Required[str]
    content: str | list[str | ChatPart] | None
    name: str | None
    reasoning: str | None
    reasoning_content: str | None
    refusal: str | None
    tool_calls: list[ChatCall] | None
    tool_call_id: str | None
    task: str | None
    tools: list[ChatTool] | None


class ChatSettings(TypedDict, total=False):
    tools: list[ChatTool] | None
    tool_choice: str | dict[str, Any] | None
    response_format: dict[str, Any] | None
    reasoning_effort: str | None
    chat_template_kwargs: dict[str, Any] | None
    documents: list[dict[str, str]] | None
    add_generation_prompt: bool | None
    continue_final_message: bool | None
    add_special_tokens: bool | None
    truncate_prompt_tokens: int | None


class ChatRequest(ChatSettings):
    messages: list[ChatMessage]
