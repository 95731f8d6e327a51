"""The keyed JSON routes. Each module here lists its own in `ROUTES`."""

import pkgutil
from importlib import import_module

from zenbat_app.http.route import JsonRoute


def json_routes() -> list[JsonRoute]:
    modules = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    return [route for module in modules for route in module.ROUTES]
