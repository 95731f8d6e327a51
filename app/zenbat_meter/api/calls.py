"""The three routes that call a model."""

from typing import Any, NotRequired, TypedDict

from litestar import Response, post
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import ResponseSpec
from litestar.types import ASGIApp, Receive, Scope, Send

from zenbat_app import AnthropicError, OpenAIError
from zenbat_meter.api.common import AnyRequest
from zenbat_meter.config import MESSAGES
from zenbat_meter.gateway.downstream import Downstream
from zenbat_meter.gateway.events import to_json
from zenbat_meter.gateway.formats import READERS
from zenbat_meter.gateway.gateway import Gateway
from zenbat_meter.gateway.upstream import UpstreamError
from zenbat_meter.refusals import as_refusal


class ModelCall(TypedDict):
    """The rest of the format's fields go to the model's server."""

    model: str
    stream: NotRequired[bool | None]


def call_handler(gateway: Gateway, endpoint: str) -> HTTPRouteHandler:
    def refuse(request: AnyRequest, error: Exception) -> Response[bytes]:
        refusal = as_refusal(error)
        body = refusal.reply if isinstance(refusal, UpstreamError) else READERS[endpoint].error_body(refusal)
        headers = refusal.headers | request.state.get("reply_headers", {})
        return Response(to_json(body), status_code=refusal.status, headers=headers, media_type="application/json")

    reply = ResponseSpec(dict[str, Any], False, "The model's reply; with `stream`, as server-sent events")
    over_quota = ResponseSpec(AnthropicError if endpoint == MESSAGES else OpenAIError, False, "Over a quota or a limit")

    @post(
        endpoint,
        status_code=200,
        summary="Call a model, and charge the account",
        tags=["Model calls"],
        opt={"body": ModelCall},
        responses={200: reply, 429: over_quota},
        exception_handlers={Exception: refuse},
    )
    async def call_model(request: AnyRequest) -> ASGIApp:
        # No Response will do: the status is known only once a server answers, and a hang-up before that must be seen.
        async def respond(_: Scope, receive: Receive, send: Send) -> None:
            downstream = Downstream(receive, send)
            request.state.reply_headers = downstream.headers
            await gateway.serve(endpoint, request, downstream)

        return respond

    return call_model
