"""Responses requests."""

from typing import Any

from zenbat.conversation import JsonObject
from zenbat.testing.generator import values
from zenbat.testing.generator.dice import Dice
from zenbat.testing.generator.values import text

_GRAMMAR = {"type": "grammar", "syntax": "lark", "definition": 'start: "*** Begin" LINE+\nLINE: /.+\\n/'}
_SERVER_TOOLS = (
    {"type": "web_search", "external_web_access": False},
    {"type": "web_search_preview"},
    {"type": "code_interpreter", "container": {"type": "auto"}},
    {"type": "web_search", "search_content_types": ["text", "image"]},
    {"type": "mcp", "server_label": "files", "connector_id": "connector_dropbox"},
)


def responses_request(dice: Dice) -> JsonObject:
    # Codex's kinds of tool and item, which some formats refuse outright.
    codex = dice.chance(30)
    tools = [_tool(dice, name, codex) for name in values.tool_names(dice)]
    if codex and dice.chance(30):
        search = {"description": text(dice), "parameters": values.schema(dice)}
        tools.append({"type": "tool_search", "execution": "client"} | dice.maybe(85, **search))
    items = dice.some(_system, 0, 3 if codex else 1)
    for step in values.steps(dice, calls=bool(tools) or dice.odd(15)):
        if step == "calls":
            items += _calls(dice, tools or [{"type": "function", "name": "undeclared"}])
        elif step == "user":
            items.append(_agent_message(dice) if codex and dice.rich(15) else _user(dice))
        else:
            items += [*dice.some(_reasoning, 0, 2 if dice.rich(50) else 0), _assistant(dice)]
    items = dice.disturbed(items, dice.pick(_system, _system, _user, _assistant, _reasoning))
    if items[-1].get("role") == "assistant" and dice.chance(40):
        items[-1]["status"] = dice.pick("in_progress", "incomplete")
    if tools and codex and dice.chance(35):
        kept = dice.between(0, len(tools) - 1)
        added = {"type": "additional_tools", "role": "developer", "tools": tools[dice.pick(kept, 0) :]}
        items.insert(dice.pick(0, dice.between(0, len(items))), added | dice.maybe(50, id="at_1"))
        tools = tools[:kept]
    body: JsonObject = {"input": text(dice) if dice.chance(6) else items}
    if tools:
        named = [{"type": "function", "name": tool["name"]} for tool in tools if tool["type"] == "function"]
        body |= dice.maybe(30, tool_choice=dice.pick("auto", "auto", "none", "required", *named[:1]))
    if dice.chance(25) if codex else dice.odd(6):
        tools.append(dict(dice.pick(*_SERVER_TOOLS)))
    answer = {"type": "json_schema", "name": "answer", "schema": values.schema(dice)}
    return (
        body
        | dice.maybe(100 if tools else 10, tools=tools)
        | dice.maybe(45, instructions=text(dice))
        | dice.richly(
            20,
            reasoning=dice.maybe(85, effort=values.effort(dice)) | dice.maybe(30, summary="auto", context="all_turns"),
        )
        | values.template_options(dice)
        | dice.oddly(12, text=dice.pick({"verbosity": "low"}, {"format": {"type": "json_object"}}, {"format": answer}))
        | dice.maybe(20, store=False, include=["reasoning.encrypted_content"], prompt_cache_key="key", stream=True)
        | dice.oddly(8, truncation=dice.pick("disabled", "auto"), safety_identifier="ana", metadata={"team": "a"})
        | dice.maybe(20 if codex else 0, client_metadata={"turn_id": "1"})
        | dice.maybe(15, parallel_tool_calls=dice.chance(50))
    )


def _tool(dice: Dice, name: str, codex: bool) -> JsonObject:
    if codex and dice.chance(35):
        members = [_callable(dice, member, codex) for member in dice.shuffled(["wait", "spawn_agent", name])]
        namespace = {"type": "namespace", "name": dice.pick(f"{name}_tools", "functions"), "description": text(dice)}
        return namespace | {"tools": members[: dice.between(1, 3)]}
    return _callable(dice, name, codex)


def _callable(dice: Dice, name: str, codex: bool) -> JsonObject:
    if codex and dice.chance(35):
        format = dice.pick(_GRAMMAR, {"type": "text"}, {"type": "grammar", "syntax": "regex", "definition": "[a-z]+"})
        custom = {"type": "custom", "name": name} | dice.maybe(85, description=text(dice))
        return custom | dice.maybe(75, format=dict(format)) | dice.oddly(15, defer_loading=True)
    function = {"type": "function"} | values.function(dice, name) | dice.oddly(8, parameters=None)
    return dice.reordered(function | dice.oddly(5, output_schema={"type": "object"}, allowed_callers=["direct"]))


