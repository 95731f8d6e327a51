"""Turns a loop that asks only for its position into one over `enumerate`, which runs no Python for each item."""

from collections.abc import Iterable, Iterator
from typing import Any

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

# A filter and a variable. A template's own names never start with a digit.
ENUMERATE, _INDEX = "0enumerate", "0index"
# These look `loop` up by its name, or may run when it has moved on.
_OPAQUE: Any = (
    nodes.Macro,
    nodes.CallBlock,
    nodes.Block,
    nodes.Include,
    nodes.Import,
    nodes.FromImport,
)
_LOOP = nodes.Name("loop", "load")


def enumerate_loops(template: nodes.Template) -> None:
    for loop in list(template.find_all(nodes.For)):
        body = list(_in_scope(loop.body))
        uses = sum(isinstance(node, nodes.Name | nodes.NSRef) and node.name == "loop" for node in body)
        if 0 < uses == sum(map(_is_position, body)) and not (loop.recursive or loop.test or loop.find(_OPAQUE)):
            loop.body = [_Positions().visit(node) for node in loop.body]
            loop.target = nodes.Tuple([nodes.Name(_INDEX, "store"), loop.target], "store")
            loop.iter = nodes.Filter(loop.iter, ENUMERATE, [], [], None, None).set_environment(
                template.environment  # type: ignore[arg-type]
            )


def _in_scope(children: Iterable[nodes.Node]) -> Iterator[nodes.Node]:
    """The body of an inner loop has a `loop` of its own."""
    for node in children:
        yield node
        yield from _in_scope(node.iter_child_nodes(exclude=("body",) if isinstance(node, nodes.For) else None))


def _is_position(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Getattr) and node.node == _LOOP and node.attr in ("index0", "first")


class _Positions(NodeTransformer):
    def visit_Getattr(self, node: nodes.Getattr) -> nodes.Node:
        if not _is_position(node):
            return self.generic_visit(node)
        index = nodes.Name(_INDEX, "load", environment=node.environment)
        return index if node.attr == "index0" else nodes.Not(index, environment=node.environment)

    def visit_For(self, node: nodes.For) -> nodes.Node:
        body, node.body = node.body, []
        self.generic_visit(node)
        node.body = body
        return node
