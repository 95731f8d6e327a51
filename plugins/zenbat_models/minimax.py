"""MiniMax-M3. Its default thinking mode is adaptive."""

from zenbat import HubRepo, JinjaTemplate, Model, TokenizerJson, hookimpl
from zenbat_models._hosted import hosted_with_one_system_message

REPO = HubRepo("MiniMaxAI/MiniMax-M3", revision="50942730318c7943fe83db7ec8e9f9177ecb1cf8")
TOKENIZER = REPO.file("tokenizer.json", sha256="bb1f1626cf01448f1e3b6036d0a061ffc66c91d9046aada14ea23a5441b5ad6e")
TEMPLATE = REPO.file("chat_template.jinja", sha256="11421244f67553498e5c8112dae02802025bcc4305ec45ad380af95c96f9fe64")


@hookimpl
def zenbat_models() -> list[Model]:
    template = JinjaTemplate(TEMPLATE)
    return [
        Model(
            "MiniMax-M3-3BIT-REAP",
            TokenizerJson(TOKENIZER),
            template,
            rules=hosted_with_one_system_message,
            context_length=1_048_576,
        )
    ]
