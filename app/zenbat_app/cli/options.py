"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

lazy from zenbat import Settings

model_option = click.option(
    "-m", "--model", required=True, metavar="MODEL", help="A model's id, a hub repository, a folder or a .gguf file."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
format_option = click.option(
    "--format",
    type=click.Choice(["chat", "messages", "responses"], case_sensitive=False),
    help="The requests' format, where their fields do not show it.",
)
config_option = click.option("--config", metavar="FILE", help="A settings file.  [env: ZENBAT_CONFIG]")
model_dir_option = click.option(
    "--model-dir", metavar="DIR", help="Model files that win over the hub's.  [env: ZENBAT_MODEL_DIR]"
)
plugin_dir_option = click.option("--plugin-dir", metavar="DIR", help="Drop-in plugins.  [env: ZENBAT_PLUGIN_DIR]")


def with_settings(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --config, --model-dir and --plugin-dir, and passes the command `settings` in their place."""

    @config_option
    @model_dir_option
    @plugin_dir_option
    @wraps(command)
    def run(config: str | None, model_dir: str | None, plugin_dir: str | None, **arguments: Any) -> Any:
        return command(settings=Settings.load(config, model_dir=model_dir, plugin_dir=plugin_dir), **arguments)

    return run
