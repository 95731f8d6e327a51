"""A hub on loopback with whole repositories. It refuses and redirects with the real hub's statuses and headers."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "hf_mock"
_PATH = re.compile(r"/api/models/([^/]+/[^/?]+)(?:/revision/([^/?]+))?(?:\?.*)?|/([^/]+/[^/]+)/resolve/(\w+)/(.+)")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append(self.path)
        if not (match := _PATH.fullmatch(self.path)):
            return self._send(404)
        repo, revision, name = match[1] or match[3], match[2] or match[4] or "main", match[5]
        if repo in hub.moved:
            return self._send(307, {"Location": self.path.replace(repo, hub.moved[repo])})
        if repo not in hub.refs:
            return self._send(401, {"X-Error-Message": "Invalid username or password."})
        commit = hub.refs[repo].get(revision, revision)
        if commit not in hub.commits:
            return self._send(404, {"X-Error-Code": "RevisionNotFound"})
        files = hub.commits[commit]
        if name is None:
            info = {"id": repo, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
            return self._send(200, body=json.dumps(info).encode())
        if repo in hub.gated and self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self._send(401, {"X-Error-Code": "GatedRepo"})
        if name not in files:
            return self._send(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        headers = {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha256(files[name]).hexdigest()}"'}
        return self._send(200, headers, files[name], cut=name in hub.cut)

    do_HEAD = do_GET

    def _send(self, status, headers=(), body=b"", cut=False):
        self.send_response(status)
        for name, value in (dict(headers) | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(b"" if cut else body)

    def log_message(self, *_):
        pass


class _Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.refs, self.commits, self.moved, self.gated, self.cut, self.requests = {}, {}, {}, set(), set(), []

    def publish(self, repo, folder, revision="main"):
        commit = f"{len(self.commits):040x}"
        self.commits[commit] = {path.name: path.read_bytes() for path in folder.iterdir()}
        self.refs.setdefault(repo, {})[revision] = commit


@contextmanager
def mock_hub():
    with _Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
