"""A GGUF file's model, which counts as llama-server does."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zenbat.files.sources import File, LocalFolder, Paths
from zenbat.templates import Renderer
from zenbat.tokenizers import GgufTokenizer
lazy from zenbat.templates.llama_cpp.renderer import EdgeToken, LlamaCppRenderer
lazy from zenbat.tokenizers.gguf.header import Header, read_header
lazy from zenbat.tokenizers.gguf.vocabulary import Vocabulary, check_vocabulary

_CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@dataclass(frozen=True)
class GgufTemplate:
    """The chat template in a GGUF file."""

    file: File

    @property
    def files(self) -> Sequence[File]:
        return (self.file,)

    def load(self, paths: Paths) -> Renderer:
        vocabulary = Vocabulary(header := read_header(paths[self.file]))
        default, tool_use = _sources(header)
        if not (default or tool_use):
            raise ValueError("it holds no chat template")
        start, end = (
            EdgeToken("" if token is None else vocabulary.tokens[token], bool(added))
            for token, added in zip((vocabulary.start, vocabulary.end), vocabulary.frame, strict=True)
        )
        return LlamaCppRenderer((tool_use or _CHATML) if default in ("", "chatml") else default, tool_use, start, end)


def gguf_arguments(path: Path) -> dict[str, Any]:
    """The arguments of `Model`, but for the id."""
    header = read_header(path)
    check_vocabulary(header)
    file = LocalFolder(str(path.parent)).file(path.name)
    architecture = header.get("general.architecture", str, "")
    return {
        "tokenizer": GgufTokenizer(file),
        "template": GgufTemplate(file) if any(_sources(header)) else None,
        "context_length": header.get(f"{architecture}.context_length", int, 0) or None,
    }


def _sources(header: Header) -> tuple[str, str]:
    return header.get("tokenizer.chat_template", str, ""), header.get("tokenizer.chat_template.tool_use", str, "")
