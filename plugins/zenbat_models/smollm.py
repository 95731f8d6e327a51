"""SmolLM2, the starter: small, openly licensed and quick to download. Its format has no thinking and no tools."""

from zenbat import HubRepo, JinjaTemplate, Model, TokenizerJson, hookimpl

REPO = HubRepo("HuggingFaceTB/SmolLM2-135M-Instruct", revision="12fd25f77366fa6b3b4b768ec3050bf629380bac")
TOKENIZER = REPO.file("tokenizer.json", sha256="9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c")
TEMPLATE = REPO.file("tokenizer_config.json", sha256="4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df")


@hookimpl
def zenbat_models() -> list[Model]:
    template = JinjaTemplate(TEMPLATE)
    return [Model("SmolLM2-135M-Instruct", TokenizerJson(TOKENIZER), template, context_length=8192)]
