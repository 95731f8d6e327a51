"""Reads one text from a file, or from standard input, whose name is `-`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from zenbat import InvalidRequest
from zenbat.datasets.decoding import decode_blocks
from zenbat.datasets.sources import STDIN, Source, open_source

file_argument = click.argument("file", default=STDIN, metavar="[FILE]")
chat_option = click.option("--chat", is_flag=True, help="The input is a request body, in any format.")


def read_text(file: str) -> str:
    """As its bytes decode: line ends stay as they are, and only a leading byte order mark is dropped."""
    hint_if_waiting(file)
    with errors_in(file), open_source(Source(file, None)) as reader:
        return "".join(decode_blocks([reader.stream.read()]))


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
