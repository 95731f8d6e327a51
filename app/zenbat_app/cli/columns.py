"""Plain aligned columns. Unlike a boxed table they never wrap or cut a name, so it can be copied and searched for."""

from collections.abc import Container, Iterable, Sequence

import click


def print_columns(
    header: Sequence[str], rows: Iterable[Sequence[str]], *, right: Container[int] = (), indent: str = ""
) -> None:
    """`right` holds the columns to align to the right. Only the last column may hold colours."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = [
            cell.rjust(width) if column in right else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(line, widths, strict=True))
        ]
        click.secho(indent + "  ".join(cells).rstrip(), dim=line is header or None)
