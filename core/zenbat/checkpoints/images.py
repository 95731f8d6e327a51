"""Reads a checkpoint's image rule from its processor's settings. The defaults are those of transformers 5.27."""

import re

from zenbat.conversation import JsonObject
from zenbat.images import ImageRule
from zenbat.images.rules import CellBudget, PixelRange
from zenbat.plugin.checkpoint import Checkpoint

# By model type, since other models borrow these image processors and write more tokens around their cells.
_QWEN = re.compile(r"qwen(2|2_5|3)_vl(_moe)?|qwen3_5(_moe)?")
_GLM = re.compile(r"glm4v(_moe)?|glm46v")


def find_image_rule(checkpoint: Checkpoint) -> ImageRule | None:
    model_type = checkpoint.model_type
    is_qwen, is_glm = _QWEN.fullmatch(model_type), _GLM.fullmatch(model_type)
    settings = _settings(checkpoint) if is_qwen or is_glm or model_type == "gemma4" else {}
    if not settings or not settings.get("do_resize", True):
        return None
    if model_type == "gemma4":
        cell = settings.get("patch_size", 16) * settings.get("pooling_kernel_size", 3)
        return CellBudget(cell=cell, max_cells=settings.get("max_soft_tokens", 280), markers=2)
    cell = settings.get("patch_size", 14) * settings.get("merge_size", 2)
    if is_glm:
        size = settings.get("size", {"shortest_edge": 112**2, "longest_edge": 28**2 * 15_000})
        return PixelRange(
            cell=cell,
            min_pixels=size["shortest_edge"],
            max_pixels=size["longest_edge"],
            frames=settings.get("temporal_patch_size", 2),
            enlarge_thin=True,
        )
    size = settings.get("size", {"shortest_edge": 56**2, "longest_edge": 28**2 * 1280})
    return PixelRange(
        cell=cell,
        min_pixels=settings.get("min_pixels") or size["shortest_edge"],
        max_pixels=settings.get("max_pixels") or size["longest_edge"],
    )


def _settings(checkpoint: Checkpoint) -> JsonObject:
    nested = checkpoint.json("processor_config.json").get("image_processor")
    settings = nested or checkpoint.json("preprocessor_config.json")
    return {key: value for key, value in settings.items() if value is not None}
