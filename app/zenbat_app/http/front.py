"""The ASGI application. It answers the JSON routes itself, as Litestar's dispatch costs more than a small count."""

from collections.abc import Awaitable, Callable, Iterable
from time import perf_counter
from typing import Any

from litestar import Litestar

from zenbat_app.http.body import Receive, Upload, drain, require_json
from zenbat_app.http.errors import ApiError, as_api_error
from zenbat_app.http.route import Call, JsonRoute
from zenbat_app.http.service import Service
from zenbat_app.http.work import encode_json

Send = Callable[[Any], Awaitable[None]]

_JSON = (b"content-type", b"application/json")


class Front:
    def __init__(self, service: Service, routes: Iterable[JsonRoute], litestar: Litestar) -> None:
        self.service = service
        self.routes = {path: route for route in routes for path in (route.path, f"{route.path}/")}
        self.litestar = litestar

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        if route := self.routes.get(scope["path"]):
            await self._serve(route, scope, receive, send)
        else:
            await self._delegate(scope, receive, send)

    async def _serve(self, route: JsonRoute, scope: Any, receive: Receive, send: Send) -> None:
        started = perf_counter()
        service, headers = self.service, dict(scope["headers"])
        call, upload = Call(route, service.registry), Upload(service.lanes, receive)
        try:
            if scope["method"] != "POST":
                raise ApiError(405, "Method Not Allowed", headers={"allow": "POST"})
            await service.keys.check(headers)
            require_json(headers)
            reply = await service.work.answer(call, await upload.read(headers), upload.lane, receive)
        except Exception as error:
            reply = as_api_error(error).with_traceback(None)
        finally:
            size = upload.size
            upload.release()

        status, reply_headers = 200, [_JSON]
        if isinstance(reply, ApiError):
            if not upload.complete:
                await drain(receive, headers)
            status = reply.status
            reply_headers += [(name.encode(), value.encode()) for name, value in reply.headers.items()]
            reply = encode_json(reply.body)
        service.record(route.path, call.model_id, status, size, started)
        await send({"type": "http.response.start", "status": status, "headers": reply_headers})
        await send({"type": "http.response.body", "body": reply})

    async def _delegate(self, scope: Any, receive: Receive, send: Send) -> None:
        started = perf_counter()
        size, complete = 0, scope["method"] == "GET"

        async def receive_and_measure() -> Any:
            nonlocal size, complete
            message = await receive()
            size += len(message.get("body", b""))
            complete = not message.get("more_body")
            return message

        async def drain_and_send(message: Any) -> None:
            if message["type"] == "http.response.start":
                if not complete and message["status"] >= 400:
                    await drain(receive, dict(scope["headers"]))
                self.service.record(scope.get("path_template") or "other", "", message["status"], size, started)
            await send(message)

        await self.litestar(scope, receive_and_measure, drain_and_send)
