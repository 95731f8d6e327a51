"""/v1/messages"""

import json

from zenbat import JsonObject
from zenbat_app import ApiError
from zenbat_meter.gateway.events import Event, write_event
from zenbat_meter.gateway.formats.reader import UsageReader, as_object, objects, usage_of
from zenbat_meter.gateway.request import ModelRequest
from zenbat_meter.pricing import Usage

_INPUT_FIELDS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class MessagesReader(UsageReader):
    def __init__(self, request: ModelRequest) -> None:
        super().__init__(request)
        self._input: JsonObject = {}
        self._last_delta: JsonObject | None = None

    def read_reply(self, reply: JsonObject) -> None:
        for index, block in enumerate(objects(reply.get("content"))):
            self._read_block(index, block)
        self.report(_find_usage(as_object(reply.get("usage"))))

    def read_event(self, event: Event, value: JsonObject) -> bytes:
        kind = value.get("type")
        if kind == "message_start":
            message = as_object(value.get("message"))
            self._note_input(message)
            self.report(_find_usage(self._input | {"output_tokens": 0}))
            # The SDKs add the last event's figures to this object, so it must be there.
            return write_event(value) if self.put_usage(message, self.reported or Usage()) else event.raw
        if kind == "message_delta":
            self._note_input(value)
            output = as_object(value.get("usage")).get("output_tokens")
            self.report(_find_usage(self._input | {"output_tokens": output}))
            self.stopped = bool(as_object(value.get("delta")).get("stop_reason"))
            self._last_delta = value
            return b""
        if kind == "message_stop":
            self.ended = True
            return b""
        self.part_closed |= kind == "content_block_stop"
        self._read_block(str(value.get("index")), as_object(value.get("delta") or value.get("content_block")))
        return event.raw

    def ending(self, usage: Usage | None) -> bytes:
        delta = self._last_delta or {"type": "message_delta", "delta": {}}
        self.put_usage(delta, usage or Usage())
        return write_event(delta) + write_event({"type": "message_stop"})

    def put_usage(self, holder: JsonObject, usage: Usage | None) -> bool:
        if usage is None:
            return False
        before = as_object(holder.get("usage"))
        figures = dict(zip(_INPUT_FIELDS, (usage.input - usage.cached, usage.cached, 0), strict=True))
        holder["usage"] = before | figures | {"output_tokens": usage.output}
        # The breakdown of a figure that is now 0.
        holder["usage"].pop("cache_creation", None)
        return bool(holder["usage"] != before)

    @staticmethod
    def error_body(error: ApiError) -> JsonObject:
        return {"type": "error", "error": dict(error.detail)}

    def _note_input(self, holder: JsonObject) -> None:
        """Figures in a stream are totals, and a later one replaces an earlier one."""
        given = as_object(holder.get("usage"))
        if any(given.get(name) for name in _INPUT_FIELDS):
            self._input |= {name: given[name] for name in _INPUT_FIELDS if given.get(name) is not None}

    def _read_block(self, index: int | str, block: JsonObject) -> None:
        for part in ("text", "thinking", "name", "partial_json"):
            self.note((index, part), block.get(part))
        if block.get("input"):
            self.note((index, "input"), json.dumps(block["input"], ensure_ascii=False))


def _find_usage(given: JsonObject) -> Usage | None:
    """Tokens that were written to the cache are ordinary input here."""
    parts = [given.get(name) or 0 for name in _INPUT_FIELDS]
    if any(type(part) is not int or part < 0 for part in parts):
        return None
    return usage_of(sum(parts), parts[1], given.get("output_tokens"))
