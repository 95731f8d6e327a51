"""The conformance scenarios. Each marks its texts with words in capitals, which must reach the prompt."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from zenbat.conversation import JsonObject

_MARK = re.compile(r"ZB[A-Z]+")
# What a mark stands for, by the way that it begins.
KINDS = {
    "ZBUSER": "user text",
    "ZBSYSTEM": "system text",
    "ZBLATE": "a later system message",
    "ZBREPLY": "assistant text",
    "ZBRESULT": "a tool result",
    "ZBTOOL": "a tool's declaration",
    "ZBCALL": "a call's arguments",
}


@dataclass(frozen=True)
class Scenario:
    name: str
    # A Chat Completions body, without `model`.
    body: JsonObject
    # The same request in the other formats.
    twins: dict[str, JsonObject] = field(default_factory=dict)
    # The counting rule that departs from serving engines here, if one does.
    departure: str | None = None
    # Set where the rule applies only to formats that give this other body the same prompt.
    departs_if_same_as: JsonObject | None = None

    @property
    def marks(self) -> dict[str, str]:
        """Each mark, and the kind of text that holds it."""
        marks = _MARK.findall(json.dumps(self.body))
        return {mark: kind for mark in marks for start, kind in KINDS.items() if mark.startswith(start)}


def _turn(role: str, content: Any, **fields: Any) -> JsonObject:
    return {"role": role, "content": content, **fields}


def _parts(*texts: str, kind: str = "text") -> list[JsonObject]:
    return [{"type": kind, "text": text} for text in texts]


def _chat(*messages: JsonObject, **fields: Any) -> JsonObject:
    return {"messages": list(messages), **fields}


def _tool(name: str, **fields: Any) -> JsonObject:
    return {"type": "function", "function": {"name": name, **fields}}


def _calls(*arguments: object, **fields: Any) -> JsonObject:
    # Some formats take only ids of nine letters and digits.
    calls = [
        {"id": f"call0000{number}", "type": "function", "function": {"name": "get_weather", "arguments": given}}
        for number, given in enumerate(arguments, 1)
    ]
    return _turn("assistant", "", tool_calls=calls, **fields)


def _result(content: Any, number: int = 1) -> JsonObject:
    return _turn("tool", content, tool_call_id=f"call0000{number}")


_SYSTEM = _turn("system", "Be brief. ZBSYSTEMA")
_LATE = _turn("system", "Now answer in French. ZBLATEA")
_MERGED = _turn("system", f"{_SYSTEM['content']}\n\n{_LATE['content']}")
_ASK = _turn("user", "What is the weather in Bilbao? ZBUSERA")
_REPLY = _turn("assistant", "It is raining. ZBREPLYA")
_AGAIN = _turn("user", "And tomorrow? ZBUSERB")
_USER_PARTS = ("First part. ZBUSERA", "Second part. ZBUSERB")
_SYSTEM_PARTS = ("First rule. ZBSYSTEMA", "Second rule. ZBSYSTEMB")
_RESULT_PARTS = _parts("Rain. ZBRESULTA", "Wind. ZBRESULTB")
_HISTORY = [
    _turn(role, f"Turn {letter}. {mark}TURN{letter}")
    for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    for role, mark in (("user", "ZBUSER"), ("assistant", "ZBREPLY"))
]

_ABOUT = "Gives the weather. ZBTOOLABOUT"
_SCHEMA = {
    "type": "object",
    "properties": {"ZBTOOLCITY": {"type": "string", "description": "A city, such as 東京 or São Paulo."}},
    "required": ["ZBTOOLCITY"],
}
_WEATHER = _tool("get_weather", description=_ABOUT, parameters=_SCHEMA)
_ANTHROPIC_WEATHER = {"name": "get_weather", "description": _ABOUT, "input_schema": _SCHEMA}
_CLOCK = _tool("ZBTOOLCLOCK", description="Gives the time.", parameters={"type": "object", "properties": {}})
_ARGUMENTS = {"city": "Bilbao ZBCALLA", "days": 2, "metric": True}
_CALL = _calls(json.dumps(_ARGUMENTS))
_RAIN = "Rain, 14 °C. ZBRESULTA"
_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
_IMAGE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{_PIXEL}"}}

_MOVED = "system text that the template would lose moves into the first system message"
_DEVELOPER = "`developer` is `system`, and stays in its place"


def _loop(*turns: JsonObject) -> JsonObject:
    return _chat(_ASK, *turns, tools=[_WEATHER])


def _anthropic_loop(result: Any) -> JsonObject:
    call = {"type": "tool_use", "id": "call00001", "name": "get_weather", "input": _ARGUMENTS}
    answer = {"type": "tool_result", "tool_use_id": "call00001", "content": result}
    return _chat(_ASK, _turn("assistant", [call]), _turn("user", [answer]), tools=[_ANTHROPIC_WEATHER])


def _late(name: str, body: JsonObject, merged: JsonObject) -> Scenario:
    return Scenario(name, body, {"messages": body}, _MOVED, merged)


SCENARIOS = (
    Scenario("user", _chat(_ASK), {"messages": _chat(_ASK), "responses": {"input": _ASK["content"]}}),
    Scenario(
        "system",
        _chat(_SYSTEM, _ASK),
        {
            "messages": _chat(_ASK, system=_SYSTEM["content"]),
            "responses": {"instructions": _SYSTEM["content"], "input": [_ASK]},
        },
    ),
    Scenario("multi_turn", _chat(_ASK, _REPLY, _AGAIN), {"messages": _chat(_ASK, _REPLY, _AGAIN)}),
    Scenario("long_history", _chat(*_HISTORY, _ASK)),
    Scenario("long_text", _chat(_turn("user", f"ZBUSERA {'and so on, ' * 300}ZBUSERB {'and on, ' * 300}ZBUSERC"))),
    Scenario("odd_text", _chat(_turn("user", ' ZBUSERA 你好 e\u0301 🙂\r\n\t"<b>&{{ x }}\\ 1234567 ZBUSERB\n'))),
    Scenario("consecutive_users", _chat(_ASK, _AGAIN)),
    Scenario("final_assistant", _chat(_ASK, _REPLY)),
    Scenario("no_generation_prompt", _chat(_ASK, _REPLY, add_generation_prompt=False)),
    Scenario("named_user", _chat(_ASK | {"name": "ana"})),
    Scenario(
        "user_parts",
        _chat(_turn("user", _parts(*_USER_PARTS))),
        {
            "messages": _chat(_turn("user", _parts(*_USER_PARTS))),
            "responses": {"input": [_turn("user", _parts(*_USER_PARTS, kind="input_text"))]},
        },
    ),
    Scenario("system_parts", _chat(_turn("system", _parts(*_SYSTEM_PARTS)), _ASK)),
    Scenario("assistant_parts", _chat(_ASK, _turn("assistant", _parts("Rain. ZBREPLYA", "Wind. ZBREPLYB")), _AGAIN)),
    _late("system_twice", _chat(_SYSTEM, _LATE, _ASK), _chat(_MERGED, _ASK)),
    _late("system_late", _chat(_SYSTEM, _ASK, _REPLY, _LATE, _AGAIN), _chat(_MERGED, _ASK, _REPLY, _AGAIN)),
    _late("system_late_without_first", _chat(_ASK, _REPLY, _LATE, _AGAIN), _chat(_LATE, _ASK, _REPLY, _AGAIN)),
    _late("system_last", _chat(_SYSTEM, _ASK, _LATE), _chat(_MERGED, _ASK)),
    Scenario("developer", _chat(_SYSTEM | {"role": "developer"}, _ASK), departure=_DEVELOPER),
    Scenario("developer_late", _chat(_ASK, _REPLY, _LATE | {"role": "developer"}, _AGAIN), departure=_DEVELOPER),
    # Reasoning has no mark: a format may drop it on purpose.
    Scenario("old_reasoning", _chat(_ASK, _REPLY | {"reasoning_content": "Look outside."}, _AGAIN)),
    Scenario("thinking_off", _chat(_ASK, chat_template_kwargs={"enable_thinking": False})),
    Scenario("effort_high", _chat(_ASK, reasoning_effort="high")),
    Scenario("tool", _loop(), {"messages": _chat(_ASK, tools=[_ANTHROPIC_WEATHER])}),
    Scenario("tools_and_system", _chat(_SYSTEM, _ASK, tools=[_WEATHER, _CLOCK])),
    Scenario("tool_call", _loop(_CALL, _result(_RAIN)), {"messages": _anthropic_loop(_RAIN)}),
    Scenario("tool_call_answered", _loop(_CALL, _result(_RAIN), _REPLY, _AGAIN)),
    Scenario("tool_call_with_reasoning", _loop(_CALL | {"reasoning_content": "Ask the tool."}, _result(_RAIN))),
    Scenario("result_parts", _loop(_CALL, _result(_RESULT_PARTS)), {"messages": _anthropic_loop(_RESULT_PARTS)}),
    Scenario(
        "results_out_of_order",
        _loop(_calls('{"city": "ZBCALLA"}', '{"city": "ZBCALLB"}'), _result("Sun. ZBRESULTB", 2), _result(_RAIN)),
    ),
    Scenario("broken_arguments", _loop(_calls('{"city": "Bil'), _result(_RAIN))),
    Scenario(
        "object_arguments",
        _loop(_calls(_ARGUMENTS), _result(_RAIN)),
        departure="arguments may be an object as well as a JSON string",
    ),
    Scenario("null_result", _loop(_CALL, _result(None)), departure="a null tool result is an empty one"),
    Scenario(
        "tool_without_description",
        _chat(_ASK, tools=[_tool("get_weather", parameters=_SCHEMA)]),
        departure="no null description or parameters is added to a tool",
    ),
    Scenario(
        "empty_messages",
        _chat(_turn("system", ""), _ASK, _turn("assistant", "")),
        departure="a message with no content adds nothing",
    ),
    Scenario(
        "image",
        _chat(_turn("user", [*_parts(_ASK["content"]), _IMAGE])),
        departure="an image adds one token for each square of 28 pixels, on every model",
    ),
)

TEXTS = {
    "plain": "Hello, world. It's 12345.67!",
    "multilingual": "Kaixo! 你好世界 こんにちは Привет مرحبا e\u0301 🙂",
    "code": "def f(x):\r\n\treturn {'a': x}  # done\n\n\n",
}
