"""The keys and usage page. Its files need no key; the page itself sends one to the API."""

from importlib.resources import files

from litestar.handlers import HTTPRouteHandler

from zenbat_app import page_file


def page_handlers() -> list[HTTPRouteHandler]:
    folder = files("zenbat_meter") / "page"
    parts = [file for file in folder.iterdir() if file.name.endswith((".css", ".js"))]
    return [page_file("/usage", folder / "usage.html"), *(page_file(f"/usage/{file.name}", file) for file in parts)]
