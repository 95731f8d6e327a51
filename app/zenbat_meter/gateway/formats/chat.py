"""/v1/chat/completions"""

from zenbat import JsonObject
from zenbat_meter.gateway.events import Event, write_event
from zenbat_meter.gateway.formats.reading import OpenAIReading, as_object, objects
from zenbat_meter.gateway.order import Order
from zenbat_meter.pricing import Usage


class ChatReading(OpenAIReading):
    format = "chat"
    input_field, output_field = "prompt_tokens", "completion_tokens"

    def __init__(self, order: Order) -> None:
        super().__init__(order)
        self._finished: set[str] = set()
        self._last_sent: JsonObject = {}
        self._usage_chunk: JsonObject | None = None

    def read_reply(self, reply: JsonObject) -> None:
        self.usage = self.find_usage(reply)
        for index, choice in enumerate(objects(reply.get("choices"))):
            self._read_message(str(index), as_object(choice.get("message")))

    def read_event(self, event: Event, value: JsonObject) -> bytes:
        choices, pieces_before = objects(value.get("choices")), self.pieces
        for choice in choices:
            index = str(choice.get("index"))
            self._read_message(index, as_object(choice.get("delta")))
            if choice.get("finish_reason"):
                self._finished.add(index)
        self.stopped = len(self._finished) >= self.order.choices
        if value.get("usage"):
            self.usage = self.find_usage(value)
            if not choices:
                self._usage_chunk = value
                return b""
        elif self.usage and self.pieces > pieces_before:
            # That was a running total, and this output has outdated it.
            self.early_usage, self.usage = self.usage, None
        self._last_sent = value
        return event.raw

    def ending(self, usage: Usage | None) -> bytes:
        done = b"data: [DONE]\n\n"
        if usage is None or usage == self.find_usage(self._last_sent):
            return done
        chunk = self._usage_chunk or {name: self._last_sent.get(name) for name in ("id", "object", "created", "model")}
        self.put_usage(chunk, usage)
        # A client that did not ask for this chunk may read `choices[0]` of every one.
        chunk["choices"] = [] if self.order.expects_usage else [{"index": 0, "delta": {}, "finish_reason": None}]
        return write_event(chunk) + done

    def _read_message(self, choice: str, message: JsonObject) -> None:
        self.note((choice, "reasoning"), message.get("reasoning") or message.get("reasoning_content"))
        self.note((choice, "content"), message.get("content"))
        self.note((choice, "refusal"), message.get("refusal"))
        calls = objects(message.get("tool_calls"))
        if legacy := message.get("function_call"):
            calls.append({"function": legacy})
        for position, call in enumerate(calls):
            for part in ("name", "arguments"):
                place = (choice, str(call.get("index", position)), part)
                self.note(place, as_object(call.get("function")).get(part))
