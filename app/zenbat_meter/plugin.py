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
        Command("plan", "zenbat_meter.cli.plan", "Meter: list the plans."),
    ]


@hookimpl
def zenbat_issues_keys(settings: Settings) -> bool:
    return settings.meter is not None


@hookimpl
def zenbat_prepare(settings: Settings) -> None:
    if settings.meter is None:
        return
    try:
        prepare(settings)
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f"{settings.path} has a [meter] table, which needs {error.name}: pip install 'zenbat[meter]'"
        ) from error


@hookimpl
def zenbat_extension(settings: Settings, registry: Registry) -> Extension | None:
    if settings.meter is None:
        return None
    meter = create(settings, registry)
    return Extension(meter.route_handlers, meter.lifespan, meter.accepts, meter.endpoints)
