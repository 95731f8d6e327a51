"""Input and output that `explain`, `fit` and `compare` share."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal

import click

from zenbat import InvalidJson
from zenbat_app.cli.inputs import errors_in, read_text
from zenbat_app.cli.terminal import printable

_EIGHTHS = " ▏▎▍▌▋▊▉"

text_option = click.option("--text", is_flag=True, help="The input is plain text, not a request.")


@contextmanager
def request_or_text(file: str, *, chat: bool, text: bool) -> Iterator[str | bytes]:
    """A request unless `text` is set, so that a request is never cut as if it were prose. Errors name the file."""
    if chat and text:
        raise click.UsageError("--text cannot be used with --chat or --format")
    subject = read_text(file)
    with errors_in(file):
        try:
            yield subject if text else subject.encode()
        except InvalidJson as error:
            raise InvalidJson(f"{error}; for plain text, add --text") from None


def write_text(text: str) -> None:
    """Byte for byte, except to a terminal, which must not act on control characters."""
    if sys.stdout.isatty():
        click.echo("\n".join(["\t".join(map(printable, line.split("\t"))) for line in text.splitlines()]))
    else:
        click.echo(text.encode(), nl=False)


def warn_uncounted(uncounted: Sequence[str], prefix: str = "") -> None:
    for entry in uncounted:
        click.echo(f"warning: {prefix}not counted: {printable(entry)}", err=True)


def bar(value: int, largest: int, width: int) -> str:
    """`width` cells. Any value above zero shows."""
    full, eighths = divmod(max(1, round(8 * width * value / largest)) if value else 0, 8)
    drawn = "█" * full + _EIGHTHS[eighths].strip()
    # Legacy code pages have no block characters.
    return (drawn if "utf" in (sys.stdout.encoding or "").lower() else "#" * len(drawn)).ljust(width)


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def dollars(cost: Decimal) -> str:
    return f"${cost.normalize():f}"
