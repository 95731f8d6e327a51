"""What each tool adds to a prompt. A format may rewrite a schema freely, so it is measured from the outside."""

from collections.abc import Sequence
from functools import cache
from itertools import islice

from msgspec.structs import replace

from zenbat.conversation import Conversation, JsonObject, Message, Part, ToolCall, kind_of
from zenbat.counting import Counter
from zenbat.insight.marking import MARK, render_trial

# There may be one render for each tool, and each copies the options and may write them out.
_MOST_OPTIONS = 100
_LONGEST_OPTION = 1_000
_QUESTION = Message("user", ("?",))
_FENCE: JsonObject = {
    "type": "function",
    "function": {"name": f"f{MARK}", "description": "Fence", "parameters": {"type": "object", "properties": {}}},
}


def tool_sizes(counter: Counter, conversation: Conversation) -> list[int]:
    if not conversation.tools:
        return []
    small = _small(conversation)
    return _between_fences(counter, small) or _one_by_one(counter, small)


def _small(conversation: Conversation) -> Conversation:
    options = {key: value for key, value in islice(conversation.options.items(), _MOST_OPTIONS) if _is_short(value)}
    choice = conversation.tool_choice if _is_short(conversation.tool_choice) else None
    return Conversation(
        [_QUESTION], conversation.tools, options=options, tool_choice=choice, effort=conversation.effort
    )


def _is_short(value: object) -> bool:
    return len(str(value)) <= _LONGEST_OPTION


def _between_fences(counter: Counter, small: Conversation) -> list[int] | None:
    """One render, with a minimal tool around each. All go together, as one tool can change how the rest are written."""
    fenced = [_FENCE, _FENCE, *[entry for tool in small.tools for entry in (tool, _FENCE)]]
    pieces = (render_trial(counter, replace(small, tools=fenced)) or "").split(MARK)
    if len(pieces) != len(small.tools) + 3:
        return None
    empty, *gaps = pieces[1:-1]
    # A format that reorders tools puts them between the wrong fences.
    for tool, gap in zip(small.tools, gaps, strict=True):
        if tool["function"]["name"] not in gap and not (gap == empty and tool["function"].get("defer_loading")):
            return None
    frame, *sizes = counter.count_texts([empty, *gaps])
    return [max(0, size - frame) for size in sizes]


def _one_by_one(counter: Counter, small: Conversation) -> list[int]:
    frame = replace(small, tools=[_FENCE])
    return _added(counter, frame, [replace(small, tools=[_FENCE, tool]) for tool in small.tools])


def references(message: Message) -> list[str]:
    return [part for part in message.parts if kind_of(part) == "reference"]


def reference_sizes(counter: Counter, conversation: Conversation, results: Sequence[Message]) -> list[int]:
    """For results in whose place the format writes out the tools that they refer to."""
    by_name = {tool["function"]["name"]: tool for tool in conversation.tools}
    small = _small(conversation)
    call = Message("assistant", calls=(ToolCall("call_0000", "search", {}),))

    @cache
    def size(name: str) -> int:
        def answered(*names: str) -> Conversation:
            result = Message("tool", tuple([Part(name, "reference") for name in names]), call_id="call_0000")
            messages = [_QUESTION, call, result]
            return replace(small, messages=messages, tools=[by_name[name]])

        return _added(counter, answered(MARK), [answered(MARK, name)])[0]

    return [sum([size(name) for name in references(result) if name in by_name]) for result in results]


def _added(counter: Counter, frame: Conversation, variants: list[Conversation]) -> list[int]:
    base = counter.count_text(render_trial(counter, frame) or "")
    return [max(0, counter.count_text(render_trial(counter, variant) or "") - base) for variant in variants]
