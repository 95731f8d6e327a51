"""The operator can serve a model by its source. A request cannot."""

import pytest

from support.checkpoints import checkpoint
from support.command import zenbat
from support.server import serve_odd_models


def test_a_folder_is_served_under_the_name_that_was_typed(tmp_path):
    checkpoint(tmp_path / "Tuned")
    checkpoint(tmp_path / "other")
    with serve_odd_models("--model", "./Tuned", "--preload", "./Tuned", cwd=tmp_path) as server:
        reply = server.post("/v1/tokenize", {"model": "./tuned", "text": "abc"})
        assert reply.json() == {"model": "./Tuned", "tokens": 3}
        assert "./Tuned" in [entry["id"] for entry in server.get("/v1/models").json()["data"]]
        assert server.post("/v1/tokenize", {"model": "./other", "text": "abc"}).status_code == 400


@pytest.mark.parametrize("path", ["/v1/tokenize", "/v1/explain", "/v1/compare", "/v1/batch"])
def test_a_request_adds_no_model(server, tmp_path, path):
    for name in (str(checkpoint(tmp_path)), "an-owner/a-model"):
        reply = server.post(path, {"model": name, "models": [name], "text": "abc", "items": []})
        assert reply.status_code == 400 and reply.json()["error"]["message"].endswith(f"unknown model: {name}")
        assert server.get(f"/v1/models/{name}").status_code == 404


def test_a_source_that_cannot_be_read_stops_the_start(tmp_path):
    result = zenbat("serve", "--port", 0, "--model", tmp_path)
    assert result.returncode == 1 and str(tmp_path) in result.stderr.splitlines()[-1]
