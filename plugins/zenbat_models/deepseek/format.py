"""DeepSeek V4's prompt format. The maker publishes it as code, with no Jinja template."""

from collections.abc import Sequence

from zenbat import Conversation, JsonObject, Message, ToolCall, to_json
from zenbat_models.deepseek.texts import AFTER_TOOLS, BEFORE_TOOLS, HIGH_EFFORT, MAX_EFFORT

_GAP = "\n\n"


def render(conversation: Conversation) -> str:
    options, tools = conversation.options, conversation.tools
    thinking = _is_thinking(options)
    keep_all = bool(tools) or not options.get("drop_thinking", True)
    turns = _turns(conversation.messages)
    if tools and not any(role == "system" for role, _ in turns):
        turns.insert(0, ("system", [Message("system")]))
    last_user = max((index for index, (role, _) in enumerate(turns) if role == "user"), default=-1)

    out = ["<｜begin▁of▁sentence｜>", _preamble(options.get("reasoning_effort")) if thinking else ""]
    positions: dict[str | None, int] = {}
    for index, (role, messages) in enumerate(turns):
        message = messages[0]
        shows_reasoning = thinking and (keep_all or index >= last_user)
        if role == "assistant":
            if shows_reasoning:
                out += (message.reasoning or "", "</think>")
            out.append(_GAP.join(message.parts))
            if message.calls:
                positions = {call.id: position for position, call in enumerate(message.calls) if call.id}
                _write_calls(out, message.calls)
            out.append("<｜end▁of▁sentence｜>")
            continue
        if role == "user":
            _write_user_turn(out, messages, positions)
        else:
            out.append(_GAP.join(message.parts))
            if tools:
                out += (BEFORE_TOOLS, "\n".join([to_json(tool["function"]) for tool in tools]), AFTER_TOOLS)
                tools = []
        if index + 1 == len(turns) or turns[index + 1][0] == "assistant":
            out.append("<｜Assistant｜><think>" if shows_reasoning else "<｜Assistant｜></think>")
    return "".join(out)


def _is_thinking(options: JsonObject) -> bool:
    given = [options[key] for key in ("thinking", "enable_thinking") if key in options]
    return options.get("reasoning_effort") != "none" and (not given or any(given))


def _preamble(effort: object) -> str:
    if effort in ("minimal", "low", "medium"):
        return ""
    return MAX_EFFORT if effort == "max" else HIGH_EFFORT


def _turns(messages: Sequence[Message]) -> list[tuple[str, list[Message]]]:
    """Each run of user and tool messages is one user turn."""
    turns: list[tuple[str, list[Message]]] = []
    for message in messages:
        role = "user" if message.role == "tool" else message.role
        if role == "user" and turns and turns[-1][0] == "user":
            turns[-1][1].append(message)
        else:
            turns.append((role, [message]))
    return turns


def _write_user_turn(out: list[str], messages: list[Message], positions: dict[str | None, int]) -> None:
    """Results are put in the order of their calls, while texts keep their places."""
    results = [message for message in messages if message.role == "tool"]
    ordered = iter(sorted(results, key=lambda result: positions.get(result.call_id, 0)))
    lead = "<｜User｜>"
    for message in messages:
        if message.role == "tool":
            out += (lead, "<tool_result>", "\n".join(next(ordered).parts), "</tool_result>")
        else:
            out += (lead, _GAP.join(message.parts))
        lead = _GAP


def _write_calls(out: list[str], calls: Sequence[ToolCall]) -> None:
    out.append("\n\n<｜DSML｜tool_calls>\n")
    for call in calls:
        out.append(f'<｜DSML｜invoke name="{call.name}">\n')
        for key, value in call.arguments.items():
            is_string, text = ("true", value) if isinstance(value, str) else ("false", to_json(value))
            out += (f'<｜DSML｜parameter name="{key}" string="{is_string}">', text, "</｜DSML｜parameter>\n")
        out.append("</｜DSML｜invoke>\n" if call.arguments else "\n</｜DSML｜invoke>\n")
    out.append("</｜DSML｜tool_calls>")
