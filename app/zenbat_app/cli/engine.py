"""Compares our counts with those of the operator's serving engine."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import httpx

from zenbat import Counter, FormatRefused, ZenbatError
from zenbat.testing import SCENARIOS, departure
from zenbat.testing.comparison import Answer
from zenbat.testing.generator import Case

_ROUTES = {"chat": "/v1/chat/completions", "messages": "/v1/messages", "responses": "/v1/responses"}
KEY_VARIABLE = "ZENBAT_ENGINE_KEY"
# With one of these, every other scenario would fail in the same way.
_REMEDIES = {
    401: f"put the engine's key in {KEY_VARIABLE}",
    403: f"put the engine's key in {KEY_VARIABLE}",
    404: "check the address, and give the engine's name for the model with --engine-model",
    405: "check the address",
    429: "try again later",
}


class EngineError(ZenbatError):
    pass


class Comparison(NamedTuple):
    scenario: str
    # None where that side gives no count.
    ours: int | None
    engine: int | None
    engine_error: str | None
    # The counting rule that departs from engines in this scenario, if one does.
    on_purpose: str | None


class Engine:
    def __init__(self, url: str, key: str | None) -> None:
        self._key = (key or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise EngineError(f"{KEY_VARIABLE} holds characters that no key has")
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise EngineError("--against takes the engine's address, such as http://127.0.0.1:8000")
        self._base = base.copy_with(path=base.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/v1"))
        # Without any password or query that the address holds.
        self._name = f"the engine at {base.netloc.decode()}"
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        # After a 500, vLLM closes the connection without saying so, which would fail the next request.
        headers["Connection"] = "close"
        self._client = httpx.Client(headers=headers, timeout=httpx.Timeout(120, connect=10))

    def close(self) -> None:
        self._client.close()

    def model_names(self) -> list[str]:
        try:
            return [str(model["id"]) for model in self._send("GET", "/v1/models").json()["data"]]
        except ValueError, LookupError, TypeError:
            raise EngineError(f"{self._name} does not list its models; name the MODEL to compare") from None

    def compare(self, counter: Counter, model_name: str) -> Iterator[Comparison]:
        for scenario in SCENARIOS:
            try:
                ours = int(counter.count(scenario.body, "chat"))
            except FormatRefused:
                ours = None
            tokens, error = self._count({**scenario.body, "model": model_name, "max_tokens": 1})
            if error and scenario is SCENARIOS[0]:
                raise EngineError(f"{self._name} does not take one user message for {model_name}: {error}")
            yield Comparison(scenario.name, ours, tokens, error, departure(counter, scenario))

    def ask(self, model_name: str, case: Case) -> Answer:
        body = case.body | {"model": model_name, "mm_payload": "none"}
        response = self._send("POST", f"{_ROUTES[case.format]}/render", body)
        if response.is_error:
            return Answer(refusal=self._describe(response))
        ids = response.json()["token_ids"]
        return Answer(len(ids), ids)

    def _count(self, body: dict[str, Any]) -> tuple[int | None, str | None]:
        response = self._send("POST", "/v1/chat/completions", body)
        if response.is_error:
            return None, self._describe(response)
        try:
            tokens = response.json()["usage"]["prompt_tokens"]
        except ValueError, LookupError, TypeError:
            tokens = None
        if type(tokens) is not int:
            raise EngineError(f"{self._name} answers without usage.prompt_tokens; check the address")
        return tokens, None

    def _send(self, method: str, path: str, body: object = None) -> httpx.Response:
        url = self._base.copy_with(path=self._base.path.rstrip("/") + path)
        try:
            response = self._client.request(method, url, json=body)
        except httpx.HTTPError as error:
            raise EngineError(f"cannot reach {self._name} ({type(error).__name__}: {error})") from None
        if response.is_redirect:
            raise EngineError(f"{self._name} redirects the request; give the address that it leads to")
        if remedy := _REMEDIES.get(response.status_code):
            raise EngineError(f"{self._name} answers {path} with {self._describe(response)}; {remedy}")
        return response

    def _describe(self, response: httpx.Response) -> str:
        try:
            text = str(response.json()["error"]["message"])
        except ValueError, LookupError, TypeError:
            text = response.text
        # Some servers quote the key that they refuse.
        text = text.replace(self._key, "***") if self._key else text
        return f"HTTP {response.status_code} {' '.join(text.split())[:200]}".strip()
