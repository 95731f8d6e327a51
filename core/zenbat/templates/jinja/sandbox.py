"""Jinja2's sandbox, set up as transformers sets it up."""

from collections.abc import Callable, MutableMapping
from datetime import datetime
from functools import cache, partial
from typing import Any, NoReturn

from jinja2 import Undefined, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace, missing

from zenbat.errors import FormatRefused
from zenbat.limits import MAX_MESSAGES
from zenbat.templates.jinja.compiler import ShortcutCodeGenerator
from zenbat.templates.jinja.history_loops import LISTED, resume
from zenbat.templates.jinja.loops import ENUMERATE
from zenbat.templates.jinja.tool_loops import ToolLoops
from zenbat.templates.json_text import to_json


class _Generation(Extension):
    """`{% generation %}` marks the assistant's text for training. The mark is empty unless a caller defines it."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        start, end = (nodes.Output([nodes.Name("zenbat_generation_mark", "load")]) for _ in range(2))
        return nodes.Scope([start, *body, end]).set_lineno(line)


class ChatEnvironment(ImmutableSandboxedEnvironment):
    def __init__(self) -> None:
        super().__init__(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols])
        self.filters["tojson"] = to_json
        self.globals["raise_exception"] = _raise_exception
        self.globals["strftime_now"] = _strftime_now
        self.globals["range"] = _range


class QuickEnvironment(ChatEnvironment):
    """Renders the same text several times as fast. The methods here serve the code that its generator writes."""

    code_generator_class = ShortcutCodeGenerator

    def __init__(self, undefined: type[Undefined] = Undefined) -> None:
        super().__init__()
        self.undefined = undefined
        # Keyed by names in the template's source only, so it is bounded.
        self.absent_key = cache(partial(self.undefined, None, {}))
        self.absent_name = cache(partial(self.undefined, None, missing))
        self.filters[ENUMERATE] = enumerate
        self.filters[LISTED] = lambda items: items if type(items) is list else tuple(items)
        self.tool_loops, self.resume = ToolLoops(), resume

    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """Each render walks these twice, which in Jinja2's ChainMap costs as much as a short chat."""
        return {**self.globals, **(d or {})}

    def getattr(self, obj: Any, attribute: str) -> Any:
        if type(obj) is Namespace and attribute[0] != "_":
            value = object.__getattribute__(obj, "_Namespace__attrs").get(attribute)
            if type(value) in (bool, int, str, list):
                return value
        return super().getattr(obj, attribute)

    def callee(self, context: Context, target: Any, arguments: int | None) -> Callable[..., Any]:
        """What to call with this many arguments. None stands for a call with keywords."""
        if target is Namespace:
            return Namespace
        if (
            type(target) is Macro
            and target._argument_count == arguments
            and not (target.caller or target.catch_kwargs or target.catch_varargs or context.eval_ctx.autoescape)
        ):
            return target._func
        return partial(self.call, context, target)


def _raise_exception(message: object) -> NoReturn:
    raise FormatRefused(f"the model's format refuses this conversation: {str(message)[:500]}")


def _range(*arguments: int) -> range:
    """The sandbox's own stops one short of a system prompt and the most messages."""
    if len(numbers := range(*arguments)) > 2 * MAX_MESSAGES:
        raise OverflowError("the range is too long")
    return numbers


def _strftime_now(pattern: str) -> str:
    return datetime.now().strftime(pattern)
