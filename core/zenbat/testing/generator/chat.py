"""Chat Completions requests."""

from typing import Any

from zenbat.conversation import JsonObject
from zenbat.testing.generator import values
from zenbat.testing.generator.dice import Dice
from zenbat.testing.generator.values import text


def chat_request(dice: Dice) -> JsonObject:
    names = values.tool_names(dice)
    messages = dice.some(_system, 0, 3 if dice.odd(25) else 1)
    for step in values.steps(dice, calls=bool(names) or dice.odd(15)):
        if step == "calls":
            messages += _legacy_call(dice) if dice.odd(6) else _calls(dice, names or ["undeclared"])
        else:
            messages.append(_user(dice) if step == "user" else _assistant(dice))
    body: JsonObject = {"messages": dice.disturbed(messages, _stray)}
    if names:
        named = {"type": "function", "function": {"name": names[0]}}
        body["tools"] = [_tool(dice, name) for name in names]
        body |= dice.maybe(25, tool_choice=dice.pick("auto", "auto", "none", "required", named))
        body |= dice.maybe(10, parallel_tool_calls=False)
    else:
        body |= dice.oddly(4, tools=dice.pick(None, [])) | dice.oddly(4, functions=[values.function(dice, "legacy")])
    if body["messages"][-1]["role"] == "assistant":
        body |= dice.maybe(60, add_generation_prompt=False, **dice.maybe(50, continue_final_message=True))
    answer = {"type": "json_schema", "json_schema": {"name": "answer", "schema": values.schema(dice)}}
    return (
        body
        | dice.richly(15, reasoning_effort=values.effort(dice))
        | values.template_options(dice)
        | dice.oddly(6, add_generation_prompt=False)
        | dice.oddly(3, add_special_tokens=True)
        | dice.oddly(2, truncate_prompt_tokens=dice.pick(10_000, -1))
        | dice.oddly(3, documents=[{"title": "Notes", "text": text(dice)}])
        | dice.oddly(8, response_format=dice.pick({"type": "text"}, {"type": "json_object"}, answer))
        | dice.maybe(15, temperature=0.5, user="ana", stop=["END"], stream=True)
        | dice.oddly(6, verbosity="low", seed=1, metadata={"team": "a"}, prediction={"type": "content", "content": "a"})
    )


def _tool(dice: Dice, name: str) -> JsonObject:
    function = values.function(dice, name) | dice.oddly(5, examples=["one"])
    if dice.odd(10):
        del function["parameters"]
    tool = {"type": "function", "function": dice.reordered(function)}
    return dice.reordered(tool | dice.oddly(5, defer_loading=True) | dice.oddly(5, cache_control={"type": "ephemeral"}))


def _text_part(dice: Dice) -> JsonObject:
    cached = dice.pick({"cache_control": {"type": "ephemeral"}}, {"prompt_cache_breakpoint": {"mode": "explicit"}})
    return {"type": "text", "text": text(dice)} | dice.oddly(10, **cached)


def _content(dice: Dice, *odd_parts: Any, images: bool = False) -> Any:
    parts: list[Any] = dice.some(_text_part, 1, 3)
    if images and values.has_image(dice):
        url = values.image_url(dice)
        typed = {"type": "image_url", "image_url": {"url": url} | dice.maybe(20, detail="low")}
        return dice.shuffled([*parts[1:], {"image_url": url} if dice.odd(30) else typed])
    if odd_parts and dice.odd(15):
        return dice.shuffled([*parts[1:], dice.pick(*odd_parts)])
    if dice.odd(3):
        return []
    return parts if dice.chance(25) else text(dice)


def _message(dice: Dice, role: str, content: Any) -> JsonObject:
    return {"role": role, "content": content} | dice.oddly(8, name="ana")


def _system(dice: Dice) -> JsonObject:
    header = values.BILLING_HEADER + dice.pick("", "\nBe brief.")
    content = header if dice.odd(4) else _content(dice, {"type": "text", "text": header})
    if dice.chance(25):
        return _message(dice, "developer", content) | dice.oddly(5, tools=[_tool(dice, "late")])
    return _message(dice, "system", content)


def _user(dice: Dice) -> JsonObject:
    return _message(dice, "user", _content(dice, {"type": "text", "text": ""}, text(dice), images=True))


def _assistant(dice: Dice) -> JsonObject:
    thinking, refusal = {"type": "thinking", "thinking": text(dice)}, {"type": "refusal", "refusal": text(dice)}
    message = _message(dice, "assistant", None if dice.odd(5) else _content(dice, thinking, thinking, refusal))
    return (
        message
        | dice.richly(25, **{dice.pick("reasoning_content", "reasoning"): text(dice)})
        | dice.oddly(4, reasoning=dice.pick(None, "Think."))
        | dice.oddly(6, refusal=dice.pick(None, "I cannot."))
        # The SDK's dump of a reply has these.
        | dice.oddly(10, annotations=[], audio=None, function_call=None)
        | dice.oddly(6, tool_calls=dice.pick([], None))
    )


def _calls(dice: Dice, names: list[str]) -> list[JsonObject]:
    calls = values.calls(dice, names, "call_")
    message = _assistant(dice) | dice.maybe(100 if dice.is_plain else 65, content=dice.pick(None, ""))
    message["tool_calls"] = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": values.argument_text(dice)}}
        | dice.oddly(10, index=0)
        for id, name in calls
    ]
    if dice.chance(15):
        del message["content"]
    results = [
        {"role": "tool", "tool_call_id": id, "content": _result(dice, name)} | dice.maybe(15, name=name)
        for id, name in (dice.shuffled(calls) if dice.chance(30) else calls)
    ]
    return [message, *results]


def _result(dice: Dice, name: str) -> Any:
    if dice.chance(20):
        return values.argument_text(dice)
    return _content(dice, {"type": "tool_reference", "name": name}, images=dice.odd(50))


def _legacy_call(dice: Dice) -> list[JsonObject]:
    call = {"name": "legacy", "arguments": values.argument_text(dice)}
    return [
        {"role": "assistant", "content": dice.pick(None, "Let me see."), "function_call": call},
        {"role": "function", "name": "legacy", "content": text(dice)},
    ]


def _stray(dice: Dice) -> JsonObject:
    if dice.chance(10):
        return {"role": "tool", "tool_call_id": "unknown00", "content": text(dice)}
    return dict(dice.pick(_system, _system, _system, _user, _assistant)(dice))
