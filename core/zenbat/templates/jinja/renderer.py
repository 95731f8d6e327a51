"""Renders conversations with a Jinja template, as vLLM does through transformers."""

from functools import cached_property
from typing import NamedTuple

from jinja2 import Template, TemplateError
from jinja2.ext import loopcontrols
from jinja2.sandbox import ImmutableSandboxedEnvironment
from msgspec.structs import replace

from zenbat.conversation import Conversation, Fragments, JsonObject, Traits
from zenbat.errors import FormatRefused, LimitExceeded
from zenbat.limits import PromptBudget
from zenbat.requests.sdk import plain
from zenbat.templates.jinja.content_form import takes_lists
from zenbat.templates.jinja.history_loops import MEMO
from zenbat.templates.jinja.messages import merge_system, template_messages
from zenbat.templates.jinja.sandbox import QuickEnvironment
lazy from zenbat.templates.jinja import JinjaTemplate, Variables

# As in transformers, whose rule for trimmed text depends on the final space.
_CONTINUE_HERE = "CONTINUE_FINAL_MESSAGE_TAG "
_MOST_LOOK_UPS = 1_000_000
_FAULTS = (TemplateError, TypeError, ValueError, LookupError, AttributeError, ArithmeticError)


class _Compiled(NamedTuple):
    template: Template
    as_lists: bool
    knows_developer: bool


class JinjaRenderer(Traits):
    def __init__(self, declared: JinjaTemplate, sources: dict[str, str]) -> None:
        self._declared, self._sources = declared, sources
        self._environment = QuickEnvironment()
        if unused := [old for old in declared.patches if not any(old in source for source in sources.values())]:
            raise ValueError(f"the patch for {unused[0][:60]!r} matches nothing in the template")
        self._plain = self._compile(sources["default"])
        self._with_tools = self._compile(sources["tool_use"]) if "tool_use" in sources else self._plain
        self.shows_references = self._with_tools.as_lists and "tool_reference" in sources.get(
            "tool_use", sources["default"]
        )

    def _compile(self, source: str) -> _Compiled:
        tree = self._environment.parse(source)
        as_lists = takes_lists(tree) if self._declared.parts is None else self._declared.parts == "list"
        patched = source
        for old, new in self._declared.patches.items():
            patched = patched.replace(old, new)
        template = self._environment.from_string(tree if patched == source else patched)
        return _Compiled(template, as_lists, '"developer"' in source or "'developer'" in source)

    @cached_property
    def merges_system(self) -> bool:  # type: ignore[override]
        """Yes, if a later system message fails in bare Jinja2. The engine tries that with none of the helpers."""
        environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols])
        messages = [{"role": role, "content": "t"} for role in ("system", "user", "system", "user")]
        try:
            for source in self._sources.values():
                environment.from_string(source).render(messages=messages, add_generation_prompt=False)
        except _FAULTS:
            return True
        return False

    def __call__(self, conversation: Conversation) -> str | Fragments:
        declared = self._declared
        tools = conversation.tools or (None if conversation.tool_types is None else [])
        template, as_lists, knows_developer = self._plain if tools is None else self._with_tools
        messages, merged = conversation.messages, None
        if not messages:
            raise FormatRefused("the model's format needs at least one message")
        if converts := not knows_developer and "developer" in [message.sent_role for message in messages]:
            messages = [replace(m, sent_role=None, fields=None) if m.sent_role == "developer" else m for m in messages]
        if converts or declared.later_system == "merged":
            merged = merge_system(messages, as_lists=as_lists)
            conversation = replace(conversation, messages=merged or messages)
        # No other request may see the mark that ends a message to be continued.
        memo = None if conversation.continue_final_message else conversation.memo
        shaped = template_messages(conversation, as_lists=as_lists, result_joiner=declared.result_joiner, memo=memo)
        if merged:
            shaped[0] = shaped[0] | {"content": merged[0].parts[0]}
        if self.shows_references and tools:
            _bound_look_ups(shaped, tools)
        final_text = _mark_the_end(shaped[-1]) if conversation.continue_final_message else None

        variables: Variables = {"documents": None, **declared.variables}
        variables |= {key: value for key, value in conversation.options.items() if key not in self._environment.globals}
        variables.update(messages=shaped, tools=tools, add_generation_prompt=conversation.add_generation_prompt)
        if declared.prepare:
            # It may edit these, and other requests share them.
            variables.update(messages=plain(shaped), tools=tools and plain(tools))
            declared.prepare(variables, conversation)
        fragments = run_template(template, variables | {MEMO: conversation.memo}, PromptBudget(conversation))
        return fragments if final_text is None else _cut_at_the_end("".join(fragments), final_text)

    def render_as_is(self, variables: Variables) -> str:
        """The makers' template, with no patch or preparation, on messages and tools that are already in its shape."""
        template = self._unpatched["default" if variables.get("tools") is None else "tool_use"]
        given = {"tools": None, "documents": None, "add_generation_prompt": False, **self._declared.variables}
        return "".join(run_template(template, given | variables, PromptBudget(Conversation(options=variables))))

    @cached_property
    def _unpatched(self) -> dict[str, Template]:
        templates = {name: self._environment.from_string(source) for name, source in self._sources.items()}
        return {"tool_use": templates["default"], **templates}


def run_template(template: Template, variables: Variables, budget: PromptBudget) -> Fragments:
    fragments, size, limit = [], 0, budget.limit
    context = template.new_context(variables)
    try:
        for fragment in template.root_render_func(context):
            if isinstance(fragment, str):
                fragments.append(fragment)
                size += len(fragment)
            else:
                # What a resumed loop wrote before.
                fragments += fragment
                size += sum(map(len, fragment))
            if size > limit:
                budget.check(size)
                limit = budget.limit
    except _FAULTS as error:
        raise FormatRefused(f"the model's template fails on this conversation: {str(error)[:500]}") from error
    finally:
        # Macros make the context a cycle, which would hold the request's text until the next collection.
        context.vars.clear()
    return tuple(fragments)


def _bound_look_ups(messages: list[JsonObject], tools: list[JsonObject]) -> None:
    """A template searches all the tools for each reference."""
    listed = [m["content"] for m in messages if m["role"] == "tool" and type(m["content"]) is list]
    if sum(map(len, listed)) * len(tools) > _MOST_LOOK_UPS:
        raise LimitExceeded(f"tool references times tools come to more than {_MOST_LOOK_UPS:,}")


def _mark_the_end(message: JsonObject) -> str:
    """Gives the text that is to be continued."""
    holder, key = message, "content"
    if isinstance(message[key], list):
        holder, key = next((part for part in reversed(message[key]) if "text" in part), {}), "text"
    if key not in holder:
        raise FormatRefused("continue_final_message: the final message has no text to continue")
    text: str = holder[key]
    holder[key] += _CONTINUE_HERE
    return text


def _cut_at_the_end(rendered: str, final_text: str) -> str:
    prompt, mark, rest = rendered.rpartition(_CONTINUE_HERE.strip())
    if not mark or final_text.strip() not in rendered:
        raise FormatRefused("continue_final_message: the model's format does not write the final message")
    return prompt if rest.startswith(" ") else prompt.rstrip()
