"""An empty Litestar handler: the least that a request can cost on this stack."""

from litestar import Litestar, post


@post("/v1/tokenize", status_code=200)
async def empty() -> dict[str, int]:
    return {"tokens": 0}


app = Litestar([empty])
