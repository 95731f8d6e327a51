"""Jinja2's sandbox, set up as transformers sets it up."""

from datetime import datetime
from typing import NoReturn

from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from zenbat.errors import FormatRefused
from zenbat.json_text import to_json


class _Generation(Extension):
    """`{% generation %}` marks the assistant's text for training, and just renders its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


class ChatEnvironment(ImmutableSandboxedEnvironment):
    def __init__(self) -> None:
        super().__init__(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols])
        self.filters["tojson"] = to_json
        self.globals["raise_exception"] = _raise_exception
        self.globals["strftime_now"] = _strftime_now


def _raise_exception(message: object) -> NoReturn:
    raise FormatRefused(f"the model's format refuses this conversation: {str(message)[:500]}")


def _strftime_now(pattern: str) -> str:
    return datetime.now().strftime(pattern)
