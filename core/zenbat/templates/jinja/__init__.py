"""A model's own Jinja chat template. Importing this package does not import Jinja2."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal

from zenbat.conversation import Conversation
from zenbat.files.sources import File, Paths
lazy from zenbat.templates.jinja.renderer import JinjaRenderer

Variables = dict[str, Any]


@dataclass(frozen=True)
class JinjaTemplate:
    """`file` is a .jinja file, or a JSON file with a `chat_template`, such as tokenizer_config.json."""

    file: File
    _: KW_ONLY
    # How a message's text parts are passed: joined with newlines, or as a list of {"type": "text"} objects. By
    # default, as vLLM chooses for this template.
    parts: Literal["joined", "list"] | None = None
    # "merged" moves all system text into one first message, for a server that does so. vLLM does not.
    later_system: Literal["in place", "merged"] = "in place"
    # What joins the text parts of a tool result.
    result_joiner: str = "\n"
    # Variables such as bos_token. As in the engine, a request's options win over them.
    variables: Mapping[str, Any] = field(default_factory=dict)
    # Changes the variables before each render.
    prepare: Callable[[Variables, Conversation], None] | None = None
    # Replacements in the template's source, for where it differs from the serving engine. Each must match.
    patches: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.file, File):
            raise TypeError("JinjaTemplate takes a file from HubRepo(...).file() or LocalFolder(...).file()")
        if self.parts not in (None, "joined", "list"):
            raise ValueError(f"parts is 'joined' or 'list', not {self.parts!r}")
        if self.later_system not in ("in place", "merged"):
            raise ValueError(f"later_system is 'in place' or 'merged', not {self.later_system!r}")

    @property
    def files(self) -> Sequence[File]:
        return (self.file,)

    def load(self, paths: Paths) -> JinjaRenderer:
        return JinjaRenderer(self, read_sources(paths[self.file], is_json=self.file.name.endswith(".json")))


def read_sources(path: Path, *, is_json: bool) -> dict[str, str]:
    """The file's templates by name. As in transformers, `tool_use` takes the place of `default` beside tools."""
    text = path.read_text(encoding="utf-8-sig")
    source = json.loads(text).get("chat_template") if is_json else text
    sources = {"default": source} if isinstance(source, str) else {t["name"]: t["template"] for t in source or ()}
    if not sources.get("default"):
        raise ValueError("it holds no chat template")
    return {name: sources[name] for name in ("default", "tool_use") if name in sources}
