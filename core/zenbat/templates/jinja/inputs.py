"""Finds all that a loop's text depends on, so that the text can be kept and given again for just those values."""

from collections.abc import Iterable

from jinja2 import Undefined, nodes
from jinja2.utils import missing
from msgspec import msgpack

# A filter that the compiler writes in its own way.
VALUES = "0values"
# Such as a generator, or a namespace that the loop may change.
NOT_DATA = (TypeError, ValueError, OverflowError)
# These mean something else in a function of their own, or give another value each time.
_UNSTEADY = frozenset(("caller", "kwargs", "varargs", "self", "strftime_now", "lipsum"))


def _absent(value: object) -> bytes:
    if value is not missing and not isinstance(value, Undefined):
        raise TypeError
    return b""


# Unlike ==, this tells 1 from 1.0 and from true, and keeps the order of keys.
pack = msgpack.Encoder(enc_hook=_absent).encode


class Inputs:
    def __init__(self, template: nodes.Template) -> None:
        self._is_steady = not any(map(_is_unsteady, template.find_all(nodes.Expr)))
        macros = list(template.find_all(nodes.Macro))
        bound = [m.name for m in macros] + [n.name for n in template.find_all(nodes.Name) if n.ctx != "load"]
        self.macros = {macro.name: macro for macro in macros if bound.count(macro.name) == 1}

    def of(self, loop: nodes.For) -> list[str] | None:
        """Each use of a name in the loop, and in the macros that it names. None if its text may depend on more."""
        names = _names(loop)
        for place, name in enumerate(names):
            if name in self.macros and names.index(name) == place:
                names += _names(self.macros[name])
        return names if self._is_steady and _UNSTEADY.isdisjoint(names) else None


def values_of(names: Iterable[str]) -> nodes.Expr:
    """A list of what these names hold in every scope around it. Reading a name could change a scope; this cannot."""
    return nodes.Filter(nodes.Const(tuple(sorted(set(names)))), VALUES, [], [], None, None)


def _names(part: nodes.Node) -> list[str]:
    return [node.name for node in part.find_all(nodes.Expr) if isinstance(node, nodes.Name | nodes.NSRef)]


def _is_unsteady(node: nodes.Expr) -> bool:
    """Whether it tells equal objects apart, is random, or changes a list, as llama.cpp's templates may."""
    match node:
        case nodes.Getattr(attr=step) | nodes.Getitem(arg=nodes.Const(value=step)) | nodes.Filter(name=step):
            return step in ("append", "pop", "random")
        case nodes.Test(name="sameas", args=others):
            return not all(isinstance(other, nodes.Const) for other in others)
    return False
