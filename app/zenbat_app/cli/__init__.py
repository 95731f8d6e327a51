"""The command line. A command's module is imported only when it runs, so that `--help` is quick."""

import gc
import logging
import os
import sys
from collections.abc import Iterator
from importlib import import_module

import click

from zenbat_app.cli.commands import zenbat_commands
from zenbat_app.cli.terminal import printable
from zenbat_app.hooks import Command, Plugins
lazy from zenbat import ZenbatError


def _commands() -> Iterator[Command]:
    """Ours come first: no plugin displaces one, and running one spares the search for plugins."""
    yield from (own := zenbat_commands())
    yield from (command for command in Plugins().commands() if command not in own)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [command.name for command in _commands()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return next((import_module(found.module).command for found in _commands() if found.name == cmd_name), None)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(command.name, command.summary) for command in _commands()])


@click.group("zenbat", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="zenbat")
def cli() -> None:
    """Exact token counts for open-weight models, before a request is sent."""


def main() -> None:
    """Every expected failure ends as one line on standard error."""
    # Start-up makes many objects and little garbage, and the default would walk them again and again.
    gc.set_threshold(50_000)
    logging.basicConfig(format="warning: %(message)s", level=logging.WARNING)
    try:
        status = cli.main(standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        status = 0
    except click.ClickException as error:
        status = _fail(error.format_message(), error.exit_code)
    except click.Abort:
        status = 130
    except OSError as error:
        status = _fail(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error))
    except ZenbatError as error:
        status = _fail(str(error))
    # Spares the collection at exit a walk through all that was imported.
    gc.freeze()
    sys.exit(status)


def _fail(message: str, status: int = 1) -> int:
    click.echo(f"error: {printable(' '.join(message.split()))}", err=True)
    return status
