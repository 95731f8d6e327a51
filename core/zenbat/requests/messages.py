"""Anthropic Messages -> Conversation."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from zenbat.conversation import TOP_LEVEL, Conversation, JsonObject, Message, Part, ToolCall, Uncounted, kind_of
from zenbat.errors import InvalidRequest
from zenbat.images import base64_size, image_size
from zenbat.requests import known_fields as known
from zenbat.requests.builder import BILLING_HEADER, Builder, ToolEdit, check_lengths, checked_effort
from zenbat.requests.messages_schema import InnerBlock, MessagesRequest, Source, ToolChange
from zenbat.requests.schema import check, required

_CONTENT: Any = str | list[str | InnerBlock] | None
_CHOICES = {"auto": "auto", "any": "required", "none": "none"}


def read_messages(body: Mapping[str, Any], builder: Builder) -> Conversation:
    check_lengths(body, "messages")
    check(MessagesRequest, body)
    for index, message in enumerate(body["messages"], builder.start):
        role, content = message["role"], message.get("content")
        if not known.ANTHROPIC_MESSAGE.issuperset(message):
            builder.skip_unknown(message, known.ANTHROPIC_MESSAGE, f"messages[{index}]", index)
        if role not in ("user", "assistant"):
            if texts := _system_texts(builder, content, f"messages[{index}].content", index)[0]:
                builder.messages.append(Message("system", tuple(texts), index))
        elif isinstance(content, str):
            builder.messages.append(Message(role, (content,), index))
        else:
            _read_turn(builder, role, content or (), index)
    builder.end_history()

    system = body.get("system")
    texts, billing_line = ([system], "") if isinstance(system, str) else _system_texts(builder, system, "system")
    if text := "".join(texts):
        builder.add_head(text)
    for path, tool in _final_tools(body.get("tools") or [], builder.tool_edits):
        _read_tool(builder, tool, path)
    output, thinking = body.get("output_config") or {}, body.get("thinking")
    schema = (output.get("format") or {}).get("schema")
    return builder.finish(
        body,
        known.MESSAGES_REQUEST,
        format="messages",
        billing_line=billing_line,
        effort=checked_effort(output.get("effort"), "output_config.effort"),
        thinking_disabled=isinstance(thinking, dict) and thinking.get("type") in ("disabled", "between_tools"),
        tool_types=None if body.get("tools") is None and not builder.tool_edits else ("function",),
        tool_choice=_tool_choice(body.get("tool_choice")),
        response_format=schema and {"type": "json_schema", "json_schema": {"name": "json_schema", "schema": schema}},
    )


def _system_texts(builder: Builder, content: Any, parent: str, origin: int = TOP_LEVEL) -> tuple[list[str], str]:
    """Its texts, and apart from them its billing line."""
    texts: list[str] = []
    blocks: list[Any] = [content] if isinstance(content, str) else content or []
    for position, block in enumerate(blocks):
        path, kind = f"{parent}[{position}]", "text" if isinstance(block, str) else block["type"]
        if kind in ("tool_addition", "tool_removal") and origin != TOP_LEVEL:
            check(ToolChange, required(block, "tool", path), f"{path}.tool")
            builder.tool_edits.append(ToolEdit(origin, path, block))
        elif kind == "image":
            builder.skip(path, kind, origin)
        else:
            texts += _read_block(builder, block, path, origin)
    billed = [text for text in texts if text.startswith(BILLING_HEADER)]
    return [text for text in texts if text and not text.startswith(BILLING_HEADER)], "".join(billed)


def _read_turn(builder: Builder, role: str, content: Any, origin: int) -> None:
    parts: list[str] = []
    thoughts: list[str] = []
    calls: list[ToolCall] = []
    for position, block in enumerate(content):
        kind = None if isinstance(block, str) else block["type"]
        if kind == "text" and len(block) == 2 and (text := block.get("text")):
            parts.append(text)
            continue
        path = f"messages[{origin}].content[{position}]"
        if kind == "text" and not block.get("text"):
            builder.blanks.append(Uncounted(path, "an empty text block", origin))
        if kind == "tool_result" and role == "user":
            result = _read_result(builder, block.get("content"), path, origin)
            builder.messages.append(Message("tool", result, origin, False, None, (), block.get("tool_use_id") or ""))
        elif kind == "tool_use" and role == "assistant":
            # The engine makes up a missing id in this way.
            call_id = block.get("id") or f"call_{int(time.time())}"
            calls.append(builder.call(call_id, block.get("name") or "", block.get("input") or {}, path))
        elif kind == "thinking" and role == "assistant":
            thoughts += [] if block.get("thinking") is None else [block["thinking"]]
        elif kind == "tool_result":
            parts.append(f"Tool result: {block.get('content') or ''}")
        else:
            parts += [part for part in _read_block(builder, block, path, origin) if part or kind_of(part) == "image"]
            continue
        if not known.BLOCKS[kind].issuperset(block):
            builder.skip_unknown(block, known.BLOCKS[kind], path, origin)
    if parts or role == "assistant":
        listed = len(parts) > 1 or parts == [""]
        reasoning = "".join(thoughts) if thoughts else None
        builder.messages.append(Message(role, tuple(parts), origin, listed, reasoning, tuple(calls)))


def _read_result(builder: Builder, content: Any, parent: str, origin: int) -> tuple[str, ...]:
    """Its references, then its texts, then its images."""
    if isinstance(content, str):
        return (content,)
    check(_CONTENT, content, f"{parent}.content")
    references, found = [], list[str]()
    for position, block in enumerate(content or ()):
        if isinstance(block, str) or block["type"] != "tool_reference":
            # Here the engine takes a document or a search result, and drops it.
            found += _read_block(builder, block, f"{parent}.content[{position}]", origin, nested=True)
        elif name := block.get("tool_name") or block.get("name"):
            references.append(Part(name, "reference"))
    texts = [part for part in found if kind_of(part) != "image"]
    images = [part for part in found if kind_of(part) == "image"]
    return (*references, *(texts if len(texts) > 1 or any(texts) else [] if references else [""]), *images)


def _read_block(builder: Builder, block: Any, path: str, origin: int, *, nested: bool = False) -> Iterator[str]:
    """The texts and images of a block that is no call and no result."""
    if isinstance(block, str):
        yield block
        return
    kind = block["type"]
    source: Any = {}
    if kind in ("image", "document"):
        source = required(block, "source", path)
        check(Source, source, f"{path}.source")
    match kind, source.get("type"):
        case "text", _:
            yield block.get("text") or ""
        case "image", "base64":
            yield builder.image(path, origin, base64_size(required(source, "data", f"{path}.source"), path))
        case "image", "url":
            yield builder.image(path, origin, image_size(required(source, "url", f"{path}.source"), path))
        case "document", "text" if not nested:
            # A `Part` is more than a text block, which is all that llama-server reads.
            yield Part(required(source, "data", f"{path}.source"))
        case ("document", "content") | ("search_result", _) if not nested:
            parent = f"{path}.source.content" if source else f"{path}.content"
            check(_CONTENT, content := (source or block).get("content"), parent)
            for position, inner in enumerate([content] if isinstance(content, str) else content or ()):
                for part in _read_block(builder, inner, f"{parent}[{position}]", origin, nested=True):
                    yield part if isinstance(part, Part) else Part(part)
        case _ if kind.endswith("tool_use"):
            builder.skip(path, kind, origin, "assistant", block.get("id"))
            return
        case _:
            builder.skip(path, kind, origin, "tool" if kind.endswith("tool_result") else None, block.get("tool_use_id"))
            return
    if kind in known.BLOCKS:
        builder.skip_unknown(block, known.BLOCKS[kind], path, origin)


def _final_tools(declared: list[JsonObject], edits: list[ToolEdit]) -> list[tuple[str, JsonObject]]:
    """The engine writes one list of tools, as it stands after the last change."""
    tools = [(f"tools[{index}]", tool) for index, tool in enumerate(declared)]
    if not edits:
        return tools
    by_name, removed = {tool.get("name") or path: (path, tool) for path, tool in tools}, set[str]()
    for _, path, block in edits:
        change = block["tool"]
        if change["type"] == "tool_definition":
            name = required(required(change, "definition", f"{path}.tool"), "name", f"{path}.tool.definition")
            by_name[name] = f"{path}.tool.definition", change["definition"]
        elif (name := required(change, "name", f"{path}.tool")) not in by_name:
            raise InvalidRequest(f"{path}: it names the tool {name[:100]!r}, which is not declared")
        elif block["type"] == "tool_addition":
            by_name[name] = by_name[name][0], by_name[name][1] | {"defer_loading": None}
        (removed.add if block["type"] == "tool_removal" else removed.discard)(name)
    return [entry for name, entry in by_name.items() if name not in removed]


def _read_tool(builder: Builder, tool: JsonObject, path: str) -> None:
    kind, schema = tool.get("type") or "custom", tool.get("input_schema")
    schema = tool.get("inputSchema") if schema is None else schema
    if schema is None and (kind != "custom" or tool.get("name") is None):
        builder.skip(path, kind)
        return
    required(tool, "name", path)
    builder.add_tool(tool | {"parameters": schema}, path)
    builder.skip_unknown(tool, known.ANTHROPIC_TOOL, path)


def _tool_choice(choice: object) -> str | JsonObject | None:
    match choice:
        case {"type": "tool", "name": name}:
            return {"type": "function", "function": {"name": name}}
        case {"type": str(kind)}:
            return _CHOICES.get(kind)
    return None
