"""/v1/chat/completions"""

from zenbat import JsonObject
from zenbat_meter.gateway.events import Event, write_event
from zenbat_meter.gateway.formats.reader import OpenAIReader, as_object, objects, usage_of
from zenbat_meter.gateway.request import ModelRequest
from zenbat_meter.pricing import Usage

# A chunk's field, and the option that asks for it.
_RUNNING_REPORTS = frozendict(usage="continuous_usage_stats", timings="timings_per_token")


class ChatReader(OpenAIReader):
    input_field, output_field = "prompt_tokens", "completion_tokens"

    def __init__(self, request: ModelRequest) -> None:
        super().__init__(request)
        self._finished: set[str] = set()
        self._last_sent: JsonObject = {}
        self._usage_chunk: JsonObject = {}

    def read_reply(self, reply: JsonObject) -> None:
        for index, choice in enumerate(objects(reply.get("choices"))):
            self._read_message(str(index), as_object(choice.get("message")))
        self.report(self.find_usage(reply))

    def read_event(self, event: Event, value: JsonObject) -> bytes:
        choices = objects(value.get("choices"))
        for choice in choices:
            index = str(choice.get("index"))
            self._read_message(index, as_object(choice.get("delta")))
            if choice.get("finish_reason"):
                self._finished.add(index)
        self.stopped = len(self._finished) >= self.request.choices
        if not (value.get("usage") or value.get("timings")):
            self._last_sent = value
            return event.raw
        self.report(self.find_usage(value) or _read_timings(as_object(value.get("timings"))))
        if not choices and value.get("usage"):
            self._usage_chunk = value
            return b""
        self._last_sent, self._usage_chunk = value, {}
        # Clients that add up every chunk's usage must not get the running totals that we asked for.
        unwanted = [field for field, wish in _RUNNING_REPORTS.items() if wish not in self.request.reports_wanted]
        return write_event({name: item for name, item in value.items() if name not in unwanted})

    def ending(self, usage: Usage | None) -> bytes:
        done = b"data: [DONE]\n\n"
        if usage is None:
            return done
        kept = ("id", "object", "created", "model", "usage")
        chunk = self._usage_chunk or {name: self._last_sent.get(name) for name in kept}
        self.put_usage(chunk, usage)
        # A client that did not ask for this chunk may read `choices[0]` of every one.
        asked = "include_usage" in self.request.reports_wanted
        chunk["choices"] = [] if asked else [{"index": 0, "delta": {}, "finish_reason": None}]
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


def _read_timings(timings: JsonObject) -> Usage | None:
    """llama.cpp's running totals. Its `prompt_n` is the uncached part."""
    match timings:
        case {"cache_n": int(cached), "prompt_n": int(uncached), "predicted_n": output}:
            return usage_of(cached + uncached, cached, output)
    return None
