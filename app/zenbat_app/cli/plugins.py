"""zenbat plugins"""

import json
import logging
from typing import Any

import click

from zenbat_app.cli.columns import print_columns
from zenbat_app.cli.options import json_option, with_settings
from zenbat_app.cli.terminal import printable
lazy from zenbat import Registry, Settings
lazy from zenbat.plugin.discovery import Plugin


@click.command("plugins")
@json_option
@with_settings
def command(settings: Settings, as_json: bool) -> None:
    """List what loaded from where, and what failed."""
    registry = discover_quietly(settings)
    plugins = [_describe(plugin, registry) for plugin in registry.plugins]
    if as_json:
        click.echo(json.dumps({"plugins": plugins, "aliases": registry.aliases, "problems": registry.problems}))
        return
    rows = []
    for plugin in plugins:
        rows.append([plugin["name"], plugin["status"], plugin["origin"]])
        rows += [[f"    {model_id}", "", ""] for model_id in plugin["models"]]
        rows += [[f"    {model_id} (not served: {why})", "", ""] for model_id, why in plugin["not_served"].items()]
    print_columns(None, [list(map(printable, row)) for row in rows])
    lines = []
    if registry.aliases:
        lines += ["", "Aliases:", *(f"    {alias} -> {model_id}" for alias, model_id in registry.aliases.items())]
    if registry.problems:
        lines += ["", "Problems:", *(f"    {problem}" for problem in registry.problems)]
    click.echo("\n".join(map(printable, lines)), nl=bool(lines))


def discover_quietly(settings: Settings) -> Registry:
    """For a command that reports the registry's problems itself."""
    logger = logging.getLogger("zenbat")
    logger.disabled = True
    try:
        return Registry.discover(settings)
    finally:
        logger.disabled = False


def _describe(plugin: Plugin, registry: Registry) -> dict[str, Any]:
    served, not_served = [], {}
    for model in plugin.models:
        winner = registry.resolve(model.id) if model.id in registry else None
        winners_plugin = registry.served_by.get(winner.id) if winner else None
        if winners_plugin is plugin:
            served.append(model.id)
        elif winner and winner.replaces and winners_plugin:
            not_served[model.id] = f"replaced by {winners_plugin.name}"
        else:
            not_served[model.id] = "duplicate id"
    return {
        "name": plugin.name,
        "origin": plugin.origin,
        "built_in": plugin.built_in,
        "status": "disabled" if plugin.disabled else "failed" if plugin.error else "loaded",
        "error": plugin.error,
        "models": served,
        "not_served": not_served,
    }
