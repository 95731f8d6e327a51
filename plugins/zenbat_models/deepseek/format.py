"""DeepSeek V4's prompt format. The maker publishes it as code, with no Jinja template."""

from collections.abc import Sequence

from zenbat import Conversation, FormatRefused, JsonObject, Message, ToolCall, kind_of, to_json
from zenbat_models.deepseek.texts import AFTER_TOOLS, BEFORE_TOOLS, HIGH_EFFORT, MAX_EFFORT

_GAP = "\n\n"
# With old reasoning, the engine drops every earlier message of another role.
_KEPT_ROLES = ("system", "user", "assistant", "latest_reminder", "direct_search_results")
_TASKS = ("action", "query", "authority", "domain", "title", "read_url")


class _Turn:
    """A message, or a run of user messages and tool results."""

    __slots__ = ("messages", "role", "task", "tools")

    def __init__(self, role: str, message: Message) -> None:
        fields = message.fields or {}
        self.role, self.messages = role, [message]
        self.task: str | None = None if message.role == "tool" else fields.get("task")
        self.tools: list[JsonObject] | None = fields.get("tools")


def render(conversation: Conversation) -> tuple[str, ...]:
    options, turns = conversation.options, _turns(conversation)
    thinking = _is_thinking(options)
    keep_all = not options.get("drop_thinking", True) or any(turn.tools for turn in turns)
    last_user = _last_user(turns)
    if thinking and not keep_all:
        turns = [turn for index, turn in enumerate(turns) if turn.role in _KEPT_ROLES or index >= last_user]
        last_user = _last_user(turns)

    out = ["<｜begin▁of▁sentence｜>", _preamble(options.get("reasoning_effort")) if thinking and turns else ""]
    positions: dict[str | None, int] = {}
    follows_task = False
    for index, (turn, following) in enumerate(zip(turns, [*turns[1:], None], strict=False)):
        message = turn.messages[0]
        shows_reasoning = thinking and (keep_all or index >= last_user)
        if turn.role == "user":
            _write_user_turn(out, turn.messages, positions)
        elif turn.role == "assistant":
            if shows_reasoning and not follows_task:
                out += (message.reasoning or "", "</think>")
            out.append(_text(message))
            if message.calls:
                positions = {call.id: position for position, call in enumerate(message.calls) if call.id}
                _write_calls(out, message.calls)
            out.append("<｜end▁of▁sentence｜>")
        else:
            _write_instructions(out, turn, conversation)
        follows_task = turn.task is not None
        if following is not None and following.role not in ("assistant", "latest_reminder"):
            continue
        if turn.task is not None:
            out.append(_task(turn.task, thinking))
        elif turn.role in ("user", "developer") or (
            turn.role == "system" and (following is None or following.role == "assistant")
        ):
            out.append("<｜Assistant｜><think>" if shows_reasoning else "<｜Assistant｜></think>")
    return tuple(out)


def _is_thinking(options: JsonObject) -> bool:
    given = [options[key] for key in ("thinking", "enable_thinking") if key in options]
    return options.get("reasoning_effort") != "none" and (not given or any(given))


def _preamble(effort: object) -> str:
    if effort in ("minimal", "low", "medium"):
        return ""
    return MAX_EFFORT if effort == "max" else HIGH_EFFORT


def _turns(conversation: Conversation) -> list[_Turn]:
    turns: list[_Turn] = []
    for message in conversation.messages:
        role = message.sent_role or message.role
        if turns and turns[-1].role == "user" and (role == "tool" or (role == "user" and turns[-1].task is None)):
            turns[-1].messages.append(message)
        else:
            turns.append(_Turn("user" if role == "tool" else role, message))
    if conversation.tools:
        if (holder := next((turn for turn in turns if turn.role == "system"), None)) is None:
            turns.insert(0, holder := _Turn("system", Message("system")))
        holder.tools = conversation.tools
    return turns


def _last_user(turns: list[_Turn]) -> int:
    return next((index for index in reversed(range(len(turns))) if turns[index].role in ("user", "developer")), -1)


def _text(message: Message) -> str:
    parts = message.parts
    if len(parts) == 1 and type(parts[0]) is str:
        return parts[0]
    if "reference" not in map(kind_of, parts):
        return ("\n" if message.role == "tool" else _GAP).join(parts)
    if message.role != "tool":
        raise FormatRefused("this model's format takes a tool reference only in a tool result")
    return _GAP.join(["[Unsupported tool_reference]" if kind_of(part) == "reference" else part for part in parts])


def _write_instructions(out: list[str], turn: _Turn, conversation: Conversation) -> None:
    message = turn.messages[0]
    opener = {"system": "", "developer": "<｜User｜>", "latest_reminder": "<｜latest_reminder｜>"}.get(turn.role)
    if opener is None or not ((text := _text(message)) or turn.role != "developer"):
        what = "an empty developer message" if opener else f"the role {turn.role[:40]!r}"
        raise FormatRefused(f"{conversation.path_of(message.origin)}: this model's format does not take {what}")
    out += (opener, text)
    if turn.tools:
        out += (BEFORE_TOOLS, "\n".join([to_json(tool.get("function")) for tool in turn.tools]), AFTER_TOOLS)


def _task(name: str, thinking: bool) -> str:
    if name not in _TASKS:
        raise FormatRefused(f"task: this model takes {', '.join(_TASKS)}")
    opener = "<｜Assistant｜><think>" if thinking else "<｜Assistant｜></think>"
    return f"{opener if name == 'action' else ''}<｜{name}｜>"


def _write_user_turn(out: list[str], messages: list[Message], positions: dict[str | None, int]) -> None:
    """Results are put in the order of their calls, while texts keep their places."""
    results = [message for message in messages if message.role == "tool"]
    ordered = iter(sorted(results, key=lambda result: positions.get(result.call_id, 0)))
    lead = "<｜User｜>"
    for message in messages:
        if message.role == "tool":
            out += (lead, "<tool_result>", _text(next(ordered)), "</tool_result>")
        else:
            out += (lead, _text(message))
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
