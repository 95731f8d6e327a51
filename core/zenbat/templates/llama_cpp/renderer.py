"""From a conversation to llama-server's prompt."""

import json
from datetime import datetime
from functools import cached_property
from itertools import dropwhile, takewhile
from operator import eq, not_
from typing import NamedTuple

from zenbat.conversation import Conversation, Fragments, JsonObject, Message, ToolCall, Traits, kind_of
from zenbat.errors import FormatRefused
from zenbat.limits import PromptBudget
from zenbat.requests.llama_cpp import kept_messages, kept_tools
from zenbat.templates.jinja.renderer import run_template
from zenbat.templates.json_text import COMPACT, to_json
from zenbat.templates.llama_cpp.abilities import Abilities
from zenbat.templates.llama_cpp.dialect import compile_template
from zenbat.templates.llama_cpp.variants import HARMONY, find_variant

# llama-server turns these checks off.
_CHECKS = (
    (
        '{%- if "<|channel|>analysis<|message|>" in message.content or '
        '"<|channel|>final<|message|>" in message.content %}'
    ),
    (
        "{%- if (message['content'] is none or message['content'] == '' or message['content']|length == 0) and "
        "(message['tool_calls'] is not defined or message['tool_calls'] is none or "
        "message['tool_calls']|length == 0) %}"
    ),
)


class EdgeToken(NamedTuple):
    """The start or end token."""

    text: str
    # Whether every prompt has it, whatever the template writes.
    is_added: bool


class LlamaCppRenderer(Traits):
    converts_itself = takes_items = True
    is_framed = truncates = False

    def __init__(self, default: str, tool_use: str | None, start: EdgeToken, end: EdgeToken) -> None:
        for check in _CHECKS:
            default = default.replace(check, "{%- if false %}")
        self._start, self._end = start, end
        tokens = {"bos_token": start.text, "eos_token": end.text}
        self._default = _Template(default, tokens)
        self._tool_use = _Template(tool_use, tokens) if tool_use else self._default

    def __call__(self, conversation: Conversation) -> Fragments:
        if isinstance(conversation.options.get("enable_thinking"), str):
            raise FormatRefused("chat_template_kwargs.enable_thinking: llama-server takes true or false, not a string")
        tools, now = kept_tools(conversation), datetime.now()
        variables = {
            "enable_thinking": self._default.thinks,
            "datetime": now.strftime("%b %d %Y"),
            "date_string": now.strftime("%d %b %Y"),
            **({"tools": tools} if tools else {}),
            **conversation.options,
        }
        fragments = (self._tool_use if tools else self._default).prompt(conversation, variables)
        return self._framed(list(filter(None, fragments)) or [""])

    def _framed(self, fragments: list[str]) -> Fragments:
        start, end = self._start, self._end
        if start.is_added and not "".join(fragments[: len(start.text)]).startswith(start.text):
            fragments.insert(0, start.text)
        if end.is_added and not "".join(fragments[-len(end.text) :]).endswith(end.text):
            fragments.append(end.text)
        return tuple(fragments)


