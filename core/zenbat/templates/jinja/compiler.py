"""Compiles a template's commonest expressions to plain Python.

The sandbox checks every look-up and call at run time, which is most of a render's cost. Where the object is exactly
a dict, a string, a loop or a macro, the outcome of those checks is known in advance, so the code takes a shortcut.
Any other object goes through the sandbox.
"""

import re
from typing import Any

from jinja2 import nodes
from jinja2.compiler import Frame
from jinja2.idtracking import VAR_LOAD_PARAMETER
from jinja2.parser import Parser

from zenbat.templates.jinja.history_loops import RESUMED, mark_history_loops
from zenbat.templates.jinja.inputs import VALUES, Inputs
from zenbat.templates.jinja.loops import enumerate_loops
from zenbat.templates.jinja.output import OutputGenerator, may_escape

_LOOP_FIELDS = {"index", "index0", "revindex", "revindex0", "first", "last", "length", "previtem", "nextitem"}
# Methods that the sandbox allows, and does not wrap as it wraps str.format.
_METHODS = {
    **dict.fromkeys(("strip", "lstrip", "rstrip", "split", "startswith", "endswith", "replace"), "str"),
    **dict.fromkeys(("get", "items", "keys", "values"), "dict"),
}
# What comes before and after the value. `$` is a temporary variable.
_TESTS = {
    "string": ("isinstance(", ", str)"),
    "defined": ("(not isinstance(", ", Undefined))"),
    "none": ("(($ := ", ") is None)"),
    "mapping": ("(type($ := ", ") is dict or type($) not in (str, list) and environment.tests['mapping']($))"),
    "iterable": ("(type($ := ", ") in (list, str, dict) or environment.tests['iterable']($))"),
    "sequence": ("(type($ := ", ") in (list, str, dict) or type($) is not int and environment.tests['sequence']($))"),
}
# Filters without arguments, and what each does to a string.
_STRING_FILTERS = {"string": "$", "trim": "$.strip()"}
_RESOLVE = re.compile(r"^(\w+) = resolve\(('\w+')\)$")
_RESOLVE_IN_PLACE = r"\1 = context.vars[\2] if \2 in context.vars else context.parent.get(\2, missing)"


