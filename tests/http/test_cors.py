"""A browser app on another origin may call only where `cors_origins` names it."""

from support.server import chat, serve_odd_models

TOKENIZE, APP = "/v1/tokenize", "https://app.example"
ALLOWED = "access-control-allow-origin"


def preflight(server, origin):
    asked = {"access-control-request-method": "POST", "access-control-request-headers": "authorization, x-stainless-os"}
    return server.client.options(TOKENIZE, headers={"origin": origin, "authorization": ""} | asked)


def test_closed_by_default(server):
    assert ALLOWED not in preflight(server, APP).headers
    assert ALLOWED not in server.post(TOKENIZE, chat("Org/Bytes", "a"), headers={"origin": APP}).headers


def test_a_named_origin_can_read_counts_and_errors(tmp_path):
    (tmp_path / "zenbat.toml").write_text(f'cors_origins = ["{APP}"]')
    with serve_odd_models("--config", tmp_path / "zenbat.toml") as server:
        allowed = preflight(server, APP)
        assert allowed.is_success and allowed.headers[ALLOWED] == APP
        assert "x-stainless-os" in allowed.headers["access-control-allow-headers"]
        for headers, status in (({}, 200), ({"authorization": "Bearer wrong"}, 401)):
            reply = server.post(TOKENIZE, chat("Org/Bytes", "a"), headers={"origin": APP} | headers)
            assert (reply.status_code, reply.headers[ALLOWED]) == (status, APP)
        for other in ("https://other.example", "https://app-example", f"{APP}.other.example", "null"):
            assert ALLOWED not in preflight(server, other).headers
            assert ALLOWED not in server.get("/v1/models", headers={"origin": other}).headers
