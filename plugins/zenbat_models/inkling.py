"""Inkling. Thinks at the effort 0.9 by default.

vLLM writes this format in code. The steps here make the upstream template agree with it.
"""

from zenbat import Conversation, FormatRefused, HubRepo, JinjaTemplate, Model, TokenizerJson, Variables, hookimpl

REPO = HubRepo("thinkingmachines/Inkling", revision="828496eeae4c243ff1a22f7f28ff83694f2f7bc9")
TOKENIZER = REPO.file("tokenizer.json", sha256="9fb6333a7db8fe5da90728e741e4a3ee4ac2ae12c5dd4958cc6f31688787d3c2")
TEMPLATE = REPO.file("chat_template.jinja", sha256="0aa1aa0c729d90176dcaa00c440c8faffca2957ffb2cc4b79456ee6d02bcf43b")

EFFORTS = {"none": 0.0, "minimal": 0.1, "low": 0.2, "medium": 0.7, "high": 0.9, "xhigh": 0.99, "max": 0.99}
_COPY_ALL_TOOLS_FOR_EACH = """{%- set tool_state.specs = tool_state.specs + [spec] -%}
    {%- endfor -%}
    {{- "<|message_system|>tool_declare<|content_xml|>" -}}
    {{- tool_state.specs | tojson(sort_keys=true, separators=(",", ":")) -}}"""
_WRITE_EACH_TOOL = """{{- "<|message_system|>tool_declare<|content_xml|>[" if loop.first else "," -}}
    {{- spec | tojson(sort_keys=true, separators=(",", ":")) -}}
    {%- endfor -%}]"""
_PATCHES = {
    "{%- if num == 0.0 -%}0{%- else": "{%- if num == 0.0 -%}0.0{%- else",
    # The same text, in linear time.
    _COPY_ALL_TOOLS_FOR_EACH: _WRITE_EACH_TOOL,
}


def _prepare(variables: Variables, conversation: Conversation) -> None:
    if conversation.continue_final_message:
        raise FormatRefused("continue_final_message: this model's format does not support it")
    variables["reasoning_effort"] = _effort(variables.get("reasoning_effort", "high"))
    # Without a name, the template searches the whole conversation for each result, and finds the last use of its id.
    names: dict[str | None, str] = {}
    for item, message in zip(variables["messages"], conversation.messages, strict=True):
        if message.role == "tool":
            item["name"] = message.name or names.get(message.call_id, "")
            item.pop("tool_call_id", None)
        elif message.role == "assistant":
            if not message.parts:
                del item["content"]
            for call in message.calls:
                if call.id:
                    names[call.id] = call.name


def _effort(value: object) -> float:
    if isinstance(value, str) and value in EFFORTS:
        return EFFORTS[value]
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= EFFORTS["max"]:
        return round(float(value), 2)
    raise FormatRefused(f"reasoning_effort: this model takes {', '.join(EFFORTS)}, or a number from 0 to 0.99")


@hookimpl
def zenbat_models() -> list[Model]:
    template = JinjaTemplate(
        TEMPLATE, parts="list", later_system="in place", result_joiner="", prepare=_prepare, patches=_PATCHES
    )
    return [Model("inkling-W4A16-AUTOROUND-REAP", TokenizerJson(TOKENIZER), template, context_length=1_048_576)]
