"""gpt-oss and its fine-tunes. vLLM writes their prompts in Harmony, whatever template the checkpoint has.

The Harmony library declares the tools. It would write the messages too, but only as token ids: several times more
slowly, and with no count that could be kept for the next turn.
"""

import re
from collections.abc import Iterator
from datetime import date
from functools import cache
from hashlib import sha256
from threading import Lock
from typing import NamedTuple
lazy import json

from cachetools import LRUCache, cached
lazy import openai_harmony as harmony

from zenbat import (
    Checkpoint,
    Claim,
    Conversation,
    FormatRefused,
    JsonObject,
    Message,
    PythonTemplate,
    Segment,
    ToolCall,
    Traits,
    hookimpl,
    kind_of,
    to_json,
)

_SYSTEM = (
    "You are ChatGPT, a large language model trained by OpenAI.\nKnowledge cutoff: 2024-06\nCurrent date: {}\n\n"
    "Reasoning: {}\n\n# Valid channels: analysis, commentary, final. Channel must be included for every message."
)
_ABOUT_TOOLS = "\nCalls to these tools must go to the commentary channel: 'functions'."
_EFFORTS = ("low", "medium", "high")
# The engine declares the last three only if it runs a server for them.
_TOOL_TYPES = ("function", "web_search_preview", "code_interpreter", "container")
_ITEMS = ("message", "reasoning", "reasoning_summary", "function_call", "function_call_output")
# A long line of a description, and what stands for one. Its quote comes back escaped where the library writes JSON.
_LINE, _MARK = re.compile(r"\S[^\r\n]{20,}\S"), "\ue000"
_STAND_IN = re.compile(rf'{_MARK}([0-9]+)(\\?)"')

_START, _END, _CALL = Segment("<|start|>"), Segment("<|end|>"), Segment("<|call|>")
_ANALYSIS, _FINAL = "assistant<|channel|>analysis", "assistant<|channel|>final"


@hookimpl
def zenbat_checkpoint(checkpoint: Checkpoint) -> Claim | None:
    return Claim(template=PythonTemplate(render)) if checkpoint.model_type == "gpt_oss" else None


class _Turn(NamedTuple):
    # The start of the header, where it holds a tool's name, which is never special.
    named: str
    header: str
    # Each is encoded alone.
    texts: tuple[str, ...]
    end: Segment = _END


class _Harmony(Traits):
    # The engine tries the checkpoint's Jinja template for this, although it does not use it, and that trial fails.
    merges_system = True
    keeps_billing_line = True
    takes_items = True
    drops_summaries = True

    def __call__(self, conversation: Conversation) -> list[Segment]:
        messages, instructions = conversation.messages, None
        if messages and messages[0].role == "system":
            instructions, messages = _instructions(messages[0]), messages[1:]
        read = _item_turns if conversation.format == "responses" else _chat_turns
        turns = [*_preamble(conversation, instructions), *read(messages)]
        answered = max((index for index, turn in enumerate(turns) if turn.header == _FINAL), default=0)
        prompt: list[Segment] = []
        for index, (named, header, texts, end) in enumerate(turns):
            if header == _ANALYSIS and index < answered:
                continue
            if named:
                prompt += (_START, Segment(named, False), Segment(f"{header}<|message|>"))
            else:
                prompt.append(Segment(f"<|start|>{header}<|message|>"))
            prompt += [Segment(text, False) for text in texts if text]
            prompt.append(end)
        return [*prompt, Segment("<|start|>assistant")]


render = _Harmony()


def _preamble(conversation: Conversation, instructions: str | None) -> Iterator[_Turn]:
    effort, functions = conversation.effort or "medium", [tool["function"] for tool in conversation.tools]
    if effort not in _EFFORTS:
        raise FormatRefused(f"Harmony has no reasoning effort {effort!r}; it has {', '.join(_EFFORTS)}")
    # Beside a function, an MCP server is refused. Otherwise the engine does not look at it.
    known = _TOOL_TYPES if functions else (*_TOOL_TYPES, "mcp")
    if unknown := [kind for kind in conversation.tool_types or () if kind not in known]:
        raise FormatRefused(f"Harmony takes no tool of the type {unknown[0][:100]!r}")
    yield _Turn("", "system", (_SYSTEM.format(date.today(), effort) + (_ABOUT_TOOLS if functions else ""),))
    if functions:
        yield _developer(instructions, _declare(to_json(functions)))
    elif instructions:
        yield _developer(instructions)


