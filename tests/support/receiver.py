"""A webhook that keeps what it is sent. It refuses a path with "down" in it."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path, self.headers["X-Key"], body))
        self.send_response(503 if "down" in self.path else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiver():
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.posts = []
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
