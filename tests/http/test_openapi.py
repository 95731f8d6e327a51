"""Schemathesis sends what the document allows and what it forbids, and checks the replies against it."""

import os

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from support.reference import STARTER
from support.server import KEY
from zenbat import endpoints

EXAMPLES = int(os.environ.get("ZENBAT_TEST_EXAMPLES", 10))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def document(server):
    return server.get("/openapi.json").json()


@pytest.fixture(scope="module")
def api(server, document):
    loaded = schemathesis.openapi.from_dict(document)
    loaded.config.update(base_url=server.url)
    return loaded


def test_it_is_valid_and_has_every_route(api, document):
    api.validate()
    assert {*endpoints.ALL, "/v1/models", "/health"} <= set(document["paths"])
    request = document["components"]["schemas"]["CountTokensRequest"]
    assert set(request["required"]) == {"model", "messages"} and "system" in request["properties"]


@pytest.mark.parametrize("mode", schemathesis.GenerationMode, ids=lambda mode: mode.value)
@pytest.mark.parametrize("path", endpoints.ALL)
def test_replies_match_the_document(api, path, mode):
    @given(api[path]["POST"].as_strategy(generation_mode=mode))
    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    def check(case):
        # A made-up id would end every request at its first check.
        if isinstance(case.body, dict):
            if isinstance(case.body.get("model"), str):
                case.body["model"] = STARTER
            if path == endpoints.COMPARE:
                case.body["models"] = [STARTER]
        case.call_and_validate(headers={"x-api-key": KEY}, checks=CHECKS)

    check()


@pytest.mark.parametrize("path", ["/v1/models", "/v1/models/{model_id}", "/health", "/ready", "/metrics"])
def test_other_replies_match_it(api, path):
    case = api[path]["GET"].Case(path_parameters={"model_id": STARTER})
    assert case.call_and_validate(headers={"x-api-key": KEY}, checks=CHECKS).status_code == 200


@pytest.mark.parametrize("path", endpoints.ALL)
def test_examples_work(server, document, path):
    example = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]["example"]
    models = {"models": [STARTER]} if path == endpoints.COMPARE else {"model": STARTER}
    assert server.post(path, example | models).status_code == 200
