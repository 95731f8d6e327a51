"""A Litestar handler that only reads the body: the least that a request can cost on this stack."""

from litestar import Litestar, post


@post("/v1/{path:path}", status_code=200)
async def empty(body: bytes) -> dict[str, int]:
    return {"tokens": 0, "input_tokens": 0}


app = Litestar([empty])
