"""Calls a model's server. Nothing of the caller's headers reaches it but the Anthropic version and betas."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from zenbat import Counter, JsonObject
from zenbat_app.http.errors import ApiError, echo
from zenbat_app.http.keys import Headers
from zenbat_meter.config import MESSAGES, Offer

logger = logging.getLogger("zenbat.meter")

CONNECT_SECONDS = 10
# vLLM and llama.cpp close an idle connection after 5 s, and a request sent just then would be lost.
IDLE_SECONDS = 2


class UpstreamError(ApiError):
    """The upstream's own error. A caller that has had no reply yet gets it as it was written."""

    def __init__(self, status: int, reply: JsonObject, headers: dict[str, str]) -> None:
        error = reply.get("error", reply)
        detail = error if isinstance(error, dict) else {"message": error}
        message = str(detail.get("message") or f"the model's server answered with status {status}")
        super().__init__(status, echo(message), str(detail.get("type") or "api_error"), headers=headers)
        self.reply = reply


class UnreadableReply(Exception):
    pass


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS),
        # A cookie would pass from one caller's request to the next.
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"accept-encoding": "identity", "content-type": "application/json", "user-agent": "zenbat"},
    )


@dataclass(frozen=True)
class Upstream:
    counter: Counter
    offer: Offer
    key: str | None = field(repr=False)

    @property
    def model_name(self) -> str:
        return self.offer.table.upstream_model or self.counter.model.id

    @asynccontextmanager
    async def call(
        self, session: aiohttp.ClientSession, endpoint: str, body: bytes, headers: Headers
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Gives a successful response. Every fault, also while it is being read, is raised as an ApiError."""
        table = self.offer.table
        try:
            async with asyncio.timeout(table.timeout):
                response = await session.post(
                    table.upstream + endpoint,
                    data=body,
                    headers=self._headers(endpoint, headers),
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=table.timeout),
                )
            async with response:
                if not 200 <= response.status < 300:
                    raise await self._refusal(response)
                yield response
        except TimeoutError:
            raise self._fault(504, "the model's server did not answer in time") from None
        except aiohttp.ClientConnectorError as error:
            raise self._fault(502, "the model's server cannot be reached", str(error)) from None
        except aiohttp.ClientError as error:
            raise self._fault(502, "the model's server broke off its reply", type(error).__name__) from None
        except UnreadableReply:
            raise self._fault(502, "the model's server sent a reply that is cut off or not in this format") from None

    def own_error(self, status: int, reply: Any, headers: dict[str, str] | None = None) -> UpstreamError:
        if self.key:
            reply = _without(self.key, reply)
        return UpstreamError(status, reply, headers or {})

    async def _refusal(self, response: aiohttp.ClientResponse) -> ApiError:
        status = response.status
        # These are about the operator's settings. As they are, they would tell the caller that their key is bad.
        if status < 400 or status in (401, 403, 407):
            return self._fault(502, "the model's server refused the gateway", f"status {status}")
        retry_after = response.headers.get("retry-after", "")
        headers = {"retry-after": retry_after} if retry_after.isascii() and retry_after.isdigit() else {}
        with suppress(ValueError):
            if isinstance(reply := json.loads(await response.read()), dict):
                return self.own_error(status, reply, headers)
        return ApiError(status, f"the model's server answered with status {status}", "api_error", headers=headers)

    def _headers(self, endpoint: str, given: Headers) -> dict[str, str]:
        headers = {"authorization": f"Bearer {self.key}"} if self.key else {}
        if endpoint == MESSAGES:
            headers |= {"x-api-key": self.key} if self.key else {}
            for name in ("anthropic-version", "anthropic-beta"):
                if (value := given.get(name.encode(), b"").decode("latin-1")) and value.isascii():
                    headers[name] = value
        return headers

    def _fault(self, status: int, message: str, cause: str = "") -> ApiError:
        logger.error(message, extra={"model": self.counter.model.id, "cause": cause})
        return ApiError(status, message, "api_error")


def _without(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without(key, item) for name, item in value.items()}
    if isinstance(value, list):
        return [_without(key, item) for item in value]
    return value.replace(key, "[hidden]") if isinstance(value, str) else value
