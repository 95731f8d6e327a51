"""Where a request is counted: only what is surely quick may use the event loop or the ordinary chats' threads."""

from concurrent.futures import ThreadPoolExecutor

from support.server import chat, wait_for

TOKENIZE = "/v1/tokenize"


def test_a_small_request_is_counted_on_the_event_loop_unless_its_prompt_outgrows_it(server):
    def on_loop(chars):
        return server.post(TOKENIZE, chat("Where", str(chars))).json()["tokens"] == chars + 1

    assert not on_loop(1)
    wait_for(lambda: on_loop(1), 20)
    # At 0 the model says that it would wait.
    assert server.post(TOKENIZE, chat("Where", "0")).json()["tokens"] == 0
    assert not on_loop(100_000) and not on_loop(3_000_000)
    assert server.post(TOKENIZE, chat("Where", "1") | {"metadata": [[]] * 100_000}).json()["tokens"] == 1


def test_a_slow_count_takes_its_size_off_the_event_loop_until_that_size_is_quick_again(server):
    def on_loop(padding):
        return server.post(TOKENIZE, chat("Where", "1") | {"user": "u" * padding}).json()["tokens"] == 2

    wait_for(lambda: on_loop(300_000), 20)
    assert not any(on_loop(600_000) for _ in range(12))
    server.post(TOKENIZE, chat("Where", "slow") | {"user": "u" * 300_000})
    for _ in range(10):
        on_loop(0)
    assert not on_loop(300_000)


def test_costly_requests_hold_up_no_ordinary_chat(server, tmp_path):
    gate = tmp_path / "gate"
    with ThreadPoolExecutor(10) as pool:
        batch = {"model": "Moody", "items": [chat("Moody", f"wait {gate}")]}
        replies = [pool.submit(server.post, "/v1/batch", batch) for _ in range(10)]
        wait_for(gate.exists)
        try:
            assert server.post(TOKENIZE, chat("Org/Bytes", "a" * 400_000), timeout=20).json()["tokens"] == 400_000
        finally:
            wait_for(lambda: gate.unlink(missing_ok=True) or all(reply.done() for reply in replies))
