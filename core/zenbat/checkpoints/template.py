"""Chooses among a checkpoint's chat templates as transformers and vLLM do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from zenbat.checkpoints.tokenizer_config import CONFIG
from zenbat.conversation import Conversation
from zenbat.errors import ModelUnavailable
from zenbat.files.sources import File, Paths
from zenbat.files.store import FileStore
from zenbat.plugin.checkpoint import Checkpoint
from zenbat.plugin.loading import Unavailable
from zenbat.templates import Renderer, Template
from zenbat.templates.jinja import JinjaTemplate, Variables

_JINJA, _PROCESSORS, _FOR_TOOLS = (
    "chat_template.jinja",
    "chat_template.json",
    "additional_chat_templates/tool_use.jinja",
)
_PROCESSOR_CONFIGS = ("preprocessor_config.json", "processor_config.json")


@dataclass(frozen=True)
class TemplatePair:
    """One template for requests without tools, and another for those with them."""

    default: Template
    tool_use: Template

    @property
    def files(self) -> Sequence[File]:
        return (*self.default.files, *self.tool_use.files)

    def load(self, paths: Paths) -> Renderer:
        return _RendererPair(self.default.load(paths), self.tool_use.load(paths))


@dataclass(frozen=True)
class _RendererPair:
    default: Any
    tool_use: Any

    def __call__(self, conversation: Conversation) -> Any:
        return (self.tool_use if conversation.tools else self.default)(conversation)

    def render_as_is(self, variables: Variables) -> Any:
        return (self.default if variables.get("tools") is None else self.tool_use).render_as_is(variables)


def find_template(checkpoint: Checkpoint, like: JinjaTemplate) -> Template | None:
    """`like`, with the checkpoint's template in place of its own."""
    if not (names := _names(checkpoint)):
        return None
    default, tool_use = (replace(like, file=replace(like.file, name=name, hashed_key=None)) for name in names)
    return default if default == tool_use else TemplatePair(default, tool_use)


def operators_template(template: Template | None, model_id: str, store: FileStore) -> Template | None:
    """An engine takes the template of the folder that it serves, whichever file the model's plugin names."""
    if not isinstance(template, JinjaTemplate):
        return template
    for folder in filter(lambda folder: folder.is_dir(), store.own_folders(model_id, template.file)):
        checkpoint = Checkpoint.of_folder(folder)
        # A name that transformers would not look for is the plugin's own choice.
        if template.file.name in checkpoint.names and template.file.name not in (_JINJA, _PROCESSORS, CONFIG):
            break
        try:
            own = find_template(checkpoint, template)
        except (ModelUnavailable, OSError) as error:
            return Unavailable(str(error))
        if own:
            return template if [file.name for file in own.files] == [template.file.name] else own
    return template


def _names(checkpoint: Checkpoint) -> tuple[str, str] | None:
    """The file for requests without tools, and the file for those with them."""
    if _JINJA in checkpoint.names:
        return _JINJA, _FOR_TOOLS if _FOR_TOOLS in checkpoint.names else _JINJA
    processors, tokenizers = (checkpoint.json(name).get("chat_template") for name in (_PROCESSORS, CONFIG))
    if not tokenizers:
        return (_PROCESSORS, _PROCESSORS) if processors else None
    # Only a processor reads chat_template.json, and vLLM asks the processor only where there are no tools.
    has_processor = processors and any(
        name in checkpoint.names and checkpoint.path(name) for name in _PROCESSOR_CONFIGS
    )
    return _PROCESSORS if has_processor and processors != tokenizers else CONFIG, CONFIG
