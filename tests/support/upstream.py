"""A model server that speaks the three formats, and does what the request's `vllm_xargs` field tells it to.

pieces   the output, one event each           usage   [input, cached, output], or None for none
status   answer with this error (or `reply`)
raw      answer 200 with these chunks, as they are
hold     wait until `release` of this name    cut     drop the connection
after    hold or cut after this many pieces, instead of before the headers
"""

import asyncio
import json
import threading
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass

from aiohttp import web

CHAT, MESSAGES, RESPONSES = ENDPOINTS = ("/v1/chat/completions", "/v1/messages", "/v1/responses")
PIECES = ["Hel", "lo the", "re, how", " are you", " today?"]
# A field that counting knows to hold no prompt.
SCRIPT = "vllm_xargs"
USAGE = [1000, 400, 500]


@dataclass
class Seen:
    path: str
    headers: dict
    raw: bytes
    body: dict
    # The gateway closed the connection first.
    dropped: bool = False

    @property
    def script(self):
        return self.body.get(SCRIPT, {})


def sse(value):
    name = f"event: {value['type']}\n" if "type" in value else ""
    return f"{name}data: {json.dumps(value)}\n\n"


def _openai_usage(usage, input_name, output_name):
    if usage is None:
        return {}
    figures = {input_name: usage[0], f"{input_name}_details": {"cached_tokens": usage[1]}, output_name: usage[2]}
    return {"usage": figures | {"total_tokens": usage[0] + usage[2]}}


def _chat(body, pieces, usage):
    """The plain reply, and a stream's events: those before the output, one for each piece, and those after."""
    head = {"id": "chat-1", "created": 1, "model": body["model"], "object": "chat.completion.chunk"}
    figures, indexes = _openai_usage(usage, "prompt_tokens", "completion_tokens"), range(body.get("n", 1))

    def chunk(delta, finish=None):
        return "".join(
            sse(head | {"choices": [{"index": i, "delta": delta, "finish_reason": finish}]}) for i in indexes
        )

    message = {"role": "assistant", "content": "".join(pieces)}
    choices = [{"index": index, "message": message, "finish_reason": "stop"} for index in indexes]
    wanted = usage and body.get("stream_options", {}).get("include_usage")
    return (
        head | {"object": "chat.completion", "choices": choices} | figures,
        chunk({"role": "assistant"}),
        [chunk({"content": piece}) for piece in pieces],
        chunk({}, "stop") + (sse(head | {"choices": []} | figures) if wanted else "") + "data: [DONE]\n\n",
    )


def _messages(body, pieces, usage):
    head = {"id": "msg-1", "type": "message", "role": "assistant", "model": body["model"], "content": []}
    whole = first = last = {}
    if usage:
        # As vLLM does, it reports a part of the uncached input as written to the cache.
        written = (usage[0] - usage[1]) // 3
        figures = {"input_tokens": usage[0] - usage[1] - written, "cache_creation_input_tokens": written}
        figures["cache_read_input_tokens"] = usage[1]
        whole, first = ({"usage": figures | {"output_tokens": output}} for output in (usage[2], 0))
        last = {"usage": {"output_tokens": usage[2]}}
    delta = {"type": "content_block_delta", "index": 0}
    return (
        head | {"content": [{"type": "text", "text": "".join(pieces)}], "stop_reason": "end_turn"} | whole,
        sse({"type": "message_start", "message": head | first})
        + sse({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        [sse(delta | {"delta": {"type": "text_delta", "text": piece}}) for piece in pieces],
        sse({"type": "content_block_stop", "index": 0})
        + sse({"type": "message_delta", "delta": {"stop_reason": "end_turn"}} | last)
        + sse({"type": "message_stop"}),
    )


def _responses(body, pieces, usage):
    head = {"id": "resp-1", "object": "response", "created_at": 1, "model": body["model"], "output": []}
    text = {"type": "output_text", "text": "".join(pieces), "annotations": []}
    item = {"id": "msg-1", "type": "message", "role": "assistant", "status": "completed", "content": [text]}
    reply = head | {"status": "completed", "output": [item]} | _openai_usage(usage, "input_tokens", "output_tokens")
    delta = {"type": "response.output_text.delta", "item_id": "msg-1", "output_index": 0, "content_index": 0}
    return (
        reply,
        sse({"type": "response.created", "response": head | {"status": "in_progress"}}),
        [sse(delta | {"delta": piece}) for piece in pieces],
        sse({"type": "response.completed", "response": reply}),
    )


class MockUpstream:
    def __init__(self, loop):
        self.url = None
        self.seen = []
        # Wins over each request's own script.
        self.script = {}
        self._loop = loop
        self._holds = defaultdict(asyncio.Event)

    def release(self, name):
        self._loop.call_soon_threadsafe(lambda: self._holds[name].set())

    def holding(self, name):
        return [seen for seen in self.seen if seen.script.get("hold") == name]

    async def answer(self, request):
        raw = await request.read()
        seen = Seen(
            request.path, {name.lower(): value for name, value in request.headers.items()}, raw, json.loads(raw)
        )
        self.seen.append(seen)
        try:
            return await self._answer(request, seen.body, seen.script | self.script)
        except asyncio.CancelledError, ConnectionError:
            seen.dropped = True
            raise asyncio.CancelledError from None

    async def _answer(self, request, body, script):
        await self._reach(None, request, script)
        if "status" in script:
            error = {"message": f"refused, with {request.headers.get('authorization')}", "type": "mock", "code": "c"}
            headers = {"location": f"{self.url}/elsewhere", "retry-after": "7"}
            return web.json_response(script.get("reply", {"error": error}), status=script["status"], headers=headers)
        write = {CHAT: _chat, MESSAGES: _messages, RESPONSES: _responses}[request.path[request.path.find("/v1/") :]]
        reply, opening, output, closing = write(body, script.get("pieces", PIECES), script.get("usage", USAGE))
        kind = "text/event-stream" if body.get("stream") else "application/json"
        response = web.StreamResponse(headers={"content-type": kind, "set-cookie": "upstream=1"})
        await response.prepare(request)
        chunks = script.get("raw") or ([opening, *output, closing] if body.get("stream") else [" ", json.dumps(reply)])
        for position, chunk in enumerate(chunks):
            await response.write(chunk.encode())
            await self._reach(position, request, script)
        return response

    async def _reach(self, position, request, script):
        if script.get("after") == position:
            if "hold" in script:
                await self._holds[script["hold"]].wait()
            if script.get("cut"):
                request.transport.close()
                await asyncio.Future()


@contextmanager
def mock_upstream():
    loop = asyncio.new_event_loop()
    upstream = MockUpstream(loop)

    async def start():
        runner = web.ServerRunner(web.Server(upstream.answer, handler_cancellation=True, request_factory=roomy))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        upstream.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        return runner

    def roomy(*arguments):
        return web.BaseRequest(*arguments, loop, client_max_size=2**26)

    runner = loop.run_until_complete(start())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield upstream
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
