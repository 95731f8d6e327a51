"""/v1/responses"""

from zenbat import JsonObject
from zenbat_app import ApiError
from zenbat_meter.gateway.events import Event, write_event
from zenbat_meter.gateway.formats.reader import OpenAIReader, as_object, objects
from zenbat_meter.gateway.request import ModelRequest
from zenbat_meter.pricing import Usage


class ResponsesReader(OpenAIReader):
    input_field, output_field = "input_tokens", "output_tokens"

    def __init__(self, request: ModelRequest) -> None:
        super().__init__(request)
        self._events = 0
        self._last: JsonObject = {}

    def read_reply(self, reply: JsonObject) -> None:
        if not self.has_output:
            self._read_output(reply)
        self.report(self.find_usage(reply))

    def _read_output(self, reply: JsonObject) -> None:
        for index, item in enumerate(objects(reply.get("output"))):
            for name in ("name", "arguments", "input"):
                self.note((index, name), item.get(name))
            for part in objects(item.get("content")) or objects(item.get("summary")):
                self.note((index, "text"), part.get("text") or part.get("refusal"))

    def read_event(self, event: Event, value: JsonObject) -> bytes:
        kind = str(value.get("type"))
        if kind in ("response.completed", "response.incomplete"):
            self.read_reply(as_object(value.get("response")))
            self._last = value
            self.ended = True
            return b""
        self._events += 1
        if kind == "response.failed":
            response, upstream = as_object(value.get("response")), self.request.upstream
            self.report(self.find_usage(response))
            self.failure = write_event(upstream.own_error(502, value).reply)
            raise upstream.own_error(502, {"error": response.get("error")})
        if kind.endswith(".done"):
            self.part_closed = True
        elif kind == "response.output_item.added":
            self.note((self._events, "name"), as_object(value.get("item")).get("name"))
        elif kind.endswith(".delta"):
            self.note((kind, str(value.get("item_id")), str(value.get("output_index"))), value.get("delta"))
        return event.raw

    def ending(self, usage: Usage | None) -> bytes:
        self.put_usage(as_object(self._last.get("response")), usage)
        return write_event(self._last) if self._last else b""

    def put_usage(self, holder: JsonObject, usage: Usage | None) -> bool:
        if changed := super().put_usage(holder, usage):
            # The SDKs' type requires them.
            holder["usage"]["input_tokens_details"]["cache_write_tokens"] = 0
            holder["usage"]["output_tokens_details"] = {"reasoning_tokens": 0}
        return changed

    @staticmethod
    def error_body(error: ApiError) -> JsonObject:
        return {"error": {**error.detail, "code": None, "param": None}}

    def error_event(self, error: ApiError) -> bytes:
        """The format's own event has its fields at the top. The SDK raises only for an `error` object."""
        body = self.error_body(error)
        return write_event(body["error"] | {"type": "error", "sequence_number": self._events} | body)
