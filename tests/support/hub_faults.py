"""A mock hub that serves one tiny model, and fails on demand."""

import hashlib
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tokenizers import Tokenizer, models, pre_tokenizers

REVISION = "1" * 40
MODEL = "On-The-Hub"


def word_tokenizer():
    """One token for each word. It is padded, so that half of it is far more than a log line."""
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "one": 1}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer.to_str().encode() + b" " * 2_000_000


FILE = word_tokenizer()
PLUGIN = f"""
from zenbat import HubRepo, Model, TokenizerJson, hookimpl

@hookimpl
def zenbat_models():
    file = HubRepo("mock/tiny", "{REVISION}").file("tokenizer.json", sha256="{hashlib.sha256(FILE).hexdigest()}")
    return [Model("{MODEL}", TokenizerJson(file))]
"""


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._answer(with_body=False)

    def do_GET(self):
        self._answer(with_body=True)

    def _answer(self, with_body):
        hub = self.server
        if not self.path.endswith("/tokenizer.json"):
            return self.send_error(404)
        hub.requests += 1
        if hub.fault == "hanging":
            hub.mended.wait(60)
        if hub.fault == "unreachable":
            return None
        content = FILE.replace(b'"one"', b'"two"') if hub.fault == "wrong hash" else FILE
        start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
        self.send_response(206 if start else 200)
        self.send_header("X-Repo-Commit", REVISION)
        self.send_header("ETag", f'"{hashlib.sha256(FILE).hexdigest()}"')
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        if with_body:
            hub.downloads += 1
            with suppress(OSError):
                self.wfile.write(content[start : len(content) // 2 if hub.fault == "cut" else None])
        return None

    def log_message(self, *_):
        pass


class _Hub(ThreadingHTTPServer):
    requests = downloads = 0

    def __init__(self, fault):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.fault = fault
        self.mended = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def mend(self):
        self.fault = None
        self.mended.set()


@contextmanager
def faulty_hub(fault):
    """`fault` is "cut", "wrong hash", "unreachable", "hanging" or None."""
    with _Hub(fault) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.mend()
            hub.shutdown()
