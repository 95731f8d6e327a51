"""Compiles what a template writes out, so that short texts come as one fragment and long ones are never copied.

The text is the same as Jinja2's own. Only of two faults in one sum, either may be the one that is reported.
"""

from contextlib import suppress
from itertools import groupby

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame

# From this length on, copying a text costs more than passing it on alone.
LONG_CHARS = 2_000


class OutputGenerator(CodeGenerator):
    def visit_Output(self, node: nodes.Output, frame: Frame) -> None:
        if frame.buffer is not None or frame.require_output_check or may_escape(frame):
            super().visit_Output(node, frame)
            return
        children = [part for child in node.nodes for part in (child.nodes if type(child) is nodes.Concat else [child])]
        for are_sums, run in groupby(children, lambda child: type(child) is nodes.Add):
            if are_sums:
                for child in run:
                    self._write_sum(child, frame)
            else:
                self._write_texts([self._evaluate(child, frame, "str") for child in run])

    def _write_sum(self, node: nodes.Expr, frame: Frame) -> None:
        values = [self._evaluate(term, frame, "") for term in _terms(node)]
        checks = [f"type({value}) is str" for value in values if value.isidentifier()]
        self.writeline(f"if {' and '.join(checks) or True}:")
        self.indent()
        self._write_texts(values)
        self.outdent()
        self.writeline(f"else: yield str({' + '.join(values)})")

    def _evaluate(self, node: nodes.Expr, frame: Frame, function: str) -> str:
        """A string's literal, or the name of a variable that now holds the value."""
        # As in Jinja2, what fails here is left to fail when it is rendered.
        with suppress(Exception):
            if type(constant := node.as_const(frame.eval_ctx)) is str or function:
                return repr(str(constant))
        name = self.temporary_identifier()
        self.writeline(f"{name} = {function}(", node)
        self.visit(node, frame)
        self.write(")")
        return name

    def _write_texts(self, values: list[str]) -> None:
        if len(values) == 1:
            self.writeline(f"yield {values[0]}")
            return
        # Python cannot compile a sum of thousands, and the first few tell enough.
        length = " + ".join([f"len({value})" for value in values if value.isidentifier()][:50]) or "0"
        self.writeline(f"if {length} < {LONG_CHARS}: yield ''.join(({', '.join(values)}))")
        self.writeline(f"else: yield {'; yield '.join(values)}")


def may_escape(frame: Frame) -> bool:
    return bool(frame.eval_ctx.volatile or frame.eval_ctx.autoescape)


def _terms(node: nodes.Expr) -> list[nodes.Expr]:
    return [*_terms(node.left), node.right] if isinstance(node, nodes.Add) else [node]