# An agent sends the same tools on every turn.
@cached(LRUCache(1_000_000, getsizeof=len), key=lambda functions: sha256(functions.encode()).digest(), lock=Lock())
def _declare(functions: str) -> str:
    """The library would spend most of its time encoding the descriptions, so it is given numbers for their lines."""
    numbers: dict[str, int] = {}

    def shorten(value: JsonObject) -> JsonObject:
        if isinstance(text := value.get("description"), str):
            value["description"] = _LINE.sub(lambda line: f'{_MARK}{numbers.setdefault(line[0], len(numbers))}"', text)
        return value

    if _MARK in functions:
        return _write_tools(json.loads(functions))
    declared, lines = _write_tools(json.loads(functions, object_hook=shorten)), list(numbers)
    return _STAND_IN.sub(lambda m: to_json(lines[int(m[1])])[1:-1] if m[2] else lines[int(m[1])], declared)


def _write_tools(functions: list[JsonObject]) -> str:
    try:
        tools = [
            harmony.ToolDescription.new(function["name"], function["description"] or "", function["parameters"])
            for function in functions
        ]
        content = harmony.DeveloperContent.new().with_function_tools(tools)
        ids = _encoding().render(harmony.Message.from_role_and_content(harmony.Role.DEVELOPER, content))
    except (ValueError, harmony.HarmonyError) as error:
        raise FormatRefused(f"Harmony cannot write these tools: {str(error)[:200]}") from None
    # Without <|start|>developer<|message|> and <|end|>.
    return str(_encoding().decode(ids[3:-1]))


@cache
def _encoding() -> harmony.HarmonyEncoding:
    return harmony.load_harmony_encoding(harmony.HarmonyEncodingName.HARMONY_GPT_OSS)


def _developer(instructions: str | None, *sections: str) -> _Turn:
    opening = () if instructions is None else ("# Instructions", instructions)
    return _Turn("", "developer", ("\n\n".join((*opening, *sections)),))


def _chat_turns(messages: list[Message]) -> Iterator[_Turn]:
    names = {call.id: call.name for message in messages for call in message.calls}
    for message in messages:
        texts = _texts(message)
        match message.role:
            case "assistant":
                if message.calls and any(texts):
                    yield _Turn("", "assistant<|channel|>commentary", ("".join(texts),))
                if message.reasoning:
                    yield _Turn("", _ANALYSIS, (message.reasoning,))
                yield from map(_call, message.calls)
                if not message.calls and texts and texts[0]:
                    yield _Turn("", _FINAL, texts)
            case "tool" if message.sent_role is None:
                yield _result(names.get(message.call_id or "", ""), texts)
            case "system":
                if (instructions := _instructions(message)) is not None:
                    yield _developer(instructions)
            case "user":
                yield _Turn("", "user", texts)
            case _:
                raise FormatRefused(f"Harmony has no role {(message.sent_role or message.role)[:100]!r}")


def _item_turns(items: list[Message]) -> Iterator[_Turn]:
    names: dict[str | None, str] = {}
    for item in items:
        if item.kind not in _ITEMS:
            raise FormatRefused(f"input[{item.origin}]: Harmony takes no {item.kind}")
        if item.calls:
            names[item.calls[0].id] = item.calls[0].name
            yield _call(item.calls[0])
        elif item.kind == "reasoning":
            yield _Turn("", _ANALYSIS, ("\n".join((item.reasoning or "", *item.parts)),))
        elif item.kind == "reasoning_summary":
            yield _Turn("", "assistant", ())
        elif item.role == "tool":
            if item.call_id not in names:
                raise FormatRefused(f"input[{item.origin}]: no call before it has its call_id")
            if item.listed:
                raise FormatRefused(f"input[{item.origin}].output: Harmony takes only a string")
            yield _result(names[item.call_id], item.parts)
        elif item.role != "system":
            yield _Turn("", _FINAL if item.role == "assistant" else "user", _texts(item))
        elif instructions := _instructions(item):
            yield _developer(instructions)


def _call(call: ToolCall) -> _Turn:
    arguments = to_json(call.arguments, ensure_ascii=True) if call.text is None else call.text
    return _Turn(f"assistant to=functions.{call.name}", "<|channel|>commentary json", (arguments,), _CALL)


def _result(name: str, texts: tuple[str, ...]) -> _Turn:
    return _Turn(f"functions.{name}", "<|channel|>commentary to=assistant", ("".join(texts),))


def _texts(message: Message) -> tuple[str, ...]:
    return tuple([part if kind_of(part) == "text" else "" for part in message.parts])


def _instructions(message: Message) -> str | None:
    # vLLM loses a list of parts beside tools that do not fit its schema for a message.
    functions = [tool.get("function") or {} for tool in (message.fields or {}).get("tools", ())]
    if message.listed and any(None in (f.get("description", ""), f.get("parameters", "")) for f in functions):
        return None
    return "".join(_texts(message)) if "text" in map(kind_of, message.parts) else None
