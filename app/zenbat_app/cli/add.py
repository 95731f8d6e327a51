"""zenbat add"""

import shlex
from dataclasses import replace

import click

from zenbat_app.cli.options import config_option, model_dir_option, plugin_dir_option
from zenbat_app.cli.terminal import printable
lazy from zenbat import Registry, Settings
lazy from zenbat.scaffold.plugin import add_model
lazy from zenbat.settings import expand_home


@click.command("add")
@click.argument("source")
@click.option("--id", "model_id", metavar="ID", help="The model's id.  [default: the source's name]")
@click.option("--revision", metavar="REV", help="A hub branch, tag or commit.  [default: main]")
@click.option("--pattern", metavar="REGEX", help="For tiktoken ranks: the pattern that splits text.")
@click.option("--as-saved", is_flag=True, help="Read the tokenizer file as it is, whatever class its config names.")
@click.option("--text-only", is_flag=True, help="Count texts and no chats, as for a model with no chat template.")
@plugin_dir_option
@model_dir_option
@config_option
def command(
    source: str,
    model_id: str | None,
    revision: str | None,
    pattern: str | None,
    as_saved: bool,
    text_only: bool,
    plugin_dir: str | None,
    model_dir: str | None,
    config: str | None,
) -> None:
    """Write a plugin for SOURCE, a hub repository (ORG/NAME), a checkpoint folder or a .gguf file.

    It goes into the plugin folder. Nothing is overwritten, and no code from SOURCE is run.
    """
    settings = Settings.load(config, model_dir=model_dir, plugin_dir=plugin_dir, plugin_dir_may_be_new=True)
    folder = settings.plugin_dir
    if folder is None:
        raise click.UsageError("name the folder to write the plugin into, with --plugin-dir DIR or ZENBAT_PLUGIN_DIR")
    if source and expand_home(source).resolve() == folder.resolve():
        raise click.UsageError("SOURCE cannot be the plugin folder, where every .py file is run")
    registry = Registry.discover(settings if folder.exists() else replace(settings, plugin_dir=None))
    added = add_model(
        source,
        folder,
        registry,
        model_id=model_id,
        revision=revision,
        as_saved=as_saved,
        pattern=pattern,
        text_only=text_only,
    )

    model = added.model
    given = {"--plugin-dir": plugin_dir, "--config": config}
    words = ["zenbat", "count", "-m", model.id, *(word for item in given.items() if item[1] for word in item if word)]
    lines = [
        f"Wrote {added.path}",
        f"{model.id} counts {'texts and chats' if model.template else 'text only'}.",
        *(f"  note: {note}" for note in added.notes),
        f"Try: echo hello | {shlex.join(words)}",
    ]
    click.echo("\n".join(map(printable, lines)))
