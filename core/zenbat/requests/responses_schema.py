"""The fields of an OpenAI Responses request that a count reads."""

from typing import Any, Literal, Required, TypedDict


class ItemPart(TypedDict, total=False):
    """Its `type` says which of the other fields is read. A type that no model receives is listed in `uncounted`."""

    type: Required[str]
    text: str | None
    refusal: str | None
    encrypted_content: str | None
    image_url: str | None


class ResponsesTool(TypedDict, total=False):
    type: Required[str]
    name: str | None
    description: str | None
    parameters: dict[str, Any] | None
    strict: bool | None
    defer_loading: bool | None
    execution: str | None
    format: dict[str, Any] | None
    tools: list[Any] | None


class Item(TypedDict, total=False):
    """Its `type` says which of the other fields are read. Without one, it is a message."""

    type: str | None
    role: Literal["system", "developer", "user", "assistant"] | None
    id: str | None
    status: str | None
    content: str | list[str | ItemPart] | None
    summary: str | list[str | ItemPart] | None
    call_id: str | None
    name: str | None
    namespace: str | None
    arguments: Any
    input: Any
    output: Any
    tools: list[Any] | None


class Reasoning(TypedDict, total=False):
    effort: str | None


class ResponsesRequest(TypedDict, total=False):
    input: str | list[Item] | None
    instructions: str | None
    tools: list[ResponsesTool] | None
    tool_choice: str | dict[str, Any] | None
    reasoning: Reasoning | None
    chat_template_kwargs: dict[str, Any] | None
