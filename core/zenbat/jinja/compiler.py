"""Compiles a template's commonest expressions to plain Python.

The sandbox checks every look-up and call at run time, which is most of a render's cost. Where the object is exactly
a dict, a string, a loop or a macro, the outcome of those checks is known in advance, so the code takes a shortcut.
Any other object goes through the sandbox.
"""

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame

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
    "mapping": ("(type($ := ", ") is dict or type($) is not str and environment.tests['mapping']($))"),
}


class ShortcutCodeGenerator(CodeGenerator):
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
        if node.name in _TESTS and not (node.args or node.kwargs or node.dyn_args or node.dyn_kwargs):
            self._around(node.node, frame, *_TESTS[node.name])
        else:
            super().visit_Test(node, frame)

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        if _may_escape(frame):
            super().visit_Concat(node, frame)
            return
        self.write("''.join((")
        for part in node.nodes:
            is_text = isinstance(part, nodes.Const) and type(part.value) is str
            self._around(part, frame, "(" if is_text else "str(", "), ")
        self.write("))")

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        target = node.node
        if forward_caller or node.kwargs or node.dyn_args or node.dyn_kwargs or _may_escape(frame):
            super().visit_Call(node, frame, forward_caller=forward_caller)
            return
        if isinstance(target, nodes.Getattr) and target.attr in _METHODS:
            slow = f"environment.callee(context, environment.getattr($, {target.attr!r}), {len(node.args)})"
            self._by_type(target.node, frame, _METHODS[target.attr], f"$.{target.attr}", slow)
        else:
            self._around(target, frame, "environment.callee(context, ", f", {len(node.args)})")
        self.write("(")
        for argument in node.args:
            self._around(argument, frame, "", ", ")
        self.write(")")

    def _by_type(self, node: nodes.Node, frame: Frame, kind: str, shortcut: str, otherwise: str) -> None:
        self._around(node, frame, f"({shortcut} if type($ := ", f") is {kind} else {otherwise})")

    def _around(self, node: nodes.Node, frame: Frame, before: str, after: str) -> None:
        name = self.temporary_identifier()
        self.write(before.replace("$", name))
        self.visit(node, frame)
        self.write(after.replace("$", name))


def _dict_item(key: str) -> str:
    return f"($[{key!r}] if {key!r} in $ else environment.absent_key({key!r}))"


def _may_escape(frame: Frame) -> bool:
    return bool(frame.eval_ctx.volatile or frame.eval_ctx.autoescape)
