"""Finds all that a loop's text depends on, so that the text can be kept and given again for just those values."""

from typing import NamedTuple

from jinja2 import Environment, Undefined, meta, nodes
from msgspec import msgpack

# These mean something else in a function of their own, or give another value each time.
_UNSTEADY = frozenset(("caller", "kwargs", "varargs", "self", "strftime_now", "lipsum"))
# Such as a generator, or a namespace that the loop may change.
NOT_DATA = (TypeError, ValueError, OverflowError)


def _undefined(value: object) -> bytes:
    if not isinstance(value, Undefined):
        raise TypeError
    return b""


# Unlike ==, this tells 1 from 1.0 and from true, and keeps the order of keys.
pack = msgpack.Encoder(enc_hook=_undefined).encode


class Read(NamedTuple):
    # The loop, and the macros that it calls.
    parts: list[nodes.Node]
    # By name, what to evaluate in front of the loop.
    values: dict[str, nodes.Expr]


class Inputs:
    def __init__(self, template: nodes.Template, environment: Environment) -> None:
        self._environment = environment
        self._is_steady = not any(map(_is_unsteady, template.find_all(nodes.Expr)))
        macros = list(template.find_all(nodes.Macro))
        self._bound = [m.name for m in macros] + [n.name for n in template.find_all(nodes.Name) if n.ctx != "load"]
        self._macros = {macro.name: macro for macro in macros if self._bound.count(macro.name) == 1}

    def of(self, loop: nodes.For, *, at_top: bool) -> Read | None:
        """None if the loop's text may depend on more than variables."""
        if not self._is_steady:
            return None
        parts: list[nodes.Node] = [loop]
        names: set[str] = set()
        for part in parts:
            read = self._reads(part)
            # A macro sees the variables at the top, which another scope may hide.
            if read & _UNSTEADY or not (at_top or part is loop or read <= self._macros.keys()):
                return None
            parts += [self._macros[name] for name in (read - names) & self._macros.keys()]
            names |= read
        return Read(parts, {name: self._value(name) for name in sorted(names)})

    def _value(self, name: str) -> nodes.Expr:
        """Of a macro, it matters only whether it has been defined."""
        value = nodes.Name(name, "load")
        if name not in self._macros:
            return value
        # What is undefined is callable too.
        is_defined, is_callable = (nodes.Test(value, test, [], [], None, None) for test in ("defined", "callable"))
        return nodes.CondExpr(is_callable, is_defined, nodes.List([value]))

    def _reads(self, node: nodes.Node) -> set[str]:
        # Jinja2 does not report the environment's globals.
        hidden = _UNSTEADY | (self._environment.globals.keys() & self._bound)
        undeclared = meta.find_undeclared_variables(nodes.Template([node], environment=self._environment))
        return undeclared | {name.name for name in node.find_all(nodes.Name) if name.name in hidden}


def _is_unsteady(node: nodes.Expr) -> bool:
    """Whether it tells equal objects apart, is random, or changes a list, as llama.cpp's templates may."""
    match node:
        case nodes.Getattr(attr=step) | nodes.Getitem(arg=nodes.Const(value=step)) | nodes.Filter(name=step):
            return step in ("append", "pop", "random")
        case nodes.Test(name="sameas", args=others):
            return not all(isinstance(other, nodes.Const) for other in others)
    return False
