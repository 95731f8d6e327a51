"""The page at `/`. Its files need no key; the page itself sends one to the API."""

from functools import cache
from importlib.resources import files
from pathlib import PurePath
from typing import Annotated

from litestar import Response, route
from litestar.exceptions import NotFoundException
from litestar.params import PathParameter

# Not `mimetypes`: Windows' registry may call a script text/plain, which browsers refuse to run.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With this the browser itself refuses to turn a string into markup or script.
    "require-trusted-types-for 'script'",
)
HEADERS = {
    "content-security-policy": "; ".join(POLICY),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    # Modules of two releases must not meet.
    "cache-control": "no-cache",
}


@route("/", http_method=["GET", "HEAD"], include_in_schema=False)
async def index() -> Response[bytes]:
    return _response("index.html")


@route("/page/{name:str}", http_method=["GET", "HEAD"], include_in_schema=False)
async def asset(name: Annotated[str, PathParameter()]) -> Response[bytes]:
    if name not in _contents():
        raise NotFoundException
    return _response(name)


def _response(name: str) -> Response[bytes]:
    return Response(_contents()[name], media_type=MEDIA_TYPES[PurePath(name).suffix], headers=HEADERS)


@cache
def _contents() -> dict[str, bytes]:
    folder = files(__name__) / "static"
    return {file.name: file.read_bytes() for file in folder.iterdir() if PurePath(file.name).suffix in MEDIA_TYPES}


HANDLERS = (index, asset)
