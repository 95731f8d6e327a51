"""Makes Jinja2 write what llama.cpp's Jinja writes: other numbers, nothing for None, and only ASCII spaces trimmed."""

import re
from string import whitespace
from typing import Any

from jinja2 import ChainableUndefined, Template, Undefined, nodes
from jinja2.visitor import NodeTransformer

from zenbat.templates.jinja.sandbox import QuickEnvironment
from zenbat.templates.json_text import to_json

# In JSON: all up to the next float or huge integer, and that number.
_UP_TO_ODD_NUMBER = re.compile(r'((?:"[^"\\]*+(?:\\.[^"\\]*+)*+"|[^"\d-]++|-?\d{1,18}+(?![\d.e]))*+)(-?\d[\d.e+-]*)?')


class TrialArguments(dict[str, str]):
    """llama.cpp does not take a template that only appends a call's arguments for one that reads them as an object."""


class _OwnList(list[Any]):
    """A list that the template made, and so may change."""


class _Environment(QuickEnvironment):
    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return (type(obj) is _OwnList and attr in ("append", "pop")) or super().is_safe_attribute(obj, attr, value)


def compile_template(source: str) -> Template:
    environment = _Environment(ChainableUndefined)
    environment.filters |= {f"llama_{name}": function for name, function in _FILTERS.items()}
    environment.tests |= {f"llama_{name}": function for name, function in _TESTS.items()}
    return environment.from_string(_Dialect().visit(environment.parse(source)))


class _Dialect(NodeTransformer):
    """Filters and tests get new names, since the compiler writes Jinja2's own in place."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        match node := super().generic_visit(node):
            case nodes.Filter() if node.name in _FILTERS:
                node.name = f"llama_{node.name}"
            case nodes.Test() if node.name in _TESTS:
                node.name = f"llama_{node.name}"
            case nodes.Call(node=nodes.Getattr(attr="strip" | "lstrip" | "rstrip"), args=[]):
                node.args = [nodes.Const(whitespace)]
            case nodes.Call(node=nodes.Getattr(attr="items") as method, args=[]):
                return _apply("items", method.node)
            case nodes.List(items=[]):
                return _apply("own", node)
            case nodes.Add():
                return _apply("add", node.left, node.right)
            case nodes.Concat():
                node.nodes = [_apply("appended", part) for part in node.nodes]
            case nodes.Output():
                node.nodes = [_apply("printed", part) for part in node.nodes]
        return node


def _apply(name: str, value: nodes.Expr, *arguments: nodes.Expr) -> nodes.Expr:
    if isinstance(value, nodes.TemplateData | nodes.Concat) and not arguments:
        return value
    return nodes.Filter(value, f"llama_{name}", list(arguments), [], None, None, lineno=value.lineno)


def _text(value: Any) -> str:
    match value:
        case int() if not -(2**63) <= value < 2**63:
            return _text(_number(str(value)))
        case float():
            digits = f"{value:f}".rstrip("0")
            return f"{digits}0" if digits.endswith(".") else digits
        case list():
            return f"[{', '.join(map(_quoted, value))}]"
        case dict():
            return "{" + ", ".join([f"{_quoted(key)}: {_quoted(item)}" for key, item in value.items()]) + "}"
    return str(value)


def _number(digits: str) -> int | float:
    """As llama.cpp reads it: an integer wraps round at 64 bits, and past those it is a float."""
    if digits.lstrip("-").isdigit() and -(2**63) <= (value := int(digits)) < 2**64:
        return (value + 2**63) % 2**64 - 2**63
    return float(digits)


def _quoted(value: Any) -> str:
    if isinstance(value, str):
        return to_json(value) if "'" in value else f"'{value}'"
    return _text(value)


def _appended(value: Any) -> str:
    return value if type(value) is str else "" if value is None or type(value) is TrialArguments else _text(value)


def _printed(value: Any) -> str:
    if type(value) is str:
        return value
    if isinstance(value, list | tuple):
        return "".join(map(_printed, value))
    return "" if isinstance(value, dict) else _appended(value)


def _add(left: Any, right: Any) -> Any:
    if type(left) is type(right) or not (isinstance(left, str) or isinstance(right, str)):
        return left + right
    return _appended(left) + _appended(right)


def _tojson(value: Any, *options: Any, **named: Any) -> str:
    text = to_json(value, *options, **named)
    return text if isinstance(value, str) else _UP_TO_ODD_NUMBER.sub(_respelled, text)


def _respelled(match: re.Match[str]) -> str:
    if not match[2]:
        return match[1]
    number = _number(match[2])
    return f"{match[1]}{number:{'g' if isinstance(number, float) else 'd'}}"


def _indent(text: str, width: int = 4, first: bool = False) -> str:
    return " " * width * first + re.sub(r"\n(?=[^\n])", "\n" + " " * width, text)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | str | Undefined)


_FILTERS = {
    "add": _add,
    "appended": _appended,
    "indent": _indent,
    "items": lambda value: [] if value is None or isinstance(value, Undefined) else list(value.items()),
    "own": _OwnList,
    "printed": _printed,
    "string": lambda value: _tojson(value) if type(value) in (int, float) else _text(value),
    "tojson": _tojson,
    "trim": lambda value, characters=whitespace: _text(value).strip(characters),
}
_TESTS = {"iterable": _is_sequence, "sequence": _is_sequence, "number": lambda value: type(value) in (int, float)}
