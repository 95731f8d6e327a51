"""Inkling. Thinks at the effort 0.9 by default. vLLM writes this format in code, and never reads its template."""

from collections.abc import Iterator
from dataclasses import dataclass

from zenbat import (
    COMPACT,
    Checkpoint,
    Claim,
    Conversation,
    File,
    FormatRefused,
    HubRepo,
    JsonObject,
    Message,
    Model,
    Paths,
    TokenizerJson,
    Traits,
    Unavailable,
    hookimpl,
    kind_of,
    to_json,
)
from zenbat_models._hosted import hosted

REPO = HubRepo("thinkingmachines/Inkling", revision="828496eeae4c243ff1a22f7f28ff83694f2f7bc9")
TOKENIZER = REPO.file("tokenizer.json", sha256="9fb6333a7db8fe5da90728e741e4a3ee4ac2ae12c5dd4958cc6f31688787d3c2")

EFFORTS = {"none": 0.0, "minimal": 0.1, "low": 0.2, "medium": 0.7, "high": 0.9, "xhigh": 0.99, "max": 0.99}
_OPENERS = {
    "system": "<|message_system|>",
    "user": "<|message_user|>",
    "assistant": "<|message_model|>",
    "tool": "<|message_tool|>",
}
_TEXT, _END = "<|content_text|>", "<|end_message|>"


@dataclass(frozen=True)
class InklingFormat(Traits):
    files: tuple[File, ...] = ()

    keeps_billing_line = True
    is_framed = False

    def load(self, paths: Paths) -> InklingFormat:
        return self

    def __call__(self, conversation: Conversation) -> tuple[str, ...]:
        if conversation.continue_final_message:
            raise FormatRefused("continue_final_message: this model's format does not support it")
        return tuple(_write(conversation))


def _write(conversation: Conversation) -> Iterator[str]:
    messages = conversation.messages
    if tools := conversation.tools + [tool for m in messages if m.fields for tool in m.fields.get("tools", ())]:
        yield f"<|message_system|>tool_declare<|content_xml|>{_sorted_json(list(map(_declared, tools)))}{_END}"
    effort = f"<|message_system|>{_TEXT}Thinking effort level: {_effort(conversation.options)}{_END}"
    names: dict[str | None, str] = {}
    for message in messages:
        if message.role not in _OPENERS or message.sent_role == "function":
            role = message.sent_role or message.role
            raise FormatRefused(f"{conversation.path_of(message.origin)}: this model has no role {role[:40]!r}")
        if effort and message.role != "system":
            yield effort
            effort = ""
        opener, texts = _OPENERS[message.role], _texts(message)
        if message.role == "tool":
            yield from (f"{opener}{message.name or names.get(message.call_id, '')}{_TEXT}", *texts, _END)
            continue
        if message.reasoning:
            yield from (f"{opener}<|content_thinking|>", message.reasoning, _END)
        for text in texts:
            yield from (opener + _TEXT, text, _END)
        for call in message.calls:
            if call.id:
                names[call.id] = call.name
            written = f'{{"name":{to_json(call.name)},"args":{_sorted_json(call.arguments)}}}'
            yield f"{opener}{call.name}<|content_invoke_tool_json|>{written}{_END}"
        if message.role == "assistant":
            yield "<|content_model_end_sampling|>"
    yield effort
    if conversation.add_generation_prompt:
        yield _OPENERS["assistant"]


def _texts(message: Message) -> list[str]:
    if not message.listed:
        # The engine does not read a `refusal` field here.
        parts = [part for part in message.parts if part and kind_of(part) != "refusal"]
    else:
        parts = list(message.parts)
    if other := next((kind for kind in map(kind_of, parts) if kind != "text"), None):
        raise FormatRefused(f"this model's format takes no {other} part")
    return parts


def _declared(tool: JsonObject) -> JsonObject:
    function = tool.get("function") or {}
    return {
        "description": function.get("description") or "",
        "name": function.get("name"),
        "parameters": function.get("parameters") or {},
        "type": "function",
    }


def _sorted_json(value: object) -> str:
    return to_json(value, separators=COMPACT, sort_keys=True)


def _effort(options: JsonObject) -> float:
    value = "high" if options.get("reasoning_effort") is None else options["reasoning_effort"]
    if isinstance(value, str) and value in EFFORTS:
        return EFFORTS[value]
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= EFFORTS["max"]:
        return abs(round(float(value), 2))
    raise FormatRefused(f"reasoning_effort: this model takes {', '.join(EFFORTS)}, or a number from 0 to 0.99")


@hookimpl
def zenbat_models() -> list[Model]:
    tokenizer = TokenizerJson(TOKENIZER)
    return [Model("inkling-W4A16-AUTOROUND-REAP", tokenizer, InklingFormat(), rules=hosted, context_length=1_048_576)]


@hookimpl
def zenbat_checkpoint(checkpoint: Checkpoint) -> Claim | None:
    if {"InklingForCausalLM", "InklingForConditionalGeneration"}.intersection(checkpoint.architectures):
        return Claim(template=InklingFormat())
    if any(name.startswith("Inkling2") for name in checkpoint.architectures):
        return Claim(template=Unavailable("vLLM writes Inkling 2's format in code, and no plugin has it"))
    return None
