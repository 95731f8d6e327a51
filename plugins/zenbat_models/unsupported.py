"""Checkpoints that vLLM renders with code that no plugin has yet. Their Jinja template would give another number."""

from zenbat import Checkpoint, Claim, Unavailable, hookimpl

ARCHITECTURES = {
    "Alpamayo2Super",
    "DeepseekV32ForCausalLM",
    "DeepseekV41ForCausalLM",
    "ErgoForCausalLM",
    "HYV4VLForConditionalGeneration",
    "KimiK31ForConditionalGeneration",
    "MoonshotKimiaForCausalLM",
    "Qwen4MoeForConditionalGeneration",
}


@hookimpl
def zenbat_checkpoint(checkpoint: Checkpoint) -> Claim | None:
    for name in ARCHITECTURES.intersection(checkpoint.architectures):
        cause = f"the engine writes {name}'s chats with code of its own, which no plugin has; only texts can be counted"
        return Claim(template=Unavailable(cause))
    return None
