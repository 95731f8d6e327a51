"""Writes a list of tools once, since an agent sends the same tools with every request."""

import sys
from collections.abc import Callable
from itertools import count
from typing import Any

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from zenbat.cache import SizedCache
from zenbat.templates.jinja.inputs import NOT_DATA, Inputs, pack, values_of

_TOOL_LISTS = ("tools", "tool_list")


class ToolLoops(NodeTransformer):
    def __init__(self, max_bytes: int = 8 * 2**20) -> None:
        self._texts = SizedCache[str](max_bytes)
        self._numbers = count()

    def visit_For(self, loop: nodes.For, inputs: Inputs) -> nodes.Node:
        """Puts each outermost loop over tools into a call of the environment's `tool_loops`."""
        if not (isinstance(loop.iter, nodes.Name) and loop.iter.name.endswith(_TOOL_LISTS)) or loop.else_:
            return loop
        if (names := inputs.of(loop)) is None:
            return loop
        values = [nodes.Const(next(self._numbers)), values_of(names)]
        call = nodes.Call(nodes.EnvironmentAttribute("tool_loops"), values, [], None, None)
        return nodes.CallBlock(call, [], [], [loop]).set_lineno(loop.lineno)

    def __call__(self, *values: Any, caller: Callable[[], str]) -> str:
        try:
            key = pack(values)
        except NOT_DATA:
            return caller()
        if (text := self._texts.get(key)) is None:
            self._texts.keep(key, text := caller(), len(key) + sys.getsizeof(text))
        return text
