"""Writes a list of tools once, since an agent sends the same tools with every request.

A loop's text is kept under the values of all the variables that it reads, so it can be given again only for those.
"""

import sys
from collections.abc import Callable, Iterator
from hashlib import sha256
from itertools import count
from typing import Any

from jinja2 import Environment, Undefined, meta, nodes
from jinja2.visitor import NodeTransformer
from msgspec import msgpack

from zenbat.cache import SizedCache

_TOOL_LISTS = ("tools", "tool_list")
# These mean something else inside a call block, or give another value each time.
_UNSTEADY = frozenset(("caller", "kwargs", "varargs", "self", "strftime_now", "lipsum"))


class ToolLoops:
    def __init__(self, max_bytes: int = 8 * 2**20) -> None:
        self._texts = SizedCache[str](max_bytes)
        self._numbers = count()

    def wrap(self, template: nodes.Template, environment: Environment) -> None:
        """Puts each outermost loop over tools into a call of the environment's `tool_loops`."""
        _Wrapper(template, environment, self._numbers).visit(template)

    def __call__(self, *values: Any, caller: Callable[[], str]) -> str:
        try:
            # Unlike ==, this tells 1 from 1.0 and from true, and keeps the order of keys.
            digest = sha256(msgpack.encode(values, enc_hook=_undefined)).digest()
        except TypeError, ValueError, OverflowError:
            # Such as a namespace, which the loop may change.
            return caller()
        if (text := self._texts.get(digest)) is None:
            self._texts.keep(digest, text := caller(), sys.getsizeof(text))
        return text


def _undefined(value: object) -> bytes:
    if not isinstance(value, Undefined):
        raise TypeError
    return b""


class _Wrapper(NodeTransformer):
    def __init__(self, template: nodes.Template, environment: Environment, numbers: Iterator[int]) -> None:
        self._environment, self._numbers = environment, numbers
        macros = list(template.find_all(nodes.Macro))
        self._bound = [m.name for m in macros] + [n.name for n in template.find_all(nodes.Name) if n.ctx != "load"]
        self._macros = {macro.name: macro for macro in macros if self._bound.count(macro.name) == 1}

    def visit_For(self, loop: nodes.For) -> nodes.Node:
        if not (isinstance(loop.iter, nodes.Name) and loop.iter.name.endswith(_TOOL_LISTS)) or loop.else_:
            return loop
        names = self._reads(loop)
        called = list(names & self._macros.keys())
        for name in called:
            # A macro sees the variables of another scope, so it may read only other macros.
            if not (inner := self._reads(self._macros[name])) <= self._macros.keys():
                return loop
            called += inner.difference(called)
        if names & _UNSTEADY:
            return loop
        values = [nodes.Const(next(self._numbers)), *[nodes.Name(name, "load") for name in names.difference(called)]]
        call = nodes.Call(nodes.EnvironmentAttribute("tool_loops"), values, [], None, None)
        block = nodes.Scope([nodes.CallBlock(call, [], [], [loop])])
        return block.set_lineno(loop.lineno).set_environment(self._environment)

    def _reads(self, node: nodes.Node) -> set[str]:
        # Jinja2 does not report the environment's globals.
        hidden = _UNSTEADY | (self._environment.globals.keys() & self._bound)
        undeclared = meta.find_undeclared_variables(nodes.Template([node], environment=self._environment))
        return undeclared | {name.name for name in node.find_all(nodes.Name) if name.name in hidden}
