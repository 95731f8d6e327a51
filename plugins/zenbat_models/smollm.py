"""SmolLM2, the starter: small, openly licensed and quick to download. Its format has no thinking and no tools."""

from zenbat import HubRepo, JinjaTemplate, Model, TransformersTokenizer, hookimpl

REPO = HubRepo("HuggingFaceTB/SmolLM2-135M-Instruct", revision="12fd25f77366fa6b3b4b768ec3050bf629380bac")
TOKENIZER = REPO.file("tokenizer.json", sha256="9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c")
CONFIG = REPO.file("tokenizer_config.json", sha256="4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df")


@hookimpl
def zenbat_models() -> list[Model]:
    # transformers loads the class that the config names, which drops the file's step for digits.
    tokenizer = TransformersTokenizer(TOKENIZER, tokenizer_class="GPT2Tokenizer", configs=(CONFIG,))
    return [Model("SmolLM2-135M-Instruct", tokenizer, JinjaTemplate(CONFIG), context_length=8192)]
