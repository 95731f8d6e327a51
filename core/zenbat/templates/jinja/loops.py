"""Turns a loop that asks only for its position into one over `enumerate`, which runs no Python for each item."""

from collections.abc import Container, Iterable, Iterator
from typing import Any

from jinja2 import Environment, nodes
from jinja2.visitor import NodeTransformer

# A filter and two variables. A template's own names never start with a digit.
ENUMERATE, INDEX, ITEMS = "0enumerate", "0index", "0items"
# What stands for each of `loop`'s fields. Past the end of a list, an item is undefined.
POSITIONS = {
    "index0": "index",
    "first": "not index",
    "index": "index + 1",
    "last": "index + 1 == items | length",
    "previtem": "items[index - 1 if index else items | length]",
    "nextitem": "items[index + 1]",
}
# These look `loop` up by its name, or may run when it has moved on.
_OPAQUE: Any = (nodes.Macro, nodes.CallBlock, nodes.Block, nodes.Include, nodes.Import, nodes.FromImport)
_LOOP = nodes.Name("loop", "load")


def enumerate_loops(template: nodes.Template, environment: Environment) -> None:
    for loop in list(template.find_all(nodes.For)):
        if any(map(_is_loop, in_scope(loop.body))) and asks_only_for(loop, ("index0", "first")):
            take_index(loop, environment)
            loop.iter = nodes.Filter(loop.iter, ENUMERATE, [], [], None, None, environment=environment)


def asks_only_for(loop: nodes.For, fields: Container[str]) -> bool:
    body = list(in_scope(loop.body))
    asked = sum(_is_position(node) and node.attr in fields for node in body)  # type: ignore[attr-defined]
    return asked == sum(map(_is_loop, body)) and not (loop.recursive or loop.test or loop.find(_OPAQUE))


def take_index(loop: nodes.For, environment: Environment) -> None:
    """The loop then takes pairs of an index and an item, and has no use for `loop`."""
    loop.body = [_Positions(environment).visit(node) for node in loop.body]
    loop.target = nodes.Tuple([nodes.Name(INDEX, "store"), loop.target], "store")


def in_scope(children: Iterable[nodes.Node]) -> Iterator[nodes.Node]:
    """The body of an inner loop has a `loop` of its own."""
    for node in children:
        yield node
        yield from in_scope(node.iter_child_nodes(exclude=("body",) if isinstance(node, nodes.For) else None))


def _is_loop(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Name | nodes.NSRef) and node.name == "loop"


def _is_position(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Getattr) and node.node == _LOOP


class _Positions(NodeTransformer):
    def __init__(self, environment: Environment) -> None:
        self._environment = environment

    def visit_Getattr(self, node: nodes.Getattr) -> nodes.Node:
        if not _is_position(node):
            return self.generic_visit(node)
        (output,) = self._environment.parse(f"{{{{ {POSITIONS[node.attr]} }}}}").body
        for name in output.find_all(nodes.Name):
            name.name = f"0{name.name}"
        return next(output.iter_child_nodes())

    def visit_For(self, node: nodes.For) -> nodes.Node:
        body, node.body = node.body, []
        self.generic_visit(node)
        node.body = body
        return node
