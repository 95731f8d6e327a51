"""The tools of a Responses request, as the functions that the engine shows to a model."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from zenbat.conversation import JsonObject, Part
from zenbat.requests import known_fields as known
from zenbat.requests.builder import Builder
from zenbat.requests.responses_schema import ResponsesTool
from zenbat.requests.schema import check, required

SEARCH_TOOL = "tool_search"

CUSTOM_INPUT = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The text payload for this tool."}},
    "required": ["input"],
    "additionalProperties": False,
}
_SEARCH_DESCRIPTION = "Search for tools that are not loaded yet and load the matching ones."
_SEARCH_QUERY = {
    "type": "object",
    "properties": {"query": {"type": "string", "description": "What to search the available tools for."}},
    "required": ["query"],
}
# In a search's result, a function's keys come in this order, and then any others.
_LOADED_KEYS = ("name", "parameters", "type", "allowed_callers", "async", "description", "output_schema")


class _Declared(NamedTuple):
    path: str
    tool: JsonObject
    namespace: str | None = None


def flat_name(namespace: str | None, name: str) -> str:
    return f"{namespace}__{name}" if namespace else name


def add_tools(builder: Builder, declared: list[JsonObject]) -> tuple[str, ...]:
    """Gives the types of all the tools. One from `additional_tools` replaces its namesake, or joins its namespace."""
    sent = [(False, f"tools[{index}]", tool) for index, tool in enumerate(declared)]
    sent += [(True, path, tool) for _, path, tool in builder.tool_edits]
    groups: list[list[_Declared]] = []
    namespaces: dict[str, list[_Declared]] = {}
    places: dict[object, tuple[list[_Declared], int]] = {}
    for is_added, path, tool in sent:
        members = _members(path, tool)
        name = tool["name"] if tool["type"] == "namespace" else None
        if not (is_added and name in namespaces):
            groups.append([])
        group = namespaces[name] if is_added and name in namespaces else groups[-1]
        if name is not None:
            namespaces.setdefault(name, group)
            builder.skip_unknown(tool, known.RESPONSES_TOOLS["namespace"], path)
        for member in members:
            key = member.tool["type"], member.namespace, member.tool.get("name") or member.path
            if is_added and key in places:
                places[key][0][places[key][1]] = member
            else:
                places.setdefault(key, (group, len(group)))
                group.append(member)
    for member in (member for group in groups for member in group):
        if function := _as_function(member):
            builder.add_tool(function, member.path)
            builder.skip_unknown(member.tool, known.RESPONSES_TOOLS[member.tool["type"]], member.path)
        else:
            builder.skip(member.path, member.tool["type"])
    return tuple(dict.fromkeys(tool["type"] for _, _, tool in sent))


def checked_tools(tools: Iterable[Any], parent: str) -> Iterator[tuple[str, JsonObject]]:
    for index, tool in enumerate(tools):
        check(ResponsesTool, tool, path := f"{parent}.tools[{index}]")
        yield path, tool


def loaded_tools(builder: Builder, item: JsonObject, parent: str, origin: int) -> Part:
    """What a `tool_search_output` holds: each tool that it loads, as a line of JSON."""
    lines, names = [], []
    for path, tool in checked_tools(item.get("tools") or (), parent):
        if tool["type"] == "namespace":
            builder.skip_unknown(tool, known.RESPONSES_TOOLS["namespace"], path, origin)
        for member in _members(path, tool):
            if member.tool["type"] == SEARCH_TOOL or not (function := _as_function(member)):
                builder.skip(member.path, member.tool["type"], origin)
                continue
            ordered = dict.fromkeys(_LOADED_KEYS) | function | {"strict": None, "defer_loading": None}
            written = {
                "async_" if key == "async" else key: value for key, value in ordered.items() if value is not None
            }
            lines.append(json.dumps(written, ensure_ascii=False))
            names.append(function["name"])
    return Part("\n".join(lines), "loaded_tools", {"names": names})


def _members(path: str, tool: JsonObject) -> list[_Declared]:
    if tool["type"] != "namespace":
        return [_Declared(path, tool)]
    name = required(tool, "name", path)
    return [_Declared(*member, name) for member in checked_tools(required(tool, "tools", path), path)]


def _as_function(declared: _Declared) -> JsonObject | None:
    path, tool, namespace = declared
    description = tool.get("description")
    if tool["type"] == SEARCH_TOOL and tool.get("execution") == "client":
        parameters = tool.get("parameters") or _SEARCH_QUERY
        return {"name": SEARCH_TOOL, "description": description or _SEARCH_DESCRIPTION, "parameters": parameters}
    if tool["type"] not in ("function", "custom"):
        return None
    name = flat_name(namespace, required(tool, "name", path))
    if tool["type"] == "function":
        return tool | {"name": name}
    if (rule := tool.get("format") or {}).get("type") == "grammar":
        syntax, definition = (required(rule, key, f"{path}.format") for key in ("syntax", "definition"))
        guidance = f"The `input` argument must match this {syntax} grammar:\n{definition}"
        description = f"{description}\n\n{guidance}" if description else guidance
    function = {"type": "function", "name": name, "description": description, "parameters": CUSTOM_INPUT}
    return function | {"defer_loading": tool.get("defer_loading")}
