"""GLM-5.2. Thinks by default, at the effort Max."""

from zenbat import HubRepo, JinjaTemplate, Model, TokenizerJson, hookimpl
from zenbat_models._hosted import hosted

REPO = HubRepo("zai-org/GLM-5.2", revision="b4734de4facf877f85769a911abafc5283eab3d9")
TOKENIZER = REPO.file("tokenizer.json", sha256="19e773648cb4e65de8660ea6365e10acca112d42a854923df93db4a6f333a82d")
TEMPLATE = REPO.file("chat_template.jinja", sha256="172dc74a35e1752df75ecfb2b2cf9326d2852bb1379868ebeec9571654489679")


@hookimpl
def zenbat_models() -> list[Model]:
    template = JinjaTemplate(TEMPLATE)
    return [Model("GLM-5.2-3BIT-REAP", TokenizerJson(TOKENIZER), template, rules=hosted, context_length=1_048_576)]
