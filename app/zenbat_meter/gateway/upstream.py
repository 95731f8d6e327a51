"""Calls a model's server. Nothing of the caller's headers reaches it but the Anthropic version and betas."""

import asyncio
import json
import logging
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from zenbat import Counter, JsonObject
from zenbat_app import ApiError, echo
from zenbat_meter.config import MESSAGES, MeteredModel
from zenbat_meter.gateway.replicas import Replica

logger = logging.getLogger("zenbat.meter")

CONNECT_SECONDS = 5
# vLLM and llama.cpp close an idle connection after 5 s, and a request sent just then would be lost.
IDLE_SECONDS = 2
# A server's words for a path that it lacks. Its 404 for an unknown model or response says more, and is passed on.
_NO_ROUTE = re.compile(
    rb'(?i)^\s*$|(^|[">])(\d{3}:? )?((file|page) )?(not found|(method )?not allowed|not implemented)\s*($|["<])'
)


class UpstreamError(ApiError):
    """The upstream's own error. A caller that has had no reply yet gets it as it was written."""

    def __init__(self, status: int, reply: JsonObject, headers: dict[str, str]) -> None:
        error = reply.get("error", reply)
        detail = error if isinstance(error, dict) else {"message": error}
        message = str(detail.get("message") or f"the model's server answered with status {status}")
        super().__init__(status, echo(message), str(detail.get("type") or "api_error"), headers=headers)
        self.reply = reply


class NotTaken(ApiError):
    """The server did nothing for this request, so it costs nothing, not even a call."""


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
    model: MeteredModel
    replicas: Sequence[Replica]
    key: str | None = field(repr=False)

    @property
    def model_name(self) -> str:
        return self.model.table.upstream_model or self.counter.model.id

    @property
    def has_tokenizer(self) -> bool:
        return bool(self.counter.model.tokenizer and self.counter.model.template)

    def lacks(self, endpoint: str) -> NotTaken:
        others = " or ".join(path for path in self.model.endpoints if path != endpoint)
        message = f"the server of {self.counter.model.id} does not speak {endpoint}, and no format is translated"
        return NotTaken(400, f"{message}; try {others}" if others else message)

    @asynccontextmanager
    async def call(
        self,
        session: aiohttp.ClientSession,
        endpoint: str,
        body: bytes,
        headers: Mapping[bytes, bytes],
        replica: Replica,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Gives a successful response. Every fault, also while it is being read, is raised as an ApiError."""
        table = self.model.table
        connect_seconds = min(CONNECT_SECONDS, table.timeout)
        replica.open_requests += 1
        try:
            # The session's own limits do not cover a server that stops reading the body.
            async with asyncio.timeout(table.timeout + connect_seconds):
                response = await session.post(
                    replica.url + endpoint,
                    data=body,
                    headers=self._headers(endpoint, headers),
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(connect=connect_seconds, sock_read=table.timeout),
                )
            async with response:
                if not 200 <= response.status < 300:
                    raise await self._refusal(response, endpoint, replica)
                yield response
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise self._fault(replica, 503, "the model's server cannot be reached", str(error), NotTaken) from None
        except TimeoutError:
            raise self._fault(replica, 504, "the model's server did not answer in time") from None
        except aiohttp.ClientError as error:
            raise self._fault(replica, 502, "the model's server broke off its reply", type(error).__name__) from None
        except UnreadableReply:
            message = "the model's server sent a reply that is cut off or not in this format"
            raise self._fault(replica, 502, message) from None
        finally:
            replica.open_requests -= 1

    def own_error(self, status: int, reply: Any, headers: dict[str, str] | None = None) -> UpstreamError:
        if self.key:
            reply = _without(self.key, reply)
        return UpstreamError(status, reply, headers or {})

    async def _refusal(self, response: aiohttp.ClientResponse, endpoint: str, replica: Replica) -> ApiError:
        status = response.status
        # These are about the operator's settings. As they are, they would tell the caller that their key is bad.
        if status < 400 or status in (401, 403, 407):
            return self._fault(replica, 502, "the model's server refused the gateway", f"status {status}", NotTaken)
        text = await response.read()
        if status in (404, 405, 501) and _NO_ROUTE.search(text):
            return self.lacks(endpoint)
        if status >= 500:
            replica.note_fault()
        retry_after = response.headers.get("retry-after", "")
        headers = {"retry-after": retry_after} if retry_after.isascii() and retry_after.isdigit() else {}
        with suppress(ValueError):
            if isinstance(reply := json.loads(text), dict):
                return self.own_error(status, reply, headers)
        return ApiError(status, f"the model's server answered with status {status}", "api_error", headers=headers)

    def _headers(self, endpoint: str, given: Mapping[bytes, bytes]) -> dict[str, str]:
        headers = {"authorization": f"Bearer {self.key}"} if self.key else {}
        if endpoint == MESSAGES:
            headers |= {"x-api-key": self.key} if self.key else {}
            for name in ("anthropic-version", "anthropic-beta"):
                if (value := given.get(name.encode(), b"").decode("latin-1")) and value.isascii():
                    headers[name] = value
        return headers

    def _fault(
        self, replica: Replica, status: int, message: str, cause: str = "", kind: type[ApiError] = ApiError
    ) -> ApiError:
        replica.note_fault()
        logger.error(message, extra={"model": self.counter.model.id, "upstream": replica.url, "cause": cause})
        return kind(status, message, "api_error")


def _without(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without(key, item) for name, item in value.items()}
    if isinstance(value, list):
        return [_without(key, item) for item in value]
    return value.replace(key, "[hidden]") if isinstance(value, str) else value
