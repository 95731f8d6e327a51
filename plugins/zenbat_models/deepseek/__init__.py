"""DeepSeek V4 Pro and Flash, which have one tokenizer and one format. They think by default, at the effort high."""

from zenbat import Checkpoint, Claim, HubRepo, Model, PythonTemplate, TokenizerJson, hookimpl
from zenbat_models._hosted import hosted
from zenbat_models.deepseek.format import render

PRO = HubRepo("deepseek-ai/DeepSeek-V4-Pro-0813", revision="72e1d3230f6c080a530b0a1d46f8eb4602340597")
FLASH = HubRepo("deepseek-ai/DeepSeek-V4-Flash-0731", revision="7872f01b1d1fe23eabc4c98b48bffcef5a386062")
TOKENIZER_SHA256 = "8f9f37ca37fdc4f5fd36d5cf4d3b0e8392edb4e894fd10cc0d70b4957c8633cf"


@hookimpl
def zenbat_models() -> list[Model]:
    repos = {"DeepSeek-V4-Pro-0813-3BIT-REAP": PRO, "DeepSeek-V4-Flash-0731-W4A16-AUTOROUND-REAP": FLASH}
    return [
        Model(
            model_id,
            TokenizerJson(repo.file("tokenizer.json", sha256=TOKENIZER_SHA256)),
            PythonTemplate(render),
            rules=hosted,
            context_length=1_048_576,
        )
        for model_id, repo in repos.items()
    ]


@hookimpl
def zenbat_checkpoint(checkpoint: Checkpoint) -> Claim | None:
    if {"DeepseekV4ForCausalLM", "DeepseekV4ForConditionalGeneration"}.intersection(checkpoint.architectures):
        return Claim(template=PythonTemplate(render))
    return None
