"""MiMo-V2.5, which thinks by default, and MiMo-V2.5-Pro."""

from zenbat import HubRepo, JinjaTemplate, Model, TokenizerJson, hookimpl
from zenbat_models._hosted import hosted

BASE = HubRepo("XiaomiMiMo/MiMo-V2.5", revision="63651580ca774f8504f676040460aed3e1244ac1")
BASE_TOKENIZER = BASE.file("tokenizer.json", sha256="633518aad78f9f61bae2ae420d621215754a4424c918b052cd8c22a3b59e99d2")
BASE_TEMPLATE = BASE.file(
    "tokenizer_config.json", sha256="fd34b805f75a890a5c123d79a2982bbe240b3b6efb156d22401bd619484d9bd2"
)

PRO = HubRepo("XiaomiMiMo/MiMo-V2.5-Pro", revision="98e90df48208087a2eb974866a736a20f8122d2a")
PRO_TOKENIZER = PRO.file("tokenizer.json", sha256="cdd40b08814d626d2ab1eb36c7ca66521a96bce4d478cf1375a4d45fe03e1cf9")
PRO_TEMPLATE = PRO.file(
    "tokenizer_config.json",
    sha256="bafea0fe0bd53ef1156649859ca6eeec812ef1d95a62d08323841f2431067cc2",
    hashed_key="chat_template",
)


@hookimpl
def zenbat_models() -> list[Model]:
    base, pro = JinjaTemplate(BASE_TEMPLATE), JinjaTemplate(PRO_TEMPLATE)
    return [
        Model("MiMo-V2.5-W8A16", TokenizerJson(BASE_TOKENIZER), base, rules=hosted, context_length=1_048_576),
        Model("MiMo-V2.5-Pro-W8A16", TokenizerJson(PRO_TOKENIZER), pro, rules=hosted, context_length=1_048_576),
    ]
