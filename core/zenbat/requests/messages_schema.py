"""The fields of an Anthropic Messages request that a count reads."""

from typing import Any, Literal, Required, TypedDict


class Source(TypedDict, total=False):
    type: Required[str]
    data: str
    url: str
    content: str | list[str | InnerBlock]


class InnerBlock(TypedDict, total=False):
    """Its `type` says which of the other fields are read. A type that no model receives is listed in `uncounted`."""

    type: Required[str]
    text: str | None
    name: str | None
    tool_name: str | None
    source: Any


class Block(InnerBlock, total=False):
    id: str | None
    input: Any
    tool_use_id: str | None
    thinking: str | None
    content: Any
    tool: dict[str, Any] | None


class AnthropicMessage(TypedDict, total=False):
    role: Required[Literal["user", "assistant", "system", "developer"]]
    content: str | list[str | Block] | None


class AnthropicTool(TypedDict, total=False):
    type: str | None
    name: str | None
    description: str | None
    input_schema: dict[str, Any] | None
    # As MCP spells it.
    inputSchema: dict[str, Any] | None
    strict: bool | None
    defer_loading: bool | None


class ToolChange(TypedDict, total=False):
    type: Required[Literal["tool_reference", "tool_definition"]]
    name: str
    definition: AnthropicTool


class OutputConfig(TypedDict, total=False):
    effort: str | None
    format: dict[str, Any] | None


class MessagesRequest(TypedDict, total=False):
    messages: Required[list[AnthropicMessage]]
    system: str | list[str | Block] | None
    tools: list[AnthropicTool] | None
    tool_choice: Any
    thinking: Any
    output_config: OutputConfig | None
    chat_template_kwargs: dict[str, Any] | None
