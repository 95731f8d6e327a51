"""The fields of an OpenAI Responses request that a count reads."""

from typing import Annotated, Any, Literal, NotRequired

from zenbat.requests.chat_schema import Function, RefusalPart, ToolChoice
from zenbat.requests.validation import Items, Wire, by_type, string_or_list

TEXT_TYPES = ("input_text", "output_text", "text", "reasoning_text", "summary_text")


class ItemText(Wire):
    type: Literal["input_text", "output_text", "text", "reasoning_text", "summary_text"]
    text: NotRequired[str | None]


class InputImage(Wire):
    type: Literal["input_image"]
    image_url: NotRequired[str | None]


class ResponsesFunction(Function):
    type: Literal["function"]


_PARTS: dict[str | None, Any] = {
    **dict.fromkeys(TEXT_TYPES, ItemText),
    "refusal": RefusalPart,
    "input_image": InputImage,
}
Content = Annotated[Any, string_or_list(by_type(_PARTS, strings=True))]


class MessageItem(Wire):
    type: NotRequired[Literal["message"] | None]
    role: Literal["system", "developer", "user", "assistant"]
    content: NotRequired[Content | None]


class FunctionCallItem(Wire):
    type: Literal["function_call"]
    call_id: NotRequired[str | None]
    name: str
    arguments: NotRequired[Any]


class FunctionOutputItem(Wire):
    type: Literal["function_call_output"]
    call_id: NotRequired[str | None]
    output: NotRequired[Content | None]


class ReasoningItem(Wire):
    type: Literal["reasoning"]
    content: NotRequired[Content | None]
    summary: NotRequired[Content | None]
    encrypted_content: NotRequired[str | None]


_ITEMS: dict[str | None, Any] = {
    **dict.fromkeys(("message", None), MessageItem),
    "function_call": FunctionCallItem,
    "function_call_output": FunctionOutputItem,
    "reasoning": ReasoningItem,
}
Input = Annotated[Any, string_or_list(by_type(_ITEMS))]
Tool = Annotated[Any, by_type({"function": ResponsesFunction})]


class Reasoning(Wire):
    effort: NotRequired[str | None]


class TextSettings(Wire):
    format: NotRequired[dict[str, Any] | None]


class ResponsesRequest(Wire):
    input: NotRequired[Input | None]
    instructions: NotRequired[str | None]
    tools: NotRequired[Items[Tool] | None]
    tool_choice: NotRequired[ToolChoice | None]
    reasoning: NotRequired[Reasoning | None]
    text: NotRequired[TextSettings | None]
    chat_template_kwargs: NotRequired[dict[str, Any] | None]
