"""A model server that answers every chat completion at once, and takes as little of the machine as it can."""

import argparse
import asyncio
import json
import re

import uvloop

HEAD = {"id": "chat-1", "created": 1, "model": "mock"}
USAGE = {"usage": {"prompt_tokens": 30, "completion_tokens": 20, "total_tokens": 50}}


def http(kind, body):
    return f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()


def chunk(*choices, **more):
    return f"data: {json.dumps(HEAD | {'object': 'chat.completion.chunk', 'choices': choices} | more)}\n\n"


CHOICE = {"index": 0, "message": {"role": "assistant", "content": " word" * 20}, "finish_reason": "stop"}
PLAIN = http("application/json", json.dumps(HEAD | {"object": "chat.completion", "choices": [CHOICE]} | USAGE))
STREAM = http(
    "text/event-stream",
    chunk({"index": 0, "delta": {"content": " word"}, "finish_reason": None}) * 20
    + chunk({"index": 0, "delta": {}, "finish_reason": "stop"})
    + chunk(**USAGE)
    + "data: [DONE]\n\n",
)


async def answer(reader, writer):
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"content-length: *(\d+)", head.lower())
            body = await reader.readexactly(int(length[1]) if length else 0)
            writer.write(STREAM if re.search(rb'"stream": ?true', body) else PLAIN)
    except asyncio.IncompleteReadError, ConnectionError:
        writer.close()


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", required=True)
    parser.add_argument("--port", type=int, required=True)
    options = parser.parse_args()
    await (await asyncio.start_server(answer, options.host, options.port, limit=2**22)).serve_forever()


if __name__ == "__main__":
    uvloop.run(main())
