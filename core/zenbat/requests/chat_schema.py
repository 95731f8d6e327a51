"""The fields of a Chat Completions request that a count reads."""

from typing import Annotated, Any, Literal, NotRequired

from zenbat.requests.validation import Items, Wire, by_type, string_or_list, string_or_object


class TextPart(Wire):
    type: Literal["text", "input_text", "output_text"]
    text: NotRequired[str | None]


class RefusalPart(Wire):
    type: Literal["refusal"]
    refusal: NotRequired[str | None]


class ImageUrl(Wire):
    url: str


class ReferencePart(Wire):
    type: Literal["tool_reference"]
    name: str


class FunctionCall(Wire):
    name: str
    arguments: NotRequired[Any]


class FunctionToolCall(Wire):
    type: NotRequired[Literal["function"] | None]
    id: NotRequired[str | None]
    function: FunctionCall


class Function(Wire):
    name: str
    description: NotRequired[str | None]
    parameters: NotRequired[dict[str, Any] | None]
    strict: NotRequired[bool | None]
    defer_loading: NotRequired[bool | None]


class FunctionTool(Wire):
    type: NotRequired[Literal["function"] | None]
    function: Function
    defer_loading: NotRequired[bool | None]


Url = Annotated[Any, string_or_object(ImageUrl)]


class ImagePart(Wire):
    type: Literal["image_url", "input_image"]
    image_url: NotRequired[Url | None]


_PARTS: dict[str | None, Any] = {
    **dict.fromkeys(("text", "input_text", "output_text"), TextPart),
    **dict.fromkeys(("image_url", "input_image"), ImagePart),
    "refusal": RefusalPart,
    "tool_reference": ReferencePart,
}
Content = Annotated[Any, string_or_list(by_type(_PARTS, strings=True))]
Call = Annotated[Any, by_type({"function": FunctionToolCall, None: FunctionToolCall})]
Tool = Annotated[Any, by_type({"function": FunctionTool, None: FunctionTool})]
ToolChoice = Annotated[Any, string_or_object(dict[str, Any])]


class ChatMessage(Wire):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: NotRequired[Content | None]
    name: NotRequired[str | None]
    reasoning: NotRequired[str | None]
    reasoning_content: NotRequired[str | None]
    refusal: NotRequired[str | None]
    tool_calls: NotRequired[Items[Call] | None]
    function_call: NotRequired[FunctionCall | None]
    tool_call_id: NotRequired[str | None]
    audio: NotRequired[Any]
    tools: NotRequired[Any]


class ChatSettings(Wire):
    tools: NotRequired[Items[Tool] | None]
    functions: NotRequired[list[Any] | None]
    tool_choice: NotRequired[ToolChoice | None]
    response_format: NotRequired[dict[str, Any] | None]
    reasoning_effort: NotRequired[str | None]
    chat_template_kwargs: NotRequired[dict[str, Any] | None]
    add_generation_prompt: NotRequired[bool | None]
    continue_final_message: NotRequired[bool | None]


class ChatRequest(ChatSettings):
    messages: Items[ChatMessage]
