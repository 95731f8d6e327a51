"""Makes a shorter request from one that has been read, and leaves all the rest of it as it was."""

from collections.abc import Container, Iterable, Iterator, Mapping
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

from zenbat.conversation import Format, JsonObject
from zenbat.requests.marks import objects
from zenbat.requests.sdk import plain

# The first that a request sets is the room for its reply.
REPLY_FIELDS = ("max_completion_tokens", "max_output_tokens", "max_tokens")

type _Keys = tuple[str | int, ...]


class ResultText(NamedTuple):
    """A text in a tool's result. `keys` lead to it from the item `origin` of the history."""

    origin: int
    keys: _Keys
    text: str


class SentHistory:
    """The list of messages or items in a body that a reader has taken."""

    def __init__(self, body: JsonObject, format: Format) -> None:
        self.key = "input" if format == "responses" else "messages"
        sent = body.get(self.key) or []
        self._is_text = isinstance(sent, str)
        self._items: list[JsonObject] = [{"role": "user"}] if self._is_text else sent

    def __len__(self) -> int:
        return len(self._items)

    def path(self, origin: int, keys: _Keys = ()) -> str:
        steps = [f"[{key}]" if isinstance(key, int) else f".{key}" for key in (origin, *keys)]
        return self.key if self._is_text else "".join([self.key, *steps])

    def label(self, origin: int) -> str:
        """The role or type of an item that gave no message."""
        return str(self._items[origin].get("role") or self._items[origin]["type"])

    def result_texts(self, origin: int) -> list[ResultText]:
        """For an item that gave a tool message."""
        item = self._items[origin]
        if self.key == "input":
            found = list(_texts(item.get("output"), ("output",)))
        elif item["role"] != "user":
            found = list(_texts(item.get("content"), ("content",)))
        else:
            results = [(at, block) for at, block in objects(item["content"]) if block["type"] == "tool_result"]
            found = [text for at, block in results for text in _texts(block.get("content"), ("content", at, "content"))]
        return [ResultText(origin, keys, text) for keys, text in found]

    def edited(self, request: Any, dropped: Container[int], texts: Iterable[ResultText]) -> Any:
        """`request` is the body, or what it was made from. The answer shares every unchanged item with it."""
        if isinstance(request, Mapping):
            return {**request, self.key: self.edited(list(request[self.key]), dropped, texts)}
        items = list(request)
        for origin, keys, text in texts:
            if items[origin] is request[origin]:
                items[origin] = plain(items[origin])
            reduce(getitem, keys[:-1], items[origin])[keys[-1]] = text
        return [item for origin, item in enumerate(items) if origin not in dropped]


def _texts(content: object, keys: _Keys) -> Iterator[tuple[_Keys, str]]:
    match content:
        case str():
            yield keys, content
        case list():
            for position, part in enumerate(content):
                yield from _texts(part, (*keys, position))
        case {"type": "text" | "input_text" | "output_text", "text": str(text)}:
            yield (*keys, "text"), text
