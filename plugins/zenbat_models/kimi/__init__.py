"""Kimi K3, which thinks at the effort max by default, and Kimi K2.6, which thinks by default."""

from zenbat import Checkpoint, Claim, File, HubRepo, JinjaTemplate, Model, PythonTemplate, TiktokenRanks, hookimpl
from zenbat_models._hosted import hosted
from zenbat_models.kimi import k3, k26

K3 = HubRepo("moonshotai/Kimi-K3", revision="9f62e4e9fffbd0a83ddd60e1c209d828994b3569")
K3_CONFIG_SHA256 = "5d0803c94db9cd78763499e0956c95fd5a225c14a727e5a6cf5db3f96f010a6e"

K26 = HubRepo("moonshotai/Kimi-K2.6", revision="7eb5002f6aadc958aed6a9177b7ed26bb94011bb")
K26_CONFIG_SHA256 = "12fcab43d2b6068f46769f5ff373960bf7c17a94d7abbc50e2491306b2f6cf58"
K26_TEMPLATE = K26.file(
    "chat_template.jinja", sha256="8bf859698fd4781c0e1e1c63ce74422aab27e53ccc5f47116317c64cda06132f"
)

RANKS_SHA256 = "b6c497a7469b33ced9c38afb1ad6e47f03f5e5dc05f15930799210ec050c5103"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
PATTERN = "|".join(
    [
        r"[\p{Han}]+",
        f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}",
        f"{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}",
        r"\p{N}{1,3}",
        r" ?[^\s\p{L}\p{N}]+[\r\n]*",
        r"\s*[\r\n]+",
        r"\s+(?!\S)",
        r"\s+",
    ]
)


def _tokenizer(ranks: File, config: File) -> TiktokenRanks:
    return TiktokenRanks(ranks, PATTERN, config=config, reserved=256, max_chars=400_000, max_run=25_000)


def _pinned(repo: HubRepo, config_sha256: str) -> TiktokenRanks:
    ranks = repo.file("tiktoken.model", sha256=RANKS_SHA256)
    return _tokenizer(ranks, repo.file("tokenizer_config.json", sha256=config_sha256))


@hookimpl
def zenbat_models() -> list[Model]:
    template = JinjaTemplate(K26_TEMPLATE, prepare=k26.prepare)
    return [
        Model(
            "Kimi-K3-3BIT-REAP",
            _pinned(K3, K3_CONFIG_SHA256),
            PythonTemplate(k3.render),
            rules=hosted,
            context_length=1_048_576,
        ),
        Model(
            "Kimi-K2.6-W4A16-AUTOROUND-REAP",
            _pinned(K26, K26_CONFIG_SHA256),
            template,
            rules=hosted,
            context_length=262_144,
        ),
    ]


@hookimpl
def zenbat_checkpoint(checkpoint: Checkpoint) -> Claim | None:
    """The family's checkpoints name a tokenizer in Python, which is never run. This one does what it does."""
    if "tiktoken.model" not in checkpoint.names:
        return None
    if "tokenization_kimi.TikTokenTokenizer" not in str(checkpoint.json("tokenizer_config.json").get("auto_map")):
        return None
    tokenizer = _tokenizer(checkpoint.file("tiktoken.model"), checkpoint.file("tokenizer_config.json"))
    if "KimiK3ForConditionalGeneration" in checkpoint.architectures:
        return Claim(tokenizer=tokenizer, template=PythonTemplate(k3.render))
    if (
        "chat_template.jinja" in checkpoint.names
        and "tools_ts_str" in checkpoint.path("chat_template.jinja").read_text()
    ):
        return Claim(
            tokenizer=tokenizer, template=JinjaTemplate(checkpoint.file("chat_template.jinja"), prepare=k26.prepare)
        )
    return Claim(tokenizer=tokenizer)
