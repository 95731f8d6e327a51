"""The conformance scenarios. Each marks its texts with words in capitals, which must reach the prompt."""

import json
import re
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


def marks(body: JsonObject) -> dict[str, str]:
    """Each mark, and the kind of text that holds it."""
    found = _MARK.findall(json.dumps(body))
    return {mark: kind for mark in found for start, kind in KINDS.items() if mark.startswith(start)}


def _turn(role: str, content: Any, **fields: Any) -> JsonObject:
    return {"role": role, "content": content, **fields}


def _parts(*texts: str) -> list[JsonObject]:
    return [{"type": "text", "text": text} for text in texts]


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
_CLOCK = _tool("ZBTOOLCLOCK", description="Gives the time.", parameters={"type": "object", "properties": {}})
_ARGUMENTS = {"city": "Bilbao ZBCALLA", "days": 2, "metric": True}
_CALL = _calls(json.dumps(_ARGUMENTS))
_RAIN = "Rain, 14 °C. ZBRESULTA"
_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
_IMAGE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{_PIXEL}"}}


def _loop(*turns: JsonObject) -> JsonObject:
    return _chat(_ASK, *turns, tools=[_WEATHER])


# Chat Completions bodies, without `model`.
SCENARIOS = frozendict(
    user=_chat(_ASK),
    system=_chat(_SYSTEM, _ASK),
    multi_turn=_chat(_ASK, _REPLY, _AGAIN),
    long_history=_chat(*_HISTORY, _ASK),
    long_text=_chat(_turn("user", f"ZBUSERA {'and so on, ' * 300}ZBUSERB {'and on, ' * 300}ZBUSERC")),
    odd_text=_chat(_turn("user", ' ZBUSERA 你好 e\u0301 🙂\r\n\t"<b>&{{ x }}\\ 1234567 ZBUSERB\n')),
    consecutive_users=_chat(_ASK, _AGAIN),
    final_assistant=_chat(_ASK, _REPLY),
    no_generation_prompt=_chat(_ASK, _REPLY, add_generation_prompt=False),
    named_user=_chat(_ASK | {"name": "ana"}),
    user_parts=_chat(_turn("user", _parts(*_USER_PARTS))),
    system_parts=_chat(_turn("system", _parts(*_SYSTEM_PARTS)), _ASK),
    assistant_parts=_chat(_ASK, _turn("assistant", _parts("Rain. ZBREPLYA", "Wind. ZBREPLYB")), _AGAIN),
    system_twice=_chat(_SYSTEM, _LATE, _ASK),
    system_late=_chat(_SYSTEM, _ASK, _REPLY, _LATE, _AGAIN),
    system_late_without_first=_chat(_ASK, _REPLY, _LATE, _AGAIN),
    system_last=_chat(_SYSTEM, _ASK, _LATE),
    developer=_chat(_SYSTEM | {"role": "developer"}, _ASK),
    developer_late=_chat(_ASK, _REPLY, _LATE | {"role": "developer"}, _AGAIN),
    # Reasoning has no mark: a format may drop it on purpose.
    old_reasoning=_chat(_ASK, _REPLY | {"reasoning_content": "Look outside."}, _AGAIN),
    thinking_off=_chat(_ASK, chat_template_kwargs={"enable_thinking": False}),
    effort_high=_chat(_ASK, reasoning_effort="high"),
    tool=_loop(),
    tools_and_system=_chat(_SYSTEM, _ASK, tools=[_WEATHER, _CLOCK]),
    tool_call=_loop(_CALL, _result(_RAIN)),
    tool_call_answered=_loop(_CALL, _result(_RAIN), _REPLY, _AGAIN),
    tool_call_with_reasoning=_loop(_CALL | {"reasoning_content": "Ask the tool."}, _result(_RAIN)),
    result_parts=_loop(_CALL, _result(_RESULT_PARTS)),
    results_out_of_order=_loop(
        _calls('{"city": "ZBCALLA"}', '{"city": "ZBCALLB"}'), _result("Sun. ZBRESULTB", 2), _result(_RAIN)
    ),
    broken_arguments=_loop(_calls('{"city": "Bil'), _result(_RAIN)),
    object_arguments=_loop(_calls(_ARGUMENTS), _result(_RAIN)),
    null_result=_loop(_CALL, _result(None)),
    tool_without_description=_chat(_ASK, tools=[_tool("get_weather", parameters=_SCHEMA)]),
    empty_messages=_chat(_turn("system", ""), _ASK, _turn("assistant", "")),
    image=_chat(_turn("user", [*_parts(_ASK["content"]), _IMAGE])),
)

TEXTS = {
    "plain": "Hello, world. It's 12345.67!",
    "multilingual": "Kaixo! 你好世界 こんにちは Привет مرحبا e\u0301 🙂",
    "code": "def f(x):\r\n\treturn {'a': x}  # done\n\n\n",
}
