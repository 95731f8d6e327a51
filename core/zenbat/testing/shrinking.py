"""Cuts a request down to what still shows a difference."""

from collections.abc import Callable, Iterator
from typing import Any

from zenbat.conversation import JsonObject

# Without these a request is no longer one that a client would send, and shows some other difference.
_NEEDED = frozenset(
    "arguments author call_id content definition detail execution function id image_url input input_schema max_tokens "  # noqa: SIM905
    "messages name output recipient role source summary syntax text thinking tool tool_call_id tool_name tool_use_id "
    "type url data media_type budget_tokens json_schema schema refusal".split()
)
_TEXTS = frozenset({"content", "text", "description", "reasoning", "reasoning_content", "thinking", "output", "system"})
_TEXTS |= {"instructions", "input", "refusal"}
# These hold the client's own JSON, in which any key may go.
_FREE = frozenset({"parameters", "input_schema", "schema", "chat_template_kwargs", "arguments", "input"})

type _Path = tuple[str | int, ...]
_REMOVE = sentinel("_REMOVE")


def shrink(body: JsonObject, differs: Callable[[JsonObject], bool]) -> JsonObject:
    """Drops items and fields and shortens texts until no such step keeps the difference. `body` is not changed."""
    while True:
        before, done = body, 0
        # After a step that works, the steps that came before it are not tried again until the next pass.
        while step := next(iter(list(_steps(body, (), free=False))[done:]), None):
            smaller = _with(body, *step)
            if differs(smaller):
                body = smaller
            else:
                done += 1
        if body is before:
            return body


def _steps(node: Any, path: _Path, *, free: bool) -> Iterator[tuple[_Path, Any]]:
    if isinstance(node, str):
        if path[-1] == "arguments":
            yield from ((path, simple) for simple in ("{}", '{"a": 1}') if len(simple) < len(node))
        elif (path[-1] in _TEXTS or (free and path[-1] != "type")) and node not in ("", "a"):
            half = len(node) // 2
            yield from ((path, simple) for simple in ("a", node[:half], node[half:]) if simple and simple != node)
    elif isinstance(node, list | dict):
        keys: list[Any] = list(node) if isinstance(node, dict) else list(reversed(range(len(node))))
        for key in keys:
            if isinstance(key, int):
                removable = len(node) > 1 or free
            else:
                removable = free or key not in _NEEDED or (not path and key in ("text", "thinking"))
            if removable:
                yield (*path, key), _REMOVE
        for key in keys:
            if key in ("content", "output", "system") and isinstance(node[key], list) and not free:
                yield (*path, key), "a"
            yield from _steps(node[key], (*path, key), free=free or (key in _FREE and isinstance(node[key], dict)))


def _with(node: Any, path: _Path, value: Any) -> Any:
    node = node.copy()
    if path[1:]:
        node[path[0]] = _with(node[path[0]], path[1:], value)
    elif value is _REMOVE:
        del node[path[0]]
    else:
        node[path[0]] = value
    return node
