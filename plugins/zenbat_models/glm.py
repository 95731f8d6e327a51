"""GLM-5.2. Thinks by default, at the effort Max."""

from collections import defaultdict

from zenbat import Conversation, HubRepo, JinjaTemplate, Model, TokenizerJson, Variables, hookimpl

REPO = HubRepo("zai-org/GLM-5.2", revision="b4734de4facf877f85769a911abafc5283eab3d9")
TOKENIZER = REPO.file("tokenizer.json", sha256="19e773648cb4e65de8660ea6365e10acca112d42a854923df93db4a6f333a82d")
TEMPLATE = REPO.file("chat_template.jinja", sha256="172dc74a35e1752df75ecfb2b2cf9326d2852bb1379868ebeec9571654489679")

# The template searches all tools for each reference. This gives the same text in linear time.
_LOOK_UP_REFERENCES = {"m.content %}\n        {%- for tool in tools -%}": "m.content %}\n{%- for tool in tr.tools -%}"}


def _pass_references(variables: Variables, conversation: Conversation) -> None:
    """The template writes out the tools that a result refers to, in place of the rest of that result."""
    pairs = zip(variables["messages"], conversation.messages, strict=True)
    referring = [(item, message.references) for item, message in pairs if message.references]
    if not referring:
        return
    by_name = defaultdict(list)
    for tool in conversation.tools:
        by_name[tool["function"]["name"]].append(tool)
    for item, names in referring:
        item["content"] = [{"type": "tool_reference", "name": name, "tools": by_name[name]} for name in names]


@hookimpl
def zenbat_models() -> list[Model]:
    template = JinjaTemplate(
        TEMPLATE, parts="list", later_system="in place", prepare=_pass_references, patches=_LOOK_UP_REFERENCES
    )
    return [Model("GLM-5.2-3BIT-REAP", TokenizerJson(TOKENIZER), template, context_length=1_048_576)]
