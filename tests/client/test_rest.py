import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from dexaflow.client import Client, LoginError, UnavailableError, connect, credentials
from dexaflow.client.targets import Targets
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from tests.support.ports import free_port


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        status, body = self.server.answer(parse_qs(urlsplit(self.path).query))
        self.send_response(status)
        if status == 302:
            self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("DEXAFLOW_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.seen = f"http://127.0.0.1:{server.server_port}", []
        server.answer = lambda _: (200, {})
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_users_text_stays_one_part_of_the_path(server):
    Client(server.url, None).get("/runs/{}/x", "a/b?c+d {}", state=["a", "b"], gone=None, on=True)
    assert server.seen == [("/runs/a%2Fb%3Fc%2Bd%20%7B%7D/x?state=a&state=b&on=true", None)]


def test_pages_are_followed_whatever_size_the_server_allows(server):
    def answer(query):
        start = int(query["offset"][0])
        return 200, {"items": list(range(7))[start : start + 3], "total_entries": 7}

    server.answer = answer
    client = Client(server.url, None)
    assert list(client.each("items", "/")) == list(range(7))
    server.seen.clear()
    assert (list(client.each("items", "/", limit=4)), len(server.seen)) == ([0, 1, 2, 3], 2)


@pytest.mark.parametrize(
    ("status", "body", "kind", "words"),
    [
        (404, {"detail": "There is no Dag"}, NotFoundError, "There is no Dag"),
        (409, {"detail": {"message": "It exists"}}, ConflictError, "It exists"),
        (422, {"detail": [{"loc": ["body", "role"], "msg": "bad"}]}, UserError, "role: bad"),
        (403, {"detail": "Invalid JWT token"}, LoginError, "dexaflow auth login"),
        (502, b"<html>", UnavailableError, "502"),
        (200, b"<html>", UserError, "does not answer as"),
        (302, b"", UserError, "redirects"),
    ],
)
def test_a_refusal_is_put_in_words_and_no_redirect_is_followed(server, status, body, kind, words):
    server.answer = lambda _: (status, body)
    with pytest.raises(kind, match=words):
        Client(server.url, "token").get("/")
    assert len(server.seen) == 1


def test_a_server_that_is_not_there_is_named():
    with pytest.raises(UnavailableError, match="Cannot reach http"):
        Client(f"http://127.0.0.1:{free_port()}", None).get("/")


def test_a_stored_token_goes_only_to_the_server_that_issued_it(server, tmp_path, monkeypatch):
    credentials.store_token(f"{server.url}/issuer", "stored")
    Targets(tmp_path).add("dev", f"{server.url}/issuer")
    connect("dev").get("/")
    Targets(tmp_path).remove("dev")
    Targets(tmp_path).add("dev", f"{server.url}/other")
    connect("dev").get("/")
    monkeypatch.setenv("DEXAFLOW_TOKEN", "given\n")
    connect("dev").get("/")
    assert [token for _, token in server.seen] == ["Bearer stored", None, "Bearer given"]


def test_with_no_target_it_says_that_lite_is_not_running(server):
    with pytest.raises(UnavailableError, match="dexaflow lite"):
        connect(None)
