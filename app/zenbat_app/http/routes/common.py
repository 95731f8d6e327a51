"""What the routes that read a JSON body share."""

from functools import partial
from typing import NotRequired, TypedDict

from litestar import post
from litestar.openapi import ResponseSpec

from zenbat import Count, JsonObject
from zenbat_app.http.errors import OpenAIError
from zenbat_app.http.service import require_key

HELLO = [{"role": "user", "content": "Hello"}]
ERRORS = {
    status: ResponseSpec(OpenAIError, generate_examples=False, description=description)
    for status, description in {
        400: "Not JSON, an unknown model, a request past a limit, or one that the model's format refuses",
        401: "No key, or an invalid one",
        408: "The body arrived too slowly",
        413: "The text or the body is too long",
        415: "No JSON content type, or an unknown encoding",
        422: "A field is missing or has the wrong type",
        503: "The model's files cannot be had now",
    }.items()
}

# Litestar puts the further arguments, `body` and `example`, into the handler's `opt`.
keyed_post = partial(post, status_code=200, guards=[require_key], responses=ERRORS)


class Uncounted(TypedDict):
    uncounted: NotRequired[list[str]]


def count_fields(count: Count, name: str) -> JsonObject:
    return {name: count.tokens, "uncounted": count.uncounted} if count.uncounted else {name: count.tokens}
