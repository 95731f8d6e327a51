"""Renders conversations with a Jinja template, and finds out what the template needs from its caller."""

from functools import partial
from typing import Literal

from jinja2 import Template, TemplateError
from msgspec.structs import replace

from zenbat.conversation import Conversation, Fragments, Message
from zenbat.errors import FormatRefused
from zenbat.limits import PromptBudget
from zenbat.templates.jinja import JinjaTemplate, Variables
from zenbat.templates.jinja.messages import Passing, merge_system, template_messages
from zenbat.templates.jinja.sandbox import QuickEnvironment
from zenbat.templates.samples import try_render

# As in transformers, whose rule for trimmed text depends on the final space.
_CONTINUE_HERE = "CONTINUE_FINAL_MESSAGE_TAG "


class JinjaRenderer:
    def __init__(self, declared: JinjaTemplate, sources: dict[str, str]) -> None:
        self._declared = declared
        environment = QuickEnvironment()
        self._reserved = {*environment.globals, "documents"}
        templates: dict[str, Template] = {}
        for name, source in sources.items():
            for old, new in declared.patches.items():
                source = source.replace(old, new)
            templates[name] = environment.from_string(source)
        self._plain = templates["default"]
        self._with_tools = templates.get("tool_use", self._plain)

        self.parts = declared.parts or self._probe_parts()
        self._passing: Passing = self.parts
        if self.parts == "list" and self._try("list", "system a", "user b") == self._try(
            "joined", "system a", "user b"
        ):
            self._passing = "list if several"
        self.later_system = declared.later_system or self._probe_later_system()

    def __call__(self, conversation: Conversation) -> str | Fragments:
        if self.later_system == "merged":
            merged = merge_system(conversation.messages, "\n" if self.parts == "joined" else "")
            conversation = replace(conversation, messages=merged)
        if conversation.continue_final_message:
            return self._render_open_ended(conversation)
        return self._render(self._passing, conversation)

    def _render(self, passing: Passing, conversation: Conversation) -> Fragments:
        declared = self._declared
        variables: Variables = {key: value for key, value in conversation.options.items() if key not in self._reserved}
        variables.update(
            declared.variables,
            messages=template_messages(conversation.messages, passing, declared.result_joiner),
            tools=conversation.tools or None,
            documents=None,
            add_generation_prompt=conversation.add_generation_prompt,
        )
        if declared.prepare:
            declared.prepare(variables, conversation)

        template = self._with_tools if conversation.tools else self._plain
        budget = PromptBudget(conversation)
        fragments, size, limit = [], 0, budget.limit
        context = template.new_context(variables)
        try:
            for fragment in template.root_render_func(context):
                fragments.append(fragment)
                size += len(fragment)
                if size > limit:
                    budget.check(size)
                    limit = budget.limit
        except (TemplateError, TypeError, ValueError, LookupError, AttributeError, ArithmeticError) as error:
            raise FormatRefused(f"the model's template fails on this conversation: {str(error)[:500]}") from error
        finally:
            # Macros make the context a cycle, which would hold the request's text until the next collection.
            context.vars.clear()
        return tuple(fragments)

    def _render_open_ended(self, conversation: Conversation) -> str:
        *earlier, last = conversation.messages
        *parts, text = last.parts or ("",)
        marked = [*earlier, replace(last, parts=(*parts, text + _CONTINUE_HERE))]
        rendered = "".join(self._render(self._passing, replace(conversation, messages=marked)))
        prompt, mark, rest = rendered.rpartition(_CONTINUE_HERE.strip())
        if not mark:
            raise FormatRefused("continue_final_message: the model's format does not write the final message")
        return prompt if rest.startswith(" ") else prompt.rstrip()

    def _try(self, passing: Passing, *turns: str) -> str | None:
        """Each turn is a role and its text parts, with spaces between them."""
        messages = [Message(role, tuple(parts)) for role, *parts in map(str.split, turns)]  # type: ignore[arg-type]
        return try_render(partial(self._render, passing), Conversation(messages))

    def _probe_parts(self) -> Literal["joined", "list"]:
        """A list, if the template writes every part of one and never the list itself."""
        turns = ["user part_1 part_2", "assistant part_3 part_4", "user part_5"]
        if self._try("joined", "system part_6", *turns) is not None:
            turns.insert(0, "system part_6 part_7")
        as_list, joined = self._try("list", *turns) or "", self._try("joined", *turns) or ""
        parts = [part for turn in turns for part in turn.split()[1:]]
        shown = sum(part in as_list for part in parts)
        if "'type'" in as_list or '"type"' in as_list or not shown:
            return "joined"
        return "list" if shown >= sum(part in joined for part in parts) else "joined"

    def _probe_later_system(self) -> Literal["in place", "merged"]:
        for first in (["system first_text"], []):
            prompt = self._try(self._passing, *first, "user a", "assistant b", "system later_text", "user c")
            if prompt is not None and ("later_text" not in prompt or (first and "first_text" not in prompt)):
                return "merged"
        return "in place"
