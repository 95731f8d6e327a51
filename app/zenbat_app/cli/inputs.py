"""Reads one text or one request body from a file, or from standard input, whose name is `-`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from zenbat import InvalidRequest, JsonObject
from zenbat.datasets.decoding import decode_blocks
from zenbat.datasets.sources import STDIN

file_argument = click.argument("file", default=STDIN, metavar="[FILE]")
chat_option = click.option("--chat", is_flag=True, help="The input is a request body, in any format.")


def read_text(file: str) -> str:
    """As its bytes decode: line ends stay as they are, and only a leading byte order mark is dropped."""
    hint_if_waiting(file)
    with click.open_file(file, "rb") as stream, errors_in(file):
        return "".join(decode_blocks([stream.read()]))


def read_body(file: str) -> JsonObject:
    """A request's body, in any format. A bare list of messages becomes `{"messages": [...]}`."""
    from zenbat.wire import as_body

    text = read_text(file)
    with errors_in(file):
        return as_body(text.encode())


def read_subject(file: str, *, chat: bool) -> str | JsonObject:
    return read_body(file) if chat else read_text(file)


@contextmanager
def errors_in(file: str) -> Iterator[None]:
    """Puts the file's name in front of the message of an invalid request."""
    try:
        yield
    except InvalidRequest as error:
        raise click.ClickException(f"{'standard input' if file == STDIN else file}: {error}") from error


def hint_if_waiting(file: str) -> None:
    """Without it, a forgotten file name looks like a hang."""
    if file == STDIN and sys.stdin.isatty():
        click.echo("Reading standard input; end it with Ctrl-D.", err=True)
