"""Laguna S 2.1. Thinks by default."""

from zenbat import HubRepo, JinjaTemplate, Model, TokenizerJson, hookimpl
from zenbat_models._hosted import hosted

REPO = HubRepo("poolside/Laguna-S-2.1", revision="e80da38da3ed4c4e56888cc1ba39582946a164ba")
TOKENIZER = REPO.file("tokenizer.json", sha256="809240f7a182cde859a4fc4ebc902e619a173d507e99304c1092aa04e7a6658e")
TEMPLATE = REPO.file("chat_template.jinja", sha256="444819b8ad4612870827ac05b9147fe9e3344d3850cae8c2790898fc514099ff")


@hookimpl
def zenbat_models() -> list[Model]:
    template = JinjaTemplate(TEMPLATE)
    return [
        Model(
            "Laguna-S-2.1-W4A16-AUTOROUND-REAP",
            TokenizerJson(TOKENIZER),
            template,
            rules=hosted,
            context_length=1_048_576,
        )
    ]
