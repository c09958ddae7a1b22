"""Airflow's UI. Finding its files imports nothing of Airflow."""

import gzip
import html
import mimetypes
import re
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response

from dexaflow.model.errors import NotFoundError

_COMPRESSED = (".js", ".css", ".json", ".wasm", ".ttf", ".svg")
_FOREVER = "public, max-age=31536000, immutable"
_LOOPBACK = ("127.0.0.1", "::1")
# What the UI asks for and the wheel does not have. Without the second it leaves SQL uncoloured.
_STAND_INS = {"i18n/languages.json": '{"languages": []}', "wasm/sqlparser_rs_wasm.js": "export {};"}


@cache
def folder() -> Path:
    return Path(str(distribution("apache-airflow-core").locate_file("airflow/ui/dist")))


@cache
def airflow_version() -> str:
    return distribution("apache-airflow-core").version


def index_page(request: Request, scripts: Iterable[str] = ()) -> Response:
    base = html.escape(request.scope.get("root_path", "") + "/")
    page = _template().replace("{{ backend_server_base_url }}", base)
    tags = "".join(f'<script type="module" src="{html.escape(url)}"></script>' for url in scripts)
    page = page.replace("</head>", f"{tags}</head>")
    return HTMLResponse(page, headers={"Cache-Control": "no-store"})


def static_file(request: Request, name: str) -> Response:
    media_type = mimetypes.guess_type(name)[0]
    if name in _STAND_INS:
        return Response(_STAND_INS[name], media_type=media_type)
    if not (path := _files().get(name)):
        raise NotFoundError(f"The UI has no file {name!r}.")
    headers = {
        # The names of assets hold a hash of their content.
        "Cache-Control": _FOREVER if name.startswith("assets/") else "no-cache",
        "ETag": f'W/"{airflow_version()}"',
        "Vary": "Accept-Encoding",
    }
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    if path.suffix in _COMPRESSED and _gains_by_gzip(request):
        return Response(_gzipped(path), 200, headers | {"Content-Encoding": "gzip"}, media_type)
    return FileResponse(path, headers=headers, media_type=media_type)


def _gains_by_gzip(request: Request) -> bool:
    is_local = request.client and request.client.host in _LOOPBACK
    return not is_local and "gzip" in request.headers.get("accept-encoding", "")


@cache
def _template() -> str:
    # Its one loop is over the bundles of plugins.
    return re.sub(r"{% for .*?{% endfor %}", "", (folder() / "index.html").read_text(), flags=re.S)


@cache
def _files() -> dict[str, Path]:
    paths = (path for path in folder().rglob("*") if path.is_file())
    return {path.relative_to(folder()).as_posix(): path for path in paths}


@cache
def _gzipped(path: Path) -> bytes:
    return gzip.compress(path.read_bytes(), compresslevel=6)
