"""Anthropic Messages requests."""

from typing import Any

from zenbat.conversation import JsonObject
from zenbat.testing.generator import values
from zenbat.testing.generator.dice import Dice
from zenbat.testing.generator.values import text

_THINKING = (
    {"type": "adaptive"},
    {"type": "adaptive", "display": "omitted"},
    {"type": "disabled"},
    {"type": "disabled"},
    {"type": "between_tools"},
    {"type": "enabled", "budget_tokens": 1024},
)


def messages_request(dice: Dice) -> JsonObject:
    names = values.tool_names(dice)
    messages = []
    for step in values.steps(dice, calls=bool(names) or dice.odd(15)):
        if step == "calls":
            messages += _calls(dice, names or ["undeclared"])
        else:
            messages.append(_user(dice) if step == "user" else _assistant(dice))
        # Claude Code sends its reminders so.
        if step != "assistant" and dice.rich(10):
            messages.append(_system(dice) | dice.maybe(20, output_config={"effort": "low"}))
        if step == "user" and dice.odd(15):
            messages.append(_tool_changes(dice, names))
    stray = dice.pick(_system, _user, _assistant)
    body: JsonObject = {"messages": dice.disturbed(messages, stray), "max_tokens": 2048}
    if names:
        choice = dice.pick({"type": "auto"}, {"type": "any"}, {"type": "none"}, {"type": "tool", "name": names[0]})
        body["tools"] = [_tool(dice, name) for name in names]
        body["tools"] += [{"type": "web_search_20250305", "name": "web_search", "max_uses": 8}] * dice.odd(4)
        body |= dice.maybe(20, tool_choice=choice | dice.maybe(20, disable_parallel_tool_use=True))
    else:
        body |= dice.oddly(6, tools=[])
    answer = {"type": "json_schema", "schema": values.schema(dice)}
    effort = dice.pick("xhigh", "max") if dice.odd(40) else dice.pick("high", "low", "medium")
    return (
        body
        | dice.maybe(60, system=_system(dice)["content"])
        | dice.richly(25, thinking=dict(dice.pick(*_THINKING)))
        | dice.richly(20, output_config=dice.maybe(90, effort=effort) | dice.oddly(30, format=answer))
        | values.template_options(dice)
        | dice.maybe(10, context_management={"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]})
        | dice.maybe(15, metadata={"user_id": "ana"}, temperature=1, stop_sequences=["END"], stream=True)
    )


def _cached(dice: Dice) -> JsonObject:
    return dice.maybe(15, cache_control={"type": "ephemeral"} | dice.maybe(30, ttl="1h"))


def _tool(dice: Dice, name: str) -> JsonObject:
    tool = values.function(dice, name, "input_schema") | _cached(dice) | dice.oddly(8, eager_input_streaming=True)
    return dice.reordered(tool | dice.oddly(10, type="custom") | dice.oddly(5, input_examples=[{"city": "Bilbao"}]))


def _text(dice: Dice) -> JsonObject:
    return {"type": "text", "text": text(dice)} | _cached(dice) | dice.oddly(8, citations=None)


def _blocks(dice: Dice) -> list[JsonObject]:
    blocks = dice.some(_text, 0 if dice.odd(10) else 1, dice.pick(1, 3))
    if dice.odd(4):
        document = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": text(dice)}}
        found = {"type": "search_result", "source": "notes", "title": "Notes", "content": [_text(dice)]}
        blocks.append(dice.pick(document, found))
    if not values.has_image(dice):
        return blocks
    media_type, data = values.image(dice)
    image = {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}
    return dice.shuffled([*blocks[1:], image])


def _system(dice: Dice) -> JsonObject:
    header = [{"type": "text", "text": values.BILLING_HEADER + dice.pick("", "\nMore.")}] if dice.chance(30) else []
    plain = values.BILLING_HEADER + dice.pick("", "\nMore.") if dice.odd(5) else text(dice)
    return {"role": "system", "content": [*header, *dice.some(_text, 1, 3)] if dice.chance(50) else plain}


def _tool_changes(dice: Dice, names: list[str]) -> JsonObject:
    def change(dice: Dice) -> JsonObject:
        if names and dice.chance(70):
            reference = {"type": "tool_reference", "name": dice.pick(*names)}
            return {"type": dice.pick("tool_addition", "tool_removal"), "tool": reference}
        definition = _tool(dice, dice.pick("added", *names))
        return {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": definition}}

    return {"role": "system", "content": [*dice.some(change, 1, 2), *dice.some(_text, 0, 1)]}


def _user(dice: Dice) -> JsonObject:
    return {"role": "user", "content": _blocks(dice) if dice.chance(50) else text(dice)}


def _thinking(dice: Dice) -> JsonObject:
    if dice.odd(20):
        return {"type": "redacted_thinking", "data": "c2VjcmV0"}
    # With `display: "omitted"`, only the signature comes back.
    return {"type": "thinking", "thinking": "" if dice.chance(15) else text(dice), "signature": "c2lnbmVk"}


def _said(dice: Dice, least_texts: int) -> list[JsonObject]:
    if dice.is_plain:
        return dice.some(_text, least_texts, 2 * least_texts)
    return dice.some(_thinking, 0, dice.pick(0, 1, 1, 2)) + dice.some(_text, least_texts, dice.pick(1, 1, 2))


def _assistant(dice: Dice) -> JsonObject:
    if dice.odd(3):
        return {"role": "assistant", "content": [_result(dice, "toolu_unknown00", ["undeclared"])]}
    return {"role": "assistant", "content": _said(dice, 0 if dice.odd(15) else 1) if dice.chance(60) else text(dice)}


def _calls(dice: Dice, names: list[str]) -> list[JsonObject]:
    calls = values.calls(dice, names, "toolu_")
    said = _said(dice, 0)
    caller = dice.oddly(15, caller={"type": "direct"})
    said += [
        {"type": "tool_use", "id": id, "name": name, "input": values.arguments(dice)} | caller for id, name in calls
    ]
    results = [_result(dice, id, names) for id, _ in (dice.shuffled(calls) if dice.chance(30) else calls)]
    if dice.chance(12):
        results.append(_text(dice))
    return [
        {"role": role, "content": dice.shuffled(blocks) if dice.odd(15) else blocks}
        for role, blocks in (("assistant", said), ("user", results))
    ]


def _result(dice: Dice, call_id: str, names: list[str]) -> JsonObject:
    content: Any = _blocks(dice) if dice.chance(35) else text(dice)
    if dice.rich(10):
        references = dice.some(lambda dice: {"type": "tool_reference", "tool_name": dice.pick(*names)}, 1, 2)
        content = dice.shuffled(references + dice.some(_text, 0, 1))
    result = {"type": "tool_result", "tool_use_id": call_id} | dice.maybe(95, content=content)
    return result | dice.maybe(20, is_error=dice.chance(50)) | _cached(dice)
