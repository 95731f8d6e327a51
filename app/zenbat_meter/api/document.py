"""The meter's part of the OpenAPI document."""

import re
from typing import Any, NotRequired, TypedDict

from pydantic import TypeAdapter

from zenbat import JsonObject
from zenbat_app.http.errors import AnthropicError, OpenAIError
from zenbat_app.http.openapi import json_content
from zenbat_meter.api.admin import Amount, NewAccount, NewKey, PlanChoice
from zenbat_meter.config import CHAT, MESSAGES, RESPONSES
from zenbat_meter.ledger.reports import LARGEST_PAGE, PAGE


class ModelCall(TypedDict):
    """The rest of the format's fields go to the model's server."""

    model: str
    stream: NotRequired[bool | None]


class Balance(TypedDict):
    spendable: int
    allowance: int
    credit: int


class Page(TypedDict):
    data: list[dict[str, Any]]
    has_more: bool
    last_id: str | None


_PAGING = [
    {
        "name": "limit",
        "in": "query",
        "schema": {"type": "integer", "minimum": 1, "maximum": LARGEST_PAGE, "default": PAGE},
    },
    {"name": "after", "in": "query", "schema": {"type": "string"}, "description": "The `last_id` of the page before"},
]
_ONCE = {"name": "Idempotency-Key", "in": "header", "required": True, "schema": {"type": "string"}}


def openapi_paths() -> JsonObject:
    account, key = "/admin/accounts/{name}", "/admin/keys/{key_id}"
    operations = [
        *map(_model_call, (CHAT, MESSAGES, RESPONSES)),
        _operation("get", "/v1/balance", "The account's balance, in tokens", reply=Balance),
        _operation("get", "/v1/account", "The account's balance, plan, calls, spend and keys"),
        _operation("get", "/v1/requests", "The account's requests, newest first", reply=Page),
        _operation("get", "/admin/plans", "List the plans"),
        _operation("get", "/admin/accounts", "List the accounts", reply=Page),
        _operation("post", "/admin/accounts", "Open an account", NewAccount, status=201),
        _operation("get", account, "Show an account"),
        _operation("patch", account, "Change an account's plan", PlanChoice),
        _operation("get", f"{account}/requests", "List an account's requests", reply=Page),
        _operation("get", f"{account}/entries", "List the changes to a balance", reply=Page),
        _operation("post", f"{account}/credit", "Top up", Amount),
        _operation("post", f"{account}/corrections", "Correct the credit, up or down", Amount),
        _operation("post", f"{account}/keys", "Make a key", NewKey, status=201),
        _operation("post", f"{key}/rotate", "Revoke a key and make its successor", status=201),
        _operation("delete", key, "Revoke a key"),
    ]
    paths: JsonObject = {}
    for method, path, operation in operations:
        paths.setdefault(path, {})[method] = operation
    return paths


def _operation(
    method: str, path: str, summary: str, body: Any = None, *, reply: Any = dict[str, Any], status: int = 200
) -> tuple[str, str, JsonObject]:
    names = re.findall(r"{(\w+)}", path)
    operation: JsonObject = {
        "summary": summary,
        "description": "Takes the admin key." if path.startswith("/admin") else "Takes an account's key.",
        "parameters": [
            *({"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in names),
            *(_PAGING if reply is Page else ()),
            *([_ONCE] if body is Amount else ()),
        ],
        "responses": {str(status): json_content(reply, "OK"), "default": json_content(OpenAIError, "An error")},
    }
    if body:
        operation["requestBody"] = json_content(body, "The request") | {"required": body is not NewKey}
    return method, path, operation


def _model_call(path: str) -> tuple[str, str, JsonObject]:
    method, _, operation = _operation("post", path, "Call a model, and charge the account", ModelCall)
    responses = operation["responses"]
    responses["200"]["content"]["text/event-stream"] = {"schema": TypeAdapter(str)}
    responses["429"] = json_content(AnthropicError if path == MESSAGES else OpenAIError, "Over a quota or a limit")
    responses["default"] = json_content(dict[str, Any], "An error: the meter's, or the model server's own")
    return method, path, operation
