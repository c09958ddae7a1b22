"""The login page, and the way to it and back."""

import html
import re
from importlib.resources import files
from string import Template
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from dexaflow.model.errors import UserError

LOGIN_PATH = "/api/v2/auth/login"

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
}
# Browsers read a backslash as a slash and drop tabs, either of which could start another host.
_OWN_PATH = re.compile(r"/(?![/\\])[^\x00-\x1f\\]*")


def wants_page(request: Request) -> bool:
    return request.method == "GET" and "text/html" in request.headers.get("accept", "")


def login_url(request: Request) -> str:
    return f"{request.scope.get('root_path', '')}{LOGIN_PATH}"


def to_login(request: Request) -> Response:
    back = request.url.path + (f"?{request.url.query}" if request.url.query else "")
    query = f"?{urlencode({'next': back})}" if _OWN_PATH.fullmatch(back) else ""
    return RedirectResponse(login_url(request) + query)


def destination(request: Request, wanted: str | None) -> str:
    """Where to go after logging in, which is never another site."""
    if not wanted:
        return f"{request.scope.get('root_path', '')}/"
    path = re.sub(rf"^https?://{re.escape(request.headers.get('host', ''))}(?=/)", "", wanted)
    if not _OWN_PATH.fullmatch(path):
        raise UserError("`next` must be a path on this server.")
    return path


def login_page(next: str, username: str = "", problem: str = "", status: int = 200) -> Response:
    template = Template((files(__package__) / "login.html").read_text())
    values = {"next": next, "username": username, "problem": problem}
    page = template.substitute({name: html.escape(value) for name, value in values.items()})
    return HTMLResponse(page, status, _HEADERS)
