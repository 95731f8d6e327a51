"""The models and templates that are compared, and a checkpoint folder for each."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import snapshot_download
from huggingface_hub.utils import disable_progress_bars

from zenbat import Counter, Registry, Settings
from zenbat.conversation import Format
from zenbat.scaffold.plugin import add_model
from zenbat.testing.generator import FORMATS, Case, cases

disable_progress_bars()
WORK = Path(__file__).parent.parent / ".parity"
MODEL_DIR = Path(data).absolute() / "models" if (data := os.environ.get("ZENBAT_TEST_DATA")) else None
_STARTER = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The renderer loads no weights, so any architecture will do for a folder that names none.
_CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "vocab_size": 262_144,
    "max_position_embeddings": 131_072,
}


@dataclass(frozen=True)
class Target:
    name: str
    repo: str
    parser: str = "hermes"
    tokenizer_mode: str = "auto"
    images: bool = False
    strict: bool = False
    # Takes the place of the repository's template.
    template: Path | None = None

    @property
    def home(self) -> Path:
        return WORK / self.name

    def checkpoint(self) -> Path:
        folder = self.home / "checkpoint"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        files = {path.name: path for path in self._source().iterdir() if path.suffix in (".json", ".jinja")}
        if self.template:
            files = {name: files[name] for name in ("tokenizer.json", "tokenizer_config.json")}
            files["chat_template.jinja"] = self.template
        for name, path in files.items():
            (folder / name).symlink_to(path.resolve())
        if "config.json" not in files:
            (folder / "config.json").write_text(json.dumps(_CONFIG))
        return folder

    def counter(self) -> Counter:
        """A model is given only by name, which brings the engine's rules. A template goes through `zenbat add`."""
        if not self.template:
            return Registry.discover(Settings(model_dir=MODEL_DIR)).counter(self.repo)
        with TemporaryDirectory() as plugins:
            add_model(str(self.home / "checkpoint"), Path(plugins), Registry.discover(Settings()), model_id="added")
            return Registry.discover(Settings(plugin_dir=Path(plugins))).counter("added")

    def cases(self, seed: int, formats: Sequence[Format] = FORMATS) -> Iterator[Case]:
        return cases(seed, formats, images=self.images, strict=self.strict)

    def _source(self) -> Path:
        if MODEL_DIR and (MODEL_DIR / self.repo).is_dir():
            return MODEL_DIR / self.repo
        patterns = ["*config.json", "tokenizer.json", "special_tokens_map.json", "tekken.json", "chat_template.*"]
        return Path(snapshot_download(self.repo, allow_patterns=patterns))


MODELS = (
    Target("smollm", _STARTER),
    Target("glm", "zai-org/GLM-5.2", "glm47"),
    Target("deepseek", "deepseek-ai/DeepSeek-V4-Flash-0731", "deepseek_v4", "deepseek_v4"),
    Target("nemotron", "nvidia/NVIDIA-Nemotron-3-Ultra-550B-A55B-NVFP4", "qwen3_coder"),
    Target("minimax", "MiniMaxAI/MiniMax-M3", "minimax_m3"),
    Target("mimo", "XiaomiMiMo/MiMo-V2.5", "qwen3_coder"),
    Target("qwen3", "Qwen/Qwen3-0.6B"),
    Target("qwen3-vl", "Qwen/Qwen3-VL-2B-Instruct", images=True),
    Target("llama", "meta-llama/Llama-3.1-8B-Instruct", "llama3_json"),
    Target("gpt-oss", "openai/gpt-oss-20b", "openai"),
    Target("mistral", "mistralai/Mistral-Nemo-Instruct-2407", "mistral", "mistral", strict=True),
)
TEMPLATES = tuple(
    Target(f"templates/{path.stem}", _STARTER, template=path)
    for path in sorted((MODEL_DIR / "templates").glob("*.jinja") if MODEL_DIR else ())
)
