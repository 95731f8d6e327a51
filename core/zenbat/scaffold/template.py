"""Finds a checkpoint's chat template, and tries it to learn what it needs from its caller."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from jinja2 import TemplateSyntaxError, Undefined, meta

from zenbat.plugin.discovery import built_in_models
from zenbat.requests import read_request
from zenbat.scaffold.checkpoint import CannotAdd, Checkpoint
from zenbat.scaffold.draft import Draft, literal
from zenbat.scaffold.tokenizer_config import CONFIG
from zenbat.templates.jinja import JinjaTemplate, read_sources
from zenbat.templates.jinja.sandbox import ChatEnvironment
from zenbat.templates.samples import try_render
from zenbat.testing.scenarios import SCENARIOS

_ALWAYS_PASSED = {"messages", "tools", "documents", "add_generation_prompt"}
_ENCODER_SCRIPT = re.compile(r"(encod|chat|format|prompt|render).*\.py$|tekken\.json", re.IGNORECASE)
_TEXT_ONLY = "The plugin counts text only until you give it a template (see docs/plugins.md)"
_MARK = "ZBVARIABLE"


class _Unset(Undefined):
    """Behaves as a variable that was not passed, but shows where the template writes it all the same."""

    def __str__(self) -> str:
        return _MARK


def declare_template(draft: Draft, special_tokens: Mapping[str, str]) -> None:
    checkpoint = draft.checkpoint
    name = _find(checkpoint, draft.notes)
    if name is None:
        scripts = sorted(filter(_ENCODER_SCRIPT.search, checkpoint.names))
        where = f", and seems to keep its format in {scripts[0]}, which is never run" if scripts else ""
        draft.notes.append(f"it has no chat template{where}: to count chats it needs code of its own. {_TEXT_ONLY}")
        return
    if twin := _built_in_with_code(checkpoint.pin(name).sha256):
        draft.notes.append(f"its template needs code of its own; the plugin uses that of {twin}, which has this file")
        draft.template = f"template_like({literal(twin)}, {draft.constant(name, 'TEMPLATE')})"
        return
    path = checkpoint.path(name)
    read = _variables_read(path, name)
    variables = {key: token for key, token in special_tokens.items() if key in read}
    declared = JinjaTemplate(checkpoint.pin(name), variables=variables)
    renderer = declared.load({declared.file: path})
    declared = replace(declared, parts=renderer.parts, later_system=renderer.later_system)

    # Engines too leave a special token empty where the config has none.
    unset = {key for key in read - set(variables) if not (key.endswith("_token") and CONFIG in checkpoint.names)}
    needs = [f"its template takes `{key}`, which no file supplies" for key in _supplied_by_code(declared, path, unset)]
    if "additional_chat_templates/tool_use.jinja" in checkpoint.names:
        needs.append("it keeps a second template, for tools, in additional_chat_templates")
    if needs:
        draft.notes.append(f"to count chats the model needs code of its own: {'; '.join(needs)}. {_TEXT_ONLY}")
        return
    if "strftime_now" in read:
        draft.notes.append("its template writes today's date, so a count can change from one day to the next")
    arguments = [f"parts={literal(renderer.parts)}", f"later_system={literal(renderer.later_system)}"]
    arguments += [f"variables={literal(variables)}"] if variables else []
    draft.template = f"JinjaTemplate({draft.constant(name, 'TEMPLATE')}, {', '.join(arguments)})"


def _built_in_with_code(sha256: str | None) -> str | None:
    for model in built_in_models():
        template = model.template
        if isinstance(template, JinjaTemplate) and template.prepare and template.file.sha256 == sha256:
            return model.id
    return None


def _find(checkpoint: Checkpoint, notes: list[str]) -> str | None:
    if "chat_template.jinja" in checkpoint.names:
        return "chat_template.jinja"
    legacy, own = (checkpoint.json(name).get("chat_template") for name in ("chat_template.json", CONFIG))
    if not legacy or legacy == own:
        return CONFIG if own else None
    # In transformers only a processor reads chat_template.json.
    has_processor = any(name in checkpoint.names for name in ("preprocessor_config.json", "processor_config.json"))
    chosen = "chat_template.json" if has_processor or not own else CONFIG
    if own:
        notes.append(f"chat_template.json and {CONFIG} hold different templates; the plugin uses {chosen}'s")
    return chosen


def _variables_read(path: Path, name: str) -> set[str]:
    environment = ChatEnvironment()
    # Jinja2 leaves its globals out of the answer.
    del environment.globals["strftime_now"]
    try:
        trees = [environment.parse(source) for source in read_sources(path, is_json=name.endswith(".json")).values()]
        return set().union(*map(meta.find_undeclared_variables, trees)) - _ALWAYS_PASSED
    except TemplateSyntaxError as error:
        raise CannotAdd(f"the template in {name} is not valid Jinja: line {error.lineno}: {error.message}") from None
    except ValueError as error:
        raise CannotAdd(f"{name}: {error}") from None


def _supplied_by_code(declared: JinjaTemplate, path: Path, unset: set[str]) -> Iterator[str]:
    """The variables that are no mere options: one that is written even if unset, or in place of the tools."""
    conversation = read_request(next(scenario.body for scenario in SCENARIOS if scenario.name == "tools_and_system"))

    def prompt(**variables: object) -> str:
        template = replace(declared, variables={**declared.variables, **variables})
        return try_render(template.load({declared.file: path}), conversation) or ""

    shows_tools = "ZBTOOL" in prompt()
    for key in sorted(unset - {"strftime_now"}):
        given = prompt(**{key: _MARK})
        if _MARK in given and (_MARK in prompt(**{key: _Unset(name=key)}) or (shows_tools and "ZBTOOL" not in given)):
            yield key
