"""Writes images.json: the tokens that transformers' processors put in the place of one image's placeholder."""

import json
import random
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import transformers
from PIL import Image

QWEN3 = {"patch_size": 16, "merge_size": 2, "size": {"shortest_edge": 65_536, "longest_edge": 2**21}}
GLM = {"size": {"shortest_edge": 12_544, "longest_edge": 2_408_448}}
# A model type, the prefixes of its processor's and its image processor's classes, and the checkpoint's settings.
FAMILIES = [
    ("qwen2_vl", "Qwen2VL", "Qwen2VL", {"patch_size": 14}),
    ("qwen2_5_vl", "Qwen2_5_VL", "Qwen2VL", {"min_pixels": 3136, "max_pixels": 1_605_632}),
    ("qwen3_vl", "Qwen3VL", "Qwen2VL", QWEN3),
    ("glm4v", "Glm4v", "Glm4v", GLM),
    ("glm46v", "Glm46V", "Glm46V", {"patch_size": 14}),
    ("gemma4", "Gemma4", "Gemma4", {"patch_size": 16}),
    ("gemma4", "Gemma4", "Gemma4", {"max_soft_tokens": 70}),
]
rng = random.Random(0)
SIZES = [(1, 1), (1, 199), (1, 201), (2000, 5), (14, 14), (42, 70), (48, 80), (27, 900), (1024, 768), (5000, 4000)]
SIZES += [(int(2 ** rng.uniform(2, 11.5)), int(2 ** rng.uniform(2, 11.5))) for _ in range(30)]


def tokens(processor_class, image_processor, size):
    try:
        inputs = image_processor(images=[Image.new("RGB", size)], return_tensors="pt")
    except ValueError:
        return None
    # Each special token is spelled as one character.
    processor = SimpleNamespace(image_processor=image_processor, image_token="i", boi_token="<", eoi_token=">")
    return len(processor_class.replace_image_token(processor, inputs, 0))


cases = []
for model_type, processor, images, settings in FAMILIES:
    with TemporaryDirectory() as folder:
        Path(folder, "preprocessor_config.json").write_text(json.dumps(settings))
        image_processor = getattr(transformers, f"{images}ImageProcessor").from_pretrained(folder)
    counts = [[*size, tokens(getattr(transformers, f"{processor}Processor"), image_processor, size)] for size in SIZES]
    cases.append(json.dumps({"model_type": model_type, "settings": settings, "counts": counts}))
Path(__file__).with_name("images.json").write_text("[\n" + ",\n".join(cases) + "\n]\n")
