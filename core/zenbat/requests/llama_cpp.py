"""What llama-server keeps of a request, as Chat Completions messages and tools."""

import re
from collections.abc import Iterator
from itertools import groupby

from msgspec.structs import replace

from zenbat.conversation import TOP_LEVEL, Conversation, JsonObject, Message, Part
from zenbat.errors import FormatRefused
from zenbat.requests.builder import BILLING_HEADER
from zenbat.requests.responses_tools import CUSTOM_INPUT, SEARCH_TOOL

_CHECKSUM = re.compile(rf"^({BILLING_HEADER}:(?:(?!cch=).)*cch=)[\x00-\x7f]{{5}};", re.DOTALL)
_ITEMS = ("message", "function_call", "function_call_output", "reasoning")


def kept_messages(conversation: Conversation) -> list[Message]:
    match conversation.format:
        case "messages":
            return list(_from_messages(conversation))
        case "responses":
            return _from_items(conversation)
    return conversation.messages


def kept_tools(conversation: Conversation) -> list[JsonObject]:
    if conversation.edits_tools:
        raise FormatRefused("llama-server does not add or remove tools in mid-conversation; declare them in `tools`")
    functions = [tool["function"] for tool in conversation.tools]
    if conversation.format == "responses":
        # Custom tools, the search tool and the members of a namespace are passed over.
        inner = {index for index, path in enumerate(conversation.tool_paths) if "." in path}
        search = SEARCH_TOOL if SEARCH_TOOL in (conversation.tool_types or ()) else None
        functions = [
            function
            for index, function in enumerate(functions)
            if index not in inner and function["parameters"] is not CUSTOM_INPUT and function["name"] != search
        ]
    return [
        {
            "type": "function",
            "function": {"name": f["name"], "description": f["description"] or "", "parameters": f["parameters"] or {}},
        }
        for f in functions
    ]


def _from_messages(conversation: Conversation) -> Iterator[Message]:
    if conversation.blanks:
        raise FormatRefused(f"{conversation.blanks[0]}, which cannot be counted for llama-server; leave it out")
    messages = conversation.messages
    head = [message for message in messages[:1] if message.origin == TOP_LEVEL and message.role == "system"]
    if head or conversation.billing_line:
        text = "".join([conversation.billing_line, *[part for message in head for part in message.parts]])
        yield Message("system", (_CHECKSUM.sub(r"\1fffff;", text),))
    # A turn's results come after its text. Messages that no request holds are turns of their own.
    for _, turn in groupby(messages[len(head) :], lambda m: object() if m.origin == TOP_LEVEL else m.origin):
        results = []
        for message in turn:
            texts = tuple([part for part in message.parts if not isinstance(part, Part)])
            if message.role == "tool":
                results.append(Message("tool", ("".join(texts),), message.origin, call_id=message.call_id))
            elif texts or message.calls or message.reasoning:
                yield message if len(texts) == len(message.parts) else replace(message, parts=texts)
        yield from results


def _from_items(conversation: Conversation) -> list[Message]:
    """An assistant's items in a row are one message."""
    messages = []
    for is_reply, run in groupby(conversation.messages, lambda item: item.role == "assistant"):
        items = list(run)
        if other := next((item for item in items if item.kind not in _ITEMS), None):
            kind = "reasoning that has no content" if other.kind == "reasoning_summary" else f"a {other.kind} item"
            raise FormatRefused(f"{conversation.path_of(other.origin)}: llama-server does not take {kind}")
        if is_reply:
            parts = tuple([part for item in items if item.kind == "message" for part in item.parts])
            reasoning = next((item.reasoning for item in reversed(items) if item.reasoning is not None), None)
            calls = tuple([call for item in items for call in item.calls])
            messages.append(Message("assistant", parts, items[0].origin, True, reasoning, calls))
        else:
            messages += [
                item if item.role == "tool" or item.origin == TOP_LEVEL else replace(item, listed=True)
                for item in items
            ]
    return messages
