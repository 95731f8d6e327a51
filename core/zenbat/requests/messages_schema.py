"""The fields of an Anthropic Messages request that a count reads."""

from typing import Annotated, Any, Literal, NotRequired

from zenbat.requests.validation import Items, Wire, by_type, string_or_list


class TextBlock(Wire):
    type: Literal["text"]
    text: NotRequired[str | None]


class Base64Source(Wire):
    type: Literal["base64"]
    data: str


class UrlSource(Wire):
    type: Literal["url"]
    url: str


class TextSource(Wire):
    type: Literal["text"]
    data: str


ImageSource = Annotated[Any, by_type({"base64": Base64Source, "url": UrlSource})]


class ImageBlock(Wire):
    type: Literal["image"]
    source: ImageSource


_INNER: dict[str | None, Any] = {"text": TextBlock, "image": ImageBlock}
InnerContent = Annotated[Any, string_or_list(by_type(_INNER, strings=True))]


class ContentSource(Wire):
    type: Literal["content"]
    content: InnerContent


DocumentSource = Annotated[Any, by_type({"text": TextSource, "content": ContentSource})]


class DocumentBlock(Wire):
    type: Literal["document"]
    source: DocumentSource


class SearchResultBlock(Wire):
    type: Literal["search_result"]
    content: NotRequired[InnerContent | None]


class ToolReferenceBlock(Wire):
    type: Literal["tool_reference"]
    tool_name: str


_IN_RESULT: dict[str | None, Any] = _INNER | {
    "document": DocumentBlock,
    "search_result": SearchResultBlock,
    "tool_reference": ToolReferenceBlock,
}
ResultContent = Annotated[Any, string_or_list(by_type(_IN_RESULT, strings=True))]


class ToolResultBlock(Wire):
    type: Literal["tool_result"]
    tool_use_id: NotRequired[str | None]
    content: NotRequired[ResultContent | None]


class ToolUseBlock(Wire):
    type: Literal["tool_use"]
    id: NotRequired[str | None]
    name: str
    input: NotRequired[Any]


class ThinkingBlock(Wire):
    type: Literal["thinking"]
    thinking: NotRequired[str | None]


_BLOCKS: dict[str | None, Any] = _IN_RESULT | {
    "tool_result": ToolResultBlock,
    "tool_use": ToolUseBlock,
    "thinking": ThinkingBlock,
}
Content = Annotated[Any, string_or_list(by_type(_BLOCKS, strings=True))]


class AnthropicMessage(Wire):
    role: Literal["user", "assistant", "system", "developer"]
    content: NotRequired[Content | None]


class AnthropicTool(Wire):
    type: NotRequired[str | None]
    name: NotRequired[str | None]
    description: NotRequired[str | None]
    input_schema: NotRequired[dict[str, Any] | None]
    strict: NotRequired[bool | None]
    defer_loading: NotRequired[bool | None]


class MessagesRequest(Wire):
    messages: Items[AnthropicMessage]
    system: NotRequired[InnerContent | None]
    tools: NotRequired[Items[AnthropicTool] | None]