def _text(dice: Dice) -> JsonObject:
    return {"type": "input_text", "text": text(dice)}


def _parts(dice: Dice, *, images: bool = True) -> list[JsonObject]:
    parts = dice.some(_text, 0 if dice.odd(6) else 1, dice.pick(1, 3))
    if images and values.has_image(dice):
        image = {"type": "input_image", "image_url": values.image_url(dice), "detail": dice.pick("auto", "high")}
        return dice.shuffled([*parts[1:], image])
    return parts


def _message(dice: Dice, role: str, parts: list[JsonObject]) -> JsonObject:
    typed = dice.maybe(60, type="message", **dice.maybe(40, id="msg_1"))
    return typed | {"role": role, "content": parts if dice.rich(60) else text(dice)}


def _system(dice: Dice) -> JsonObject:
    return _message(dice, dice.pick("developer", "system"), _parts(dice, images=False))


def _user(dice: Dice) -> JsonObject:
    return _message(dice, "user", _parts(dice))


def _agent_message(dice: Dice) -> JsonObject:
    hidden = dice.some(lambda dice: {"type": "encrypted_content", "encrypted_content": text(dice)}, 0, 1)
    return {"type": "agent_message", "author": "/root/worker", "recipient": "/root", "content": _parts(dice) + hidden}


def _assistant(dice: Dice) -> JsonObject:
    def part(dice: Dice) -> JsonObject:
        return {"type": "output_text", "text": text(dice)} | dice.maybe(
            60, annotations=[], **dice.maybe(30, logprobs=[])
        )

    parts = dice.some(part, 0 if dice.odd(8) else 1, dice.pick(1, 1, 2))
    if dice.odd(6):
        parts = [dice.pick({"type": "refusal", "refusal": "I cannot."}, _text(dice))]
    return (
        _message(dice, "assistant", parts)
        | dice.maybe(30, status="completed")
        | dice.maybe(20, phase=dice.pick("commentary", "final_answer"))
    )


def _reasoning(dice: Dice) -> JsonObject:
    def texts(kind: str) -> list[JsonObject]:
        return [{"type": kind, "text": said} for said in dice.some(text, 0, 2)]

    return (
        {"type": "reasoning", "id": "rs_1", "summary": texts("summary_text")}
        | dice.maybe(75, content=None if dice.chance(20) else texts("reasoning_text"))
        | dice.oddly(10, encrypted_content=dice.pick(None, None, "c2VjcmV0"))
    )


def _calls(dice: Dice, tools: list[JsonObject]) -> list[JsonObject]:
    pairs = [_call(dice, id, dice.pick(*tools), tools) for id, _ in values.calls(dice, [""], "call_")]
    before = [make(dice) for make, percent in ((_reasoning, 50), (_assistant, 25)) if dice.rich(percent)]
    if dice.odd(15):
        return before + [item for pair in pairs for item in pair]
    said, results = before + [call for call, _ in pairs], [result for _, result in pairs]
    return (dice.shuffled(said) if dice.odd(15) else said) + (dice.shuffled(results) if dice.chance(30) else results)


def _call(dice: Dice, call_id: str, tool: JsonObject, tools: list[JsonObject]) -> tuple[JsonObject, JsonObject]:
    """A call and its result."""
    call: JsonObject = {"call_id": call_id} | dice.maybe(40, id="fc_1", status="completed")
    if tool["type"] == "tool_search":
        declared = [tool for tool in tools if tool["type"] != "tool_search"]
        found = dice.some(lambda dice: dice.pick(_tool(dice, "found", codex=True), *declared), 0, 2)
        call["execution"] = "client"
        return (
            {"type": "tool_search_call", "arguments": values.arguments(dice)} | call,
            {"type": "tool_search_output", "tools": found} | call,
        )
    if tool["type"] == "namespace":
        call["namespace"], tool = tool["name"], dice.pick(*tool["tools"])
    output: Any = _parts(dice) if dice.rich(15) else text(dice)
    if tool["type"] == "custom":
        kind, given = "custom_tool_call", {"input": text(dice)}
    else:
        kind, given = "function_call", {"arguments": values.argument_text(dice)}
    result = {"type": f"{kind}_output", "call_id": call_id, "output": output} | dice.maybe(30, id="fco_1")
    return {"type": kind, "name": tool["name"]} | given | call, result
