"""Asks the operator's serving engine for a request's tokens."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import httpx

from zenbat import Format, JsonObject, ZenbatError
from zenbat.testing.comparison import Answer
from zenbat.testing.generator import Case

_ROUTES = {"chat": "/v1/chat/completions", "messages": "/v1/messages", "responses": "/v1/responses"}
_GREETING = [{"role": "user", "content": "Hello"}]
# Messages leaves out of `input_tokens` what the prefix cache held.
_INPUT_FIELDS = {
    "chat": ("prompt_tokens",),
    "messages": ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    "responses": ("input_tokens",),
}
KEY_VARIABLE = "ZENBAT_ENGINE_KEY"
# With one of these, every other request would fail in the same way.
_REMEDIES = {
    401: f"put the engine's key in {KEY_VARIABLE}",
    403: f"put the engine's key in {KEY_VARIABLE}",
    404: "check the address, and give the engine's name for the model with --engine-model",
    405: "check the address",
    429: "try again later",
}


class EngineError(ZenbatError):
    pass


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

    def connect(self, model_name: str) -> tuple[Callable[[Case], Answer], list[Format]]:
        """A way to ask for this model, and the formats that the engine takes. Rendering is free, where it is on."""
        greetings = [
            Case("chat", {"messages": _GREETING}),
            Case("messages", {"messages": _GREETING, "max_tokens": 1}),
            Case("responses", {"input": _GREETING}),
        ]
        ask = partial(self.generate, model_name)
        with suppress(EngineError):
            if self.render(model_name, greetings[0]).ids:
                ask = partial(self.render, model_name)
        if refusal := ask(greetings[0]).refusal:
            raise EngineError(f"{self._name} does not take one user message for {model_name}: {refusal}")
        formats: list[Format] = ["chat"]
        for greeting in greetings[1:]:
            with suppress(EngineError):
                formats += [greeting.format] if ask(greeting).tokens else []
        return ask, formats

    def render(self, model_name: str, case: Case) -> Answer:
        body = case.body | {"model": model_name, "mm_payload": "none"}
        response = self._send("POST", f"{_ROUTES[case.format]}/render", body)
        if response.is_error:
            return Answer(refusal=self._describe(response))
        try:
            ids = response.json()["token_ids"]
            return Answer(len(ids), ids)
        except ValueError, LookupError, TypeError:
            raise EngineError(f"{self._name} answers without token_ids; check the address") from None

    def generate(self, model_name: str, case: Case) -> Answer:
        body = case.body | _shortest_reply(case) | {"model": model_name, "stream": False}
        response = self._send("POST", _ROUTES[case.format], body)
        if response.is_error:
            return Answer(refusal=self._describe(response))
        first, *others = _INPUT_FIELDS[case.format]
        try:
            usage = response.json()["usage"]
            return Answer(sum([usage[first], *(usage.get(name) or 0 for name in others)]))
        except ValueError, LookupError, TypeError:
            raise EngineError(f"{self._name} answers without usage.{first}; check the address") from None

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


def _shortest_reply(case: Case) -> JsonObject:
    if case.format == "responses":
        return {"max_output_tokens": 16, "store": False}
    # A budget for thinking must be below the limit.
    return {"max_tokens": case.body.get("thinking", {}).get("budget_tokens", 0) + 1}
