"""Plugs the meter into the app. Nothing heavy is imported unless the settings have a [meter] table."""

import click

from zenbat_app import Command, Extension, hookimpl
lazy from zenbat import Registry, Settings
lazy from zenbat_meter.extension import create, prepare


@hookimpl
def zenbat_commands() -> list[Command]:
    return [
        Command("account", "zenbat_meter.cli.account", "Meter: manage accounts."),
        Command("key", "zenbat_meter.cli.key", "Meter: create, rotate and revoke keys."),
        Command("credit", "zenbat_meter.cli.credit", "Meter: add and inspect credit."),
        Command("usage", "zenbat_meter.cli.usage", "Meter: sum up usage by account, key, model and day."),
        Command("plan", "zenbat_meter.cli.plan", "Meter: list the plans."),
    ]


@hookimpl
def zenbat_issues_keys(settings: Settings) -> bool:
    return "meter" in settings.tables


@hookimpl
def zenbat_prepare(settings: Settings) -> None:
    if "meter" not in settings.tables:
        return
    try:
        prepare(settings)
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f"{settings.path} has a [meter] table, which needs {error.name}: pip install 'zenbat[meter]'"
        ) from error


@hookimpl
def zenbat_extension(settings: Settings, registry: Registry) -> Extension | None:
    if "meter" not in settings.tables:
        return None
    return create(settings, registry)
