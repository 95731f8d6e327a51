"""What llama-server learns about a template by trying it, and then shapes each request by."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from zenbat.conversation import JsonObject
from zenbat.errors import FormatRefused
from zenbat.templates.llama_cpp.dialect import TrialArguments

_MARK = "zb9q"
_TAG = r"(?:<[^>]*>|\[[^\]]*\])"
_USER = {"role": "user", "content": "Text"}
_REPLY = {"role": "assistant", "content": "Reply"}
_SCHEMA = {"type": "object", "properties": {"arg": {"type": "string", "description": "Text"}}, "required": ["arg"]}
_TOOL = {"type": "function", "function": {"name": "tool1", "description": "Text", "parameters": _SCHEMA}}


class _Text(str):
    """Notes whether a template takes it for a list."""

    is_listed = False

    def __iter__(self) -> Iterator[str]:
        self.is_listed = True
        raise TypeError("a string is not a list")

    def __getitem__(self, index: Any) -> str:
        self.is_listed |= isinstance(index, int)
        return super().__getitem__(index)


class _Message(dict[str, str]):
    is_read = False

    def __getitem__(self, key: str) -> str:
        self.is_read |= key == "content"
        return super().__getitem__(key)


class Abilities:
    def __init__(self, render: Callable[[JsonObject], str]) -> None:
        self._render = render
        self.takes_strings = self._try(_USER | {"content": (text := _Text("Text"))}, tools=[None]) is not None
        self.takes_lists = text.is_listed
        system = _Message(role="system", content=_MARK)
        self.takes_system = _MARK in (self._try(system, _USER, tools=[]) or "") or system.is_read

    def _try(self, *messages: JsonObject, **variables: Any) -> str | None:
        try:
            return self._render({"messages": list(messages), "add_generation_prompt": True, **variables})
        except FormatRefused:
            return None

    @cached_property
    def takes_objects(self) -> bool:
        """As a call's arguments."""
        function = {"name": "tool1", "arguments": TrialArguments(arg=_MARK)}
        call = _REPLY | {"content": "", "tool_calls": [{"id": "call00001", "type": "function", "function": function}]}
        result = {"role": "tool", "content": "Text", "tool_call_id": "call00001"}
        return _MARK in (self._try(_USER, call, result, _REPLY, _USER, tools=[_TOOL]) or "")

    @cached_property
    def thinking_tags(self) -> tuple[str, str] | None:
        """What stands before and after a reply's reasoning, if the template shows it."""
        reply = _REPLY | {"reasoning_content": _MARK}
        prompt = self._try(_USER, reply, add_generation_prompt=False, enable_thinking=True) or ""
        found = re.search(rf"({_TAG}\s*)?{_MARK}(\s*{_TAG}\s*)", prompt, re.ASCII)
        return found and (found[1] or "", found[2])

    @cached_property
    def switches_thinking(self) -> bool:
        """Whether the switch adds something to the prompt's end."""
        off, on = (self._try(_USER, enable_thinking=value) or "" for value in (False, True))
        return any(
            one and one[-64:] in other and other.rpartition(one[-64:])[2].strip()
            for one, other in ((on, off), (off, on))
        )
