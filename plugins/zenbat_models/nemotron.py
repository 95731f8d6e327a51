"""Nemotron 3 Ultra. Thinks by default."""

from zenbat import HubRepo, JinjaTemplate, Model, TokenizerJson, hookimpl
from zenbat_models._hosted import hosted

REPO = HubRepo("nvidia/NVIDIA-Nemotron-3-Ultra-550B-A55B-NVFP4", revision="02462641f13d3af838b904f48195b9bb8a1e4ebc")
TOKENIZER = REPO.file("tokenizer.json", sha256="623c34567aebb18582765289fbe23d901c62704d6518d71866e0e58db892b5b7")
TEMPLATE = REPO.file("chat_template.jinja", sha256="82753bef5cedc4932c1ed509b5c9a12be680fd86d1adb65bc3f7398d11c8eebc")


@hookimpl
def zenbat_models() -> list[Model]:
    template = JinjaTemplate(TEMPLATE)
    return [Model("Nemotron3Ultra-3BIT-REAP", TokenizerJson(TOKENIZER), template, rules=hosted, context_length=262_144)]
