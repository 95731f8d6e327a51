"""Hy3. Does not think by default."""

from zenbat import Conversation, FormatRefused, HubRepo, JinjaTemplate, Model, TokenizerJson, Variables, hookimpl
from zenbat_models._hosted import hosted

REPO = HubRepo("tencent/Hy3", revision="89ffd53fb6d74429378ba77b39c91c8cba02d288")
TOKENIZER = REPO.file("tokenizer.json", sha256="446e0b59cd941637c0ddfd84e12ee1f49480fd12097f86a9d2fec8ebd0c7ff6c")
TEMPLATE = REPO.file("chat_template.jinja", sha256="7fc351fee674c13754656ba7f33a3ca426bfb7231039f48444360a3f3c5ecf3e")

EFFORTS = ("low", "high", "no_think")


def _prepare(variables: Variables, conversation: Conversation) -> None:
    if variables.get("reasoning_effort") not in (*EFFORTS, None):
        raise FormatRefused("reasoning_effort: this model takes low or high, or no_think in chat_template_kwargs")
    # The template hoists system text by adding to one string, in quadratic time. The messages keep their places.
    system = [
        pair for pair in zip(variables["messages"], conversation.messages, strict=True) if pair[0]["role"] == "system"
    ]
    if len(system) > 1:
        for item, _ in system:
            item["content"] = ""
        system[0][0]["content"] = "".join([part for _, message in system for part in message.parts])


@hookimpl
def zenbat_models() -> list[Model]:
    template = JinjaTemplate(TEMPLATE, prepare=_prepare)
    return [Model("Hy3-W8A16", TokenizerJson(TOKENIZER), template, rules=hosted, context_length=262_144)]