class ShortcutCodeGenerator(OutputGenerator):
    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        environment: Any = self.environment
        self._inputs = inputs = Inputs(node)
        environment.tool_loops.visit(node, inputs)
        mark_history_loops(node.body, inputs, environment)
        enumerate_loops(node, environment)
        super().visit_Template(node.set_environment(environment), frame)  # type: ignore[arg-type]

    def visit_For(self, node: nodes.For, frame: Frame) -> None:
        if not (isinstance(marker := node.iter, nodes.Filter) and marker.name == RESUMED and marker.node):
            super().visit_For(node, frame)
            return
        steps, node.iter = self.temporary_identifier(), (items := Parser(self.environment, "").free_identifier())
        self.writeline(f"def {steps}({items.name}):")
        self.indent()
        self.writeline("if 0: yield None")
        super().visit_For(node, frame)
        self.outdent()
        self.writeline(f"yield from environment.resume({steps}, ")
        for value in (marker.node, *marker.args):
            self._around(value, frame, "", ", ")
        self.write(")")

    def enter_frame(self, frame: Frame) -> None:
        # No function takes the context, so a loop need not list its variables for one.
        frame.loop_frame = False
        super().enter_frame(frame)

    def writeline(self, x: str, node: nodes.Node | None = None, extra: int = 0) -> None:
        """Jinja2 has no hook for what it repeats at the top of a loop's body."""
        if x != "_loop_vars = {}":
            super().writeline(_RESOLVE.sub(_RESOLVE_IN_PLACE, x), node, extra)

    def visit_Name(self, node: nodes.Name, frame: Frame) -> None:
        ref = frame.symbols.ref(node.name)
        if node.ctx == "load" and (frame.symbols.find_load(ref) or [None])[0] != VAR_LOAD_PARAMETER:
            self.write(f"({ref} if {ref} is not missing else environment.absent_name({node.name!r}))")
        else:
            super().visit_Name(node, frame)

    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        slow = f"environment.getattr($, {node.attr!r})"
        if isinstance(node.node, nodes.Name) and node.node.name == "loop" and node.attr in _LOOP_FIELDS:
            self._by_type(node.node, frame, "LoopContext", f"$.{node.attr}", slow)
        elif hasattr(dict, node.attr):
            super().visit_Getattr(node, frame)
        else:
            self._by_type(node.node, frame, "dict", _dict_item(node.attr), slow)

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        key = node.arg.value if isinstance(node.arg, nodes.Const) else None
        if type(key) is str and not hasattr(dict, key) and "$" not in key:
            self._by_type(node.node, frame, "dict", _dict_item(key), f"environment.getitem($, {key!r})")
        else:
            super().visit_Getitem(node, frame)

    def visit_Test(self, node: nodes.Test, frame: Frame) -> None:
        if node.name in _TESTS and _has_no_arguments(node):
            self._around(node.node, frame, *_TESTS[node.name])
        else:
            super().visit_Test(node, frame)

    def visit_Filter(self, node: nodes.Filter, frame: Frame) -> None:
        if node.name == VALUES and isinstance(node.node, nodes.Const):
            self.write(f"[{', '.join([value for name in node.node.value for value in self._values(name, frame)])}]")
        elif node.name in _STRING_FILTERS and node.node is not None and _has_no_arguments(node):
            self._by_type(node.node, frame, "str", _STRING_FILTERS[node.name], f"environment.filters[{node.name!r}]($)")
        else:
            super().visit_Filter(node, frame)

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        if may_escape(frame):
            super().visit_Concat(node, frame)
            return
        self.write("''.join((")
        for part in node.nodes:
            is_text = isinstance(part, nodes.Const) and type(part.value) is str
            self._around(part, frame, "(" if is_text else "str(", "), ")
        self.write("))")

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        target = node.node
        if forward_caller or node.dyn_args or node.dyn_kwargs or may_escape(frame):
            super().visit_Call(node, frame, forward_caller=forward_caller)
            return
        arguments = None if node.kwargs else len(node.args)
        if isinstance(target, nodes.Getattr) and target.attr in _METHODS:
            slow = f"environment.callee(context, environment.getattr($, {target.attr!r}), {arguments})"
            self._by_type(target.node, frame, _METHODS[target.attr], f"$.{target.attr}", slow)
        else:
            self._around(target, frame, "environment.callee(context, ", f", {arguments})")
        self.write("(")
        for argument in node.args:
            self._around(argument, frame, "", ", ")
        for keyword in node.kwargs:
            self._around(keyword.value, frame, f"**{{{keyword.key!r}: ", "}, ")
        self.write(")")

    def _values(self, name: str, frame: Frame) -> list[str]:
        """A macro sees an outer scope's variable where an inner one hides it, so every scope's counts."""
        scopes = [frame.symbols]
        while scopes[-1].parent:
            scopes.append(scopes[-1].parent)
        values = [scope.refs[name] for scope in scopes if name in scope.refs]
        values += [] if name in scopes[-1].refs else [f"context.resolve_or_missing({name!r})"]
        # Of a function, it matters only whether the name still holds it.
        if name in self._inputs.macros:
            return [f"type({value}) is Macro or [{value}]" for value in values]
        if name in self.environment.globals:
            return [f"{value} is environment.globals[{name!r}] or [{value}]" for value in values]
        return values

    def _by_type(self, node: nodes.Node, frame: Frame, kind: str, shortcut: str, otherwise: str) -> None:
        self._around(node, frame, f"({shortcut} if type($ := ", f") is {kind} else {otherwise})")

    def _around(self, node: nodes.Node, frame: Frame, before: str, after: str) -> None:
        name = self.temporary_identifier()
        self.write(before.replace("$", name))
        self.visit(node, frame)
        self.write(after.replace("$", name))


def _has_no_arguments(node: nodes.Filter | nodes.Test) -> bool:
    return not (node.args or node.kwargs or node.dyn_args or node.dyn_kwargs)


def _dict_item(key: str) -> str:
    return f"($[{key!r}] if {key!r} in $ else environment.absent_key({key!r}))"
