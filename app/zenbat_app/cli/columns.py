"""Plain aligned columns. Unlike a boxed table they never wrap or cut a name, so it can be copied and searched for."""

from collections.abc import Container, Iterable, Sequence

import click
lazy from rich.cells import cell_len


def print_columns(
    header: Sequence[str] | None, rows: Iterable[Sequence[str]], *, right: Container[int] = (), indent: str = ""
) -> None:
    """`right` holds the columns to align to the right. Cells may have colours, and an empty column takes no room."""
    table = [header, *rows] if header else list(rows)
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    lines = []
    for row in table:
        cells = []
        for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
            if width:
                padding = " " * (width - _width(cell))
                cells.append(padding + cell if column in right else cell + padding)
        line = indent + "  ".join(cells).rstrip()
        lines.append(click.style(line, dim=True) if row is header else line)
    click.echo("\n".join(lines), nl=bool(lines))


def _width(cell: str) -> int:
    return len(cell) if cell.isascii() and cell.isprintable() else cell_len(click.unstyle(cell))
