"""Finds the assistant's turns in a rendered chat, by the headers that its template writes between turns.

They are learnt once, from small samples. To render each prefix of a row would take quadratic time, and fail where a
template writes the last turn differently.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise, product, takewhile
from typing import Any

from zenbat.conversation import JsonObject
from zenbat.errors import FormatRefused

# The name serves as a call's id too, for which Mistral's templates want nine letters or digits.
_FROM, _TO, _NAME = "zbFrom", "zbTo", "zbName001"
_PARAMETERS = {"type": "object", "properties": {"key": {"type": "string", "description": "A"}}, "required": ["key"]}
_TOOL = {"type": "function", "function": {"name": _NAME, "description": "A", "parameters": _PARAMETERS}}
_TAG_OR_CHARACTER = re.compile(r"<[^<>\s]*>|\[[^][\s]*\]|.", re.DOTALL)


class TurnHeaders:
    def __init__(self, render: Callable[..., str]) -> None:
        self._render = render
        # This refuses a model that has no such template, once and not for each row.
        render(messages=[_say("user"), _say("assistant")])
        histories = [_say("user", _FROM)], [_say("system", _FROM)], [_say("user"), _call(), _say("tool", _FROM)]
        ending = self._gap([_say("user"), _say("assistant", _FROM)], add_generation_prompt=False)
        openings = [opening for opening in map(self._opening, histories) if opening.strip() not in ending]
        self._roles, headers = {"assistant"}, set()
        self._usual_prompt = self._reply_prompt([_say("user", _FROM)])
        answers = _say("assistant", _FROM), _call(_FROM)
        for answer, role, tools in product(answers, ("user", "tool", "system"), (None, [_TOOL])):
            closing = self._gap([_say("user"), answer], tools=tools).removesuffix(self._usual_prompt)
            gap = self._gap([_say("user"), answer, _say(role, _TO)], _TO, tools=tools)
            # What follows a name or a brace depends on the row.
            if gap.startswith(closing) and (header := re.split(rf"{_NAME}|\{{", gap.removeprefix(closing))[0]).strip():
                self._roles.add(role)
                headers.add(header)
        self._header = re.compile(_any_of([*headers, *openings]))
        # Some formats repeat the header within a turn, so it ends one only in a row where the assistant speaks twice.
        self._turn, self._turn_of_several = (
            re.compile(rf"(?:{_any_of(openings)})(.*?)(?={ends}|\Z)", re.DOTALL)
            for ends in (_any_of([*headers]), self._header.pattern)
        )

    def assistant_spans(self, text: str, variables: JsonObject) -> list[tuple[int, int]] | None:
        """From the end of each generation prompt to the next header. None unless that finds just its turns."""
        messages = variables["messages"]
        roles = [str(message.get("role")) for message in messages]
        after_replies = {after for role, after in pairwise(roles) if role == "assistant"}
        if not after_replies <= self._roles or any(
            self._header.search(str(message.get("content"))) for message in messages
        ):
            return None
        options = {name: value for name, value in variables.items() if name not in ("messages", "tools", "documents")}
        # It may go on past the header, to open the thoughts or to close them.
        prompt = self._reply_prompt([_say("user", _FROM)], **options) if options else self._usual_prompt
        spans = [
            (max(turn.start(1), turn.start() + len(_shared_text(prompt, turn[0][: len(prompt)]))), turn.end())
            for turn in (self._turn_of_several if "assistant" in after_replies else self._turn).finditer(text)
            if turn[1]
        ]
        return spans if len(spans) == roles.count("assistant") else None

    def _opening(self, history: list[JsonObject]) -> str:
        """What every reply to `history` starts with or, in a format with no such header, what its last turn ends in."""
        answer = _say("assistant", _TO)
        replies = [answer], [answer, _say("user")], [_call(_TO)], [answer | {"reasoning_content": _TO, "thinking": _TO}]
        gaps = [self._gap(history), *filter(None, (self._gap(history + reply, _TO) for reply in replies))]
        shared = _shared_text(*gaps)
        opening = shared.removeprefix(self._gap(history).removesuffix(self._reply_prompt(history)))
        return (opening if opening.strip() else shared).rpartition(_NAME)[2]

    def _reply_prompt(self, history: list[JsonObject], /, **options: Any) -> str:
        prompted, bare = (self._gap(history, **options | {"add_generation_prompt": opens}) for opens in (True, False))
        return prompted.removeprefix(_shared_text(prompted, bare))

    def _gap(self, messages: list[JsonObject], until: str = r"\Z", /, **options: Any) -> str:
        """What follows `_FROM`. Nothing, if the template refuses the sample or leaves its text out."""
        with suppress(FormatRefused):
            text = self._render(**{"messages": messages, "add_generation_prompt": True} | options)
            if gap := re.search(f"{_FROM}(.*?){until}", text, re.DOTALL):
                return gap[1]
        return ""


def _say(role: str, text: str = "Text") -> JsonObject:
    return {"role": role, "content": text} | ({"tool_call_id": _NAME, "name": _NAME} if role == "tool" else {})


def _call(text: str = "Text") -> JsonObject:
    call = {"id": _NAME, "type": "function", "function": {"name": _NAME, "arguments": {"key": text}}}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def _any_of(texts: Sequence[str]) -> str:
    return "|".join(map(re.escape, texts)) or "(?!)"


def shared_start[T](*sequences: Sequence[T]) -> list[T]:
    return [items[0] for items in takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))]


def _shared_text(*texts: str) -> str:
    """Their common start, which never ends inside a tag."""
    return "".join(shared_start(*map(_TAG_OR_CHARACTER.findall, texts)))
