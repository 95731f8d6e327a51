"""Reads a caller's request, and writes the one that the upstream gets."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from zenbat import InvalidRequest, JsonObject, Registry
from zenbat.requests import parse_body
from zenbat_app.http.errors import echo
from zenbat_meter.config import CHAT, MESSAGES, RESPONSES
from zenbat_meter.gateway.upstream import Upstream

DEFAULT_BUDGET, LARGEST_BUDGET = 4096, 65_536
MOST_CHOICES = 128

# The last one that is set wins.
_BUDGET_FIELDS = {
    CHAT: ("max_tokens", "max_completion_tokens"),
    MESSAGES: ("max_tokens",),
    RESPONSES: ("max_output_tokens",),
}
# We set these or leave them out. Engines take the second row over the budget that we reserved, on any endpoint;
# `priority` would jump the engine's own queue.
_OURS = {
    *("model", "stream", "stream_options", "n", "max_tokens", "max_completion_tokens", "max_output_tokens"),
    *("n_predict", "n_cmpl", "max_new_tokens", "best_of", "sampling_params", "priority"),
}
# With these, vLLM reads input that our count does not see.
_UNSEEN_INPUT = ("chat_template", "documents", "previous_input_messages", "mm_payload")
# As template variables, these would take the place of the request's own.
_UNSEEN_VARIABLES = ("messages", "tools", "documents")

_split_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@dataclass(frozen=True)
class Order:
    endpoint: str
    upstream: Upstream
    body: bytes
    stream: bool
    choices: int
    # One of these two is 0.
    tokens: int
    calls: int
    # Whether the caller asked for a chunk that holds only the usage.
    expects_usage: bool
    # Whether it has input or output that only the upstream can count.
    opaque: bool


def read_order(raw: bytes, endpoint: str, registry: Registry, upstreams: Mapping[str, Upstream]) -> Order:
    body = parse_body(raw)
    upstream = _find_upstream(body.get("model"), endpoint, registry, upstreams)
    in_calls = upstream.offer.table.metered_in == "calls" and endpoint != RESPONSES
    if (stream := body.get("stream")) is not None and type(stream) is not bool:
        raise InvalidRequest("stream: should be true or false")
    if body.get("background") not in (None, False):
        raise InvalidRequest("background: not available, as the reply would carry no usage; use `stream`")

    names = _BUDGET_FIELDS[endpoint]
    given = {name: _whole_number(body, name, LARGEST_BUDGET) for name in names if body.get(name) is not None}
    budget = [LARGEST_BUDGET if in_calls else DEFAULT_BUDGET, *given.values()][-1]
    ours: JsonObject = {"model": upstream.model_name} | dict.fromkeys([names[0], *given], budget)
    if stream is not None:
        ours["stream"] = stream
    if stream and endpoint == CHAT:
        ours["stream_options"] = {"include_usage": True}

    choices = _whole_number(body, "n", MOST_CHOICES) if endpoint == CHAT and body.get("n") is not None else 1
    if choices > 1:
        # llama.cpp reports the usage of one choice only, so we must be able to count the rest.
        if not (upstream.counter.model.tokenizer and upstream.counter.model.template):
            raise InvalidRequest(f"n: should be 1 for {upstream.counter.model.id}; send one request for each choice")
        ours["n"] = choices

    # Every other value goes on byte for byte. Some engines match names in any letter case.
    fields = _split_fields(raw.removeprefix(codecs.BOM_UTF8))
    theirs = {name: value for name, value in fields.items() if name.casefold() not in _OURS}
    options = body.get("stream_options")
    return Order(
        endpoint,
        upstream,
        msgspec.json.encode(ours | theirs),
        bool(stream),
        choices,
        tokens=0 if in_calls else budget * choices,
        calls=choices if in_calls else 0,
        expects_usage=isinstance(options, dict) and options.get("include_usage") is True,
        opaque=_is_opaque(body),
    )


def _is_opaque(body: JsonObject) -> bool:
    variables = body.get("chat_template_kwargs")
    if isinstance(variables, dict) and any(map(variables.get, _UNSEEN_VARIABLES)):
        return True
    return any(map(body.get, _UNSEEN_INPUT)) or body.get("include_reasoning", True) is not True


def _find_upstream(name: Any, endpoint: str, registry: Registry, upstreams: Mapping[str, Upstream]) -> Upstream:
    if not isinstance(name, str):
        raise InvalidRequest("model: should be a model's id")
    upstream = upstreams.get(registry.resolve(name).id) if name in registry else None
    if upstream is None or endpoint not in upstream.offer.endpoints:
        raise InvalidRequest(f"{endpoint} is available for the models that list it; unknown model: {echo(name)}")
    return upstream


def _whole_number(body: JsonObject, name: str, largest: int) -> int:
    value = body[name]
    if type(value) is not int or not 1 <= value <= largest:
        raise InvalidRequest(f"{name}: should be a whole number from 1 to {largest}")
    return value
