"""The command line. A command's module is imported only when it runs, so that `--help` is quick."""

import gc
import logging
import os
import sys
from importlib import import_module

import click

# Name -> (module, summary). Each module has a `command`.
COMMANDS = {
    "count": ("zenbat_app.cli.count", "Count texts, requests or whole datasets."),
    "explain": ("zenbat_app.cli.explain", "Show where a request's tokens go."),
    "fit": ("zenbat_app.cli.fit", "Trim a request or a text to a budget."),
    "split": ("zenbat_app.cli.split", "Split a text into pieces of at most N tokens."),
    "compare": ("zenbat_app.cli.compare", "Count one text or request on every model."),
    "serve": ("zenbat_app.cli.serve", "Serve counts over HTTP."),
    "models": ("zenbat_app.cli.models", "List the models and the state of their files."),
    "pull": ("zenbat_app.cli.pull", "Download models' files ahead of use."),
    "plugins": ("zenbat_app.cli.plugins", "List what loaded from where, and what failed."),
    "add": ("zenbat_app.cli.add", "Write a plugin for a hub repository or a checkpoint folder."),
    "check": ("zenbat_app.cli.check", "Run the conformance scenarios on models."),
    "account": ("zenbat_meter.cli.account", "Meter: manage accounts."),
    "key": ("zenbat_meter.cli.key", "Meter: create, rotate and revoke keys."),
    "credit": ("zenbat_meter.cli.credit", "Meter: add and inspect credit."),
    "plan": ("zenbat_meter.cli.plan", "Meter: list the plans."),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(COMMANDS[cmd_name][0]).command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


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
    except Exception as error:
        from zenbat import ZenbatError

        if not isinstance(error, ZenbatError):
            raise
        status = _fail(str(error))
    # Spares the collection at exit a walk through all that was imported.
    gc.freeze()
    sys.exit(status)


def _fail(message: str, status: int = 1) -> int:
    from zenbat_app.cli.terminal import printable

    click.echo(f"error: {printable(' '.join(message.split()))}", err=True)
    return status
