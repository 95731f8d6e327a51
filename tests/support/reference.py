"""Optional reference data: the makers' model files, and vLLM's answers for them.

Their licences keep them out of the repository. ZENBAT_TEST_DATA names a folder that holds `models/` and `vectors/`;
tests that need it are skipped without it. The starter comes from the hub.
"""

import json
import os
from pathlib import Path

import pytest

DATA = Path(os.environ["ZENBAT_TEST_DATA"]).absolute() if os.environ.get("ZENBAT_TEST_DATA") else None
MODEL_DIR = DATA / "models" if DATA else None

needs_data = pytest.mark.skipif(DATA is None, reason="ZENBAT_TEST_DATA is not set: no makers' model files")

STARTER = "SmolLM2-135M-Instruct"
DEEPSEEK = "DeepSeek-V4-Pro-0813-3BIT-REAP"
DEEPSEEK_FLASH = "DeepSeek-V4-Flash-0731-W4A16-AUTOROUND-REAP"
GLM = "GLM-5.2-3BIT-REAP"
HY3 = "Hy3-W8A16"
INKLING = "inkling-W4A16-AUTOROUND-REAP"
KIMI_K26 = "Kimi-K2.6-W4A16-AUTOROUND-REAP"
KIMI_K3 = "Kimi-K3-3BIT-REAP"
LAGUNA = "Laguna-S-2.1-W4A16-AUTOROUND-REAP"
MIMO = "MiMo-V2.5-W8A16"
MIMO_PRO = "MiMo-V2.5-Pro-W8A16"
MINIMAX = "MiniMax-M3-3BIT-REAP"
NEMOTRON = "Nemotron3Ultra-3BIT-REAP"

# The data has both a vocabulary and a format for these. It has only a format for Hy3 and Laguna, and only a
# vocabulary for MiMo Pro.
COMPLETE = [DEEPSEEK, DEEPSEEK_FLASH, GLM, INKLING, KIMI_K26, KIMI_K3, MIMO, MINIMAX, NEMOTRON]

# A maker's case whose tools have no description, which the engine writes as null.
NOT_THE_ENGINES = ["k3_tool_choice_allowed_tools"]


def with_data(model_ids):
    """Parameters for `pytest.mark.parametrize`."""
    return [pytest.param(model_id, marks=needs_data) for model_id in model_ids]


COUNTING_MODELS = [STARTER, *with_data(COMPLETE)]


def vectors(name):
    """The cases in `vectors/<name>.jsonl`."""
    with (DATA / "vectors" / f"{name}.jsonl").open(encoding="utf-8") as lines:
        return [case for case in map(json.loads, lines) if case.get("name") not in NOT_THE_ENGINES]
