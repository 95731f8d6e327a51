"""Reads a caller's request, and writes the one that the upstream gets."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from zenbat import Count, Format, InvalidRequest, JsonObject, parse_body
from zenbat_meter.config import CHAT, MESSAGES, RESPONSES
from zenbat_meter.gateway.upstream import Upstream

MOST_CHOICES = 128
# More than any open model spends on one image, however many bytes it takes.
LARGEST_IMAGE_TOKENS = 16_384

_FORMATS: frozendict[str, Format] = frozendict({CHAT: "chat", MESSAGES: "messages", RESPONSES: "responses"})
# The last one that is set wins.
_BUDGET_FIELDS = frozendict(
    {CHAT: ("max_tokens", "max_completion_tokens"), MESSAGES: ("max_tokens",), RESPONSES: ("max_output_tokens",)}
)
# We set these or leave them out. Engines take the second row over the budget that we reserved, on any endpoint;
# `priority` would jump the engine's own queue.
_OURS = {
    *("model", "stream", "stream_options", "n", "max_tokens", "max_completion_tokens", "max_output_tokens"),
    *("n_predict", "n_cmpl", "max_new_tokens", "best_of", "sampling_params", "priority", "timings_per_token"),
}
# With these, an engine's input is not the one that we count.
_UNSEEN_INPUT = (
    *("chat_template", "documents", "previous_input_messages", "mm_payload", "truncate_prompt_tokens"),
    *("prompt", "prompt_token_ids", "prompt_embeds", "input_ids", "input_embeds", "kv_transfer_params"),
    *("image_data", "audio_data", "video_data"),
)
# As template variables, these would take the place of the request's own.
_UNSEEN_VARIABLES = ("messages", "tools", "documents")

_split_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@dataclass
class ModelRequest:
    endpoint: str
    upstream: Upstream
    raw: bytes
    # The fields that go to the upstream byte for byte.
    fields: dict[str, msgspec.Raw]
    stream: bool | None
    choices: int
    budget: int
    budget_fields: list[str]
    # Those of include_usage, continuous_usage_stats and timings_per_token that the caller asked for.
    reports_wanted: set[str]
    # Its size in tokens is at most this, since a token takes at least a byte.
    largest_input: int
    # Whether our count would miss some of its input or output.
    hides_tokens: bool
    input_tokens: int | None = None

    @property
    def format(self) -> Format:
        return _FORMATS[self.endpoint]

    @property
    def calls(self) -> int:
        return self.choices if self.upstream.model.takes_calls(self.endpoint) else 0

    def take_count(self, count: Count | None) -> None:
        """Also lowers the budget to what the context has left, since engines refuse one that does not fit."""
        context = self.upstream.counter.model.context_length
        self.largest_input = min(self.largest_input, context or self.largest_input)
        if count is None:
            return
        self.input_tokens = tokens = int(count)
        self.hides_tokens |= bool(count.uncounted)
        self.largest_input = max(tokens, self.largest_input) if self.hides_tokens else tokens
        if context and tokens < context:
            self.budget = min(self.budget, context - tokens)

    def upstream_body(self) -> bytes:
        ours: JsonObject = {"model": self.upstream.model_name} | dict.fromkeys(self.budget_fields, self.budget)
        if self.stream is not None:
            ours["stream"] = self.stream
        if self.stream and self.endpoint == CHAT:
            ours["stream_options"] = {"include_usage": True}
            if self.upstream.model.table.running_usage:
                # vLLM's and SGLang's way to report on every chunk, then llama.cpp's.
                ours["stream_options"]["continuous_usage_stats"] = ours["timings_per_token"] = True
        if "timings_per_token" in self.reports_wanted:
            ours["timings_per_token"] = True
        if self.choices > 1:
            ours["n"] = self.choices
        return msgspec.json.encode(ours | self.fields)


def read_request(raw: bytes, endpoint: str, find_upstream: Callable[[str], Upstream]) -> ModelRequest:
    body = parse_body(raw)
    if not isinstance(name := body.get("model"), str):
        raise InvalidRequest("model: should be a model's id")
    upstream = find_upstream(name)
    if (stream := body.get("stream")) is not None and type(stream) is not bool:
        raise InvalidRequest("stream: should be true or false")
    if body.get("background") not in (None, False):
        raise InvalidRequest("background: not available, as the reply would carry no usage; use `stream`")

    names, most = _BUDGET_FIELDS[endpoint], upstream.model.table.max_output
    given = {name: _whole_number(body, name, most) for name in names if body.get(name) is not None}
    choices = _whole_number(body, "n", MOST_CHOICES) if endpoint == CHAT and body.get("n") is not None else 1
    # llama.cpp reports the usage of one choice only, so we must be able to count the rest.
    if choices > 1 and not upstream.has_tokenizer:
        raise InvalidRequest(f"n: should be 1 for {upstream.counter.model.id}; send one request for each choice")

    options = body.get("stream_options")
    wishes = (options if isinstance(options, dict) else {}) | {"timings_per_token": body.get("timings_per_token")}
    fields = _split_fields(raw.removeprefix(codecs.BOM_UTF8))
    return ModelRequest(
        endpoint,
        upstream,
        raw,
        # Some engines match names in any letter case.
        fields={name: value for name, value in fields.items() if name.casefold() not in _OURS},
        stream=stream,
        choices=choices,
        budget=[upstream.model.default_output(endpoint), *given.values()][-1],
        budget_fields=[names[0], *given],
        reports_wanted={name for name, wish in wishes.items() if wish is True},
        largest_input=len(raw) - _spare_image_bytes(body.get("messages") or body.get("input"), len(raw)),
        hides_tokens=_hides_tokens(body),
    )


def _hides_tokens(body: JsonObject) -> bool:
    variables = body.get("chat_template_kwargs")
    if isinstance(variables, dict) and any(map(variables.get, _UNSEEN_VARIABLES)):
        return True
    return any(map(body.get, _UNSEEN_INPUT)) or body.get("include_reasoning", True) is not True


def _spare_image_bytes(parts: Any, size: int) -> int:
    """How many more bytes the images of a list of messages or parts take than they can have tokens."""
    spare = 0
    for part in parts if size > LARGEST_IMAGE_TOKENS and isinstance(parts, list) else ():
        match part:
            case {"type": "image", "source": {"data": str(data)}} | {
                "type": "image_url" | "input_image",
                "image_url": str(data) | {"url": str(data)},
            }:
                spare += max(0, len(data) - LARGEST_IMAGE_TOKENS)
            case {"content": list(inner)} | {"output": list(inner)}:
                spare += _spare_image_bytes(inner, size)
    return spare


def _whole_number(body: JsonObject, name: str, largest: int) -> int:
    value = body[name]
    if type(value) is not int or not 1 <= value <= largest:
        raise InvalidRequest(f"{name}: should be a whole number from 1 to {largest}")
    return value
