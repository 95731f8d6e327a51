"""A model on loopback that speaks all three formats. It calls a tool, step after step, and then answers."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


def _reply(path, step, calls):
    call_id, arguments = f"call_{step}", {"topic": ["with", "class", "import"][step % 3]}
    function = {"name": "manual", "arguments": json.dumps(arguments)}
    text, thought = "Looking." if calls else "Done.", f"Thought {step}: é"
    if path.endswith("/chat/completions"):
        made = [{"id": call_id, "type": "function", "function": function}] if calls else []
        message = {"role": "assistant", "content": text, "refusal": None, "reasoning": thought, "tool_calls": made}
        return {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
    if path.endswith("/responses"):
        said = {"type": "output_text", "text": text, "annotations": []}
        output = [
            {"type": "reasoning", "id": "r", "summary": [], "content": [{"type": "reasoning_text", "text": thought}]},
            {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [said]},
            {"type": "function_call", "call_id": call_id, "async": False, **function},
        ]
        return {"output": output[: 2 + calls]}
    content = [
        {"type": "thinking", "thinking": thought, "signature": "c2ln"},
        {"type": "text", "text": text},
        {"type": "tool_use", "id": call_id, "name": "manual", "input": arguments},
    ]
    return {"type": "message", "role": "assistant", "content": content[: 2 + calls]}


@contextmanager
def mock_model(steps):
    """Gives its URL, and the list of the bodies that it receives, as bytes."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            reply = json.dumps(_reply(self.path.partition("?")[0], len(bodies), len(bodies) <= steps)).encode()
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", bodies
        finally:
            server.shutdown()