class _Template:
    def __init__(self, source: str, tokens: JsonObject) -> None:
        self._source, self._tokens = source, tokens
        self._compiled = compile_template(source)
        self._variant = find_variant(source)
        self._can = Abilities(lambda variables: "".join(self._run(variables, Conversation())))

    def _run(self, variables: JsonObject, conversation: Conversation) -> Fragments:
        return run_template(self._compiled, self._tokens | variables, PromptBudget(conversation))

    @cached_property
    def _thinking_tags(self) -> tuple[str, str] | None:
        source = self._source
        strips_tags = "content.split('</think>')" in source and not (
            "reasoning_content" in source or "<SPECIAL_12>" in source
        )
        asks_for_tags = "Write your thoughts between <think></think> and write your response between" in source
        return ("<think>", "</think>") if strips_tags or asks_for_tags else self._can.thinking_tags

    @cached_property
    def thinks(self) -> bool:
        if self._variant:
            return self._variant.reasoning_end is not None
        return bool(self._thinking_tags) or self._can.switches_thinking

    def prompt(self, conversation: Conversation, variables: JsonObject) -> Fragments:
        messages, variant = kept_messages(conversation), self._variant
        roles = [message.role for message in messages[-2:]]
        if roles == ["assistant"] * 2 and not conversation.continue_final_message:
            raise FormatRefused("llama-server takes at most one assistant message at the end")
        # A final assistant message is continued, unasked.
        last = messages[-1] if roles[-1:] == ["assistant"] or (roles and conversation.continue_final_message) else None
        variables["messages"] = self._shaped(messages[:-1] if last else messages)
        if opens := conversation.add_generation_prompt and not last:
            variables["add_generation_prompt"] = True
        if last and not (_has_content(last) or _reasoning(last) or last.calls or last.name or last.call_id):
            last = None
        fragments = self._run(variables, conversation)
        if variant is HARMONY and not opens:
            before, found, after = "".join(fragments).rpartition("<|return|>")
            fragments = (before, found and "<|end|>", after)
        if variant and variant.reopens and (opens or last) and "".join(fragments[-20:]).endswith(variant.reopens[0]):
            fragments += variant.reopens[1:]
        return (*fragments, *self._continuation(last, fragments, variables, conversation)) if last else fragments

    def _continuation(
        self, last: Message, before: Fragments, variables: JsonObject, conversation: Conversation
    ) -> list[str]:
        texts, reasoning = _texts(last), _reasoning(last)
        if self._variant:
            opening, end = self._variant.opening, self._variant.reasoning_end
        elif self.thinks and not self._thinking_tags:
            raise FormatRefused("a final assistant message cannot be counted: how llama-server continues it is unknown")
        else:
            opened = "".join(self._run(variables | {"add_generation_prompt": True}, conversation))
            opening = opened[sum(takewhile(bool, map(eq, opened, "".join(before), strict=False))) :]
            start, end = self._thinking_tags or ("", None)
            opening, end = (opening.partition(start)[0] + start, end) if start else (opening, None)
        text = "\n\n".join(dropwhile(not_, texts))
        if end is None:
            return [opening, text]
        return [opening, reasoning] if reasoning and not _has_content(last) else [opening, reasoning, end, text]

    def _shaped(self, messages: list[Message]) -> list[JsonObject]:
        shaped = list(map(self._message, messages))
        if not self._can.takes_system and shaped and shaped[0]["role"] == "system":
            system = shaped.pop(0)["content"]
            if shaped and not (isinstance(system, str) and isinstance(shaped[0]["content"], str)):
                raise FormatRefused("this template has no system role, and llama-server cannot merge lists of parts")
            for following in shaped[:1]:
                following["content"] = f"{system}\n{following['content']}"
        return self._variant.reshape(shaped) if self._variant and self._variant.reshape else shaped

    def _message(self, message: Message) -> JsonObject:
        can, texts = self._can, _texts(message)
        content: str | list[JsonObject] = "\n".join(dropwhile(not_, texts))
        if can.takes_lists or not can.takes_strings:
            if message.listed and texts:
                content = [{"type": "text", "text": text} for text in texts]
            elif can.takes_lists and not can.takes_strings:
                content = [{"type": "text", "text": content}]
        is_system = message.sent_role == "developer" and "<|channel|>" not in self._source
        shaped = {"role": "system" if is_system else message.sent_role or message.role, "content": content}
        if reasoning := _reasoning(message):
            shaped["reasoning_content"] = reasoning
        if message.name:
            shaped["name"] = message.name
        if message.call_id:
            shaped["tool_call_id"] = message.call_id
        if message.calls:
            shaped["tool_calls"] = list(map(self._call, message.calls))
        return shaped

    def _call(self, call: ToolCall) -> JsonObject:
        arguments: object = call.arguments
        if not self._can.takes_objects:
            arguments = to_json(arguments, separators=COMPACT) if call.text is None else call.text
        elif not arguments and call.text is not None:
            try:
                arguments = json.loads(call.text)
            except ValueError:
                raise FormatRefused(
                    f"llama-server refuses the call to {call.name[:100]!r}: its arguments are not JSON"
                ) from None
        shaped = {"type": "function", "function": {"name": call.name, "arguments": arguments}}
        return shaped | {"id": call.id} if call.id else shaped


def _texts(message: Message) -> list[str]:
    return [str(part) for part in message.parts if type(part) is str or kind_of(part) == "text"]


def _has_content(message: Message) -> bool:
    texts = _texts(message)
    return any(texts) or (message.listed and bool(texts))


def _reasoning(message: Message) -> str:
    return (message.reasoning or "") if message.reasoning_key == "reasoning_content" else ""
