"""The page at `/`. Its files need no key; the page itself sends one to the API."""

from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import PurePath

from litestar import Response, route
from litestar.handlers import HTTPRouteHandler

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


def page_file(path: str, file: Traversable) -> HTTPRouteHandler:
    """Serves one of a page's files at `path`, with the headers above."""
    content, media_type = file.read_bytes(), MEDIA_TYPES[PurePath(file.name).suffix]

    @route(path, http_method=["GET", "HEAD"], include_in_schema=False)
    async def serve() -> Response[bytes]:
        return Response(content, media_type=media_type, headers=HEADERS)

    return serve


_STATIC = files(__name__) / "static"
HANDLERS = [
    page_file("/", _STATIC / "index.html"),
    *(page_file(f"/page/{file.name}", file) for file in _STATIC.iterdir() if PurePath(file.name).suffix in MEDIA_TYPES),
]
