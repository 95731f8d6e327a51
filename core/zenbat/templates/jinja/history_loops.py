"""Resumes a loop over messages where the session's last request left it.

It takes a loop at a template's top level whose steps see only their own item, the two beside it, the first, and
variables that hold plain data. Equal variables and equal items then give equal text and equal namespaces.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from jinja2 import Environment, nodes
from jinja2.utils import Namespace

from zenbat.memo import Memo
from zenbat.templates.jinja.inputs import NOT_DATA, Inputs, pack, values_of
from zenbat.templates.jinja.loops import ITEMS, POSITIONS, asks_only_for, in_scope, take_index

# A filter that gives a list as it is, one that the compiler turns into a call of `resume`, and a variable.
LISTED, RESUMED, MEMO = "0listed", "0resumed", "0memo"
_INDEX, _ONE = nodes.Getattr(nodes.Name("loop", "load"), "index0", "load"), nodes.Const(1)
_NEAR = (nodes.Const(0), nodes.Sub(_INDEX, _ONE), _INDEX, nodes.Add(_INDEX, _ONE))

type Steps = Callable[[Iterable[tuple[int, Any]]], Iterator[str]]


class _Run(NamedTuple):
    """The steps from the second of `items` to the last but one, which began with the packed `variables`."""

    variables: bytes
    items: Sequence[Any]
    fragments: Sequence[str] = ()
    namespaces: Sequence[dict[str, Any]] = ()


def resume(steps: Steps, items: Sequence[Any], memo: object, values: Sequence[Any]) -> Iterator[str | Sequence[str]]:
    """What was written before comes as one list."""
    if not (isinstance(memo, Memo) and type(items) is list and len(items) > 2):
        return steps(enumerate(items))
    return _resumed(steps, items, memo, values)


def _resumed(steps: Steps, items: list[Any], memo: Memo, values: Sequence[Any]) -> Iterator[str | Sequence[str]]:
    # At the first item, the one before it is the last.
    yield from steps(enumerate(items[:1]))
    places = {id(value): place for place, value in enumerate(values) if type(value) is Namespace}
    namespaces = [values[place]._Namespace__attrs for place in places.values()]
    try:
        variables = pack([namespaces, *[places.get(id(value), [value]) for value in values]])
        run = memo.kept.get(key := id(steps.__code__))
        if not (run and run.variables == variables and _starts_with(items, run.items)):
            run = _Run(variables, items[:2])
    except NOT_DATA:
        yield from steps(enumerate(items[1:], 1))
        return
    for attributes, kept in zip(namespaces, run.namespaces, strict=False):
        attributes |= kept
    yield run.fragments
    # The run leaves out the last item, which is the likeliest to be changed.
    start, end, fragments = len(run.items) - 1, max(len(run.items) - 1, len(items) - 2), list(run.fragments)
    for fragment in steps(enumerate(items[start:end], start)):
        fragments.append(fragment)
        yield fragment
    with suppress(*NOT_DATA):
        # What cannot be packed may change, as a generator does.
        pack(namespaces)
        memo.kept[key] = _Run(variables, items[: end + 1], fragments, list(map(dict, namespaces)))
    yield from steps(enumerate(items[end:], end))


def _starts_with(items: Sequence[Any], start: Sequence[Any]) -> bool:
    others = [pair for pair in zip(items, start, strict=False) if pair[0] is not pair[1]]
    return len(items) >= len(start) and all(pack(new) == pack(old) for new, old in others)


def mark_history_loops(body: list[nodes.Node], inputs: Inputs, environment: Environment) -> None:
    for place, node in enumerate(body):
        if isinstance(node, nodes.If):
            for branch in (node.body, *[other.body for other in node.elif_], node.else_):
                mark_history_loops(branch, inputs, environment)
        elif isinstance(node, nodes.For) and (names := _other_inputs(node, inputs)) is not None:
            listed = nodes.Filter(node.iter, LISTED, [], [], None, None)
            take_index(node, environment)
            values = [nodes.Name(MEMO, "load"), values_of(names)]
            node.iter = nodes.Filter(nodes.Name(ITEMS, "load"), RESUMED, values, [], None, None)
            body[place] = nodes.With([nodes.Name(ITEMS, "param")], [listed], [node]).set_lineno(node.lineno)


def _other_inputs(loop: nodes.For, inputs: Inputs) -> list[str] | None:
    """The names in the loop besides its list. None if it cannot be resumed, or writes nothing that is worth keeping."""
    if not (isinstance(loop.iter, nodes.Name) and loop.find(nodes.Output) and asks_only_for(loop, POSITIONS)):
        return None
    body, names = list(in_scope(loop.body)), inputs.of(loop)
    if names is None or loop.else_ or any(isinstance(node, nodes.Break) for node in body):
        return None
    near = [node for node in body if isinstance(node, nodes.Getitem) and node.node == loop.iter and node.arg in _NEAR]
    others = [name for name in names if name not in (loop.iter.name, "messages")]
    return others if len(names) == len(others) + len(near) + 1 else None
