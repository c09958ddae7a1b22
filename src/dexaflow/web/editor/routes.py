"""The editor's page, and the operations behind it."""

import asyncio
import json
from functools import cache
from pathlib import Path
from string import Template
from typing import Annotated

from msgspec import Struct
from pydantic import Field
from starlette.responses import FileResponse, HTMLResponse, Response

from dexaflow.api.call import Call
from dexaflow.api.inputs import Body
from dexaflow.api.routing import PUBLIC, Routes
from dexaflow.api.services import NavLink
from dexaflow.model.access import Role
from dexaflow.model.errors import NotFoundError
from dexaflow.scheduler.catalog import Catalog
from dexaflow.web import bundle
from dexaflow.web.editor import monaco
from dexaflow.web.editor.files import Document, Entry, WorkspaceFiles
from dexaflow.workspace import Problem

EDITOR_LINK = NavLink("Editor", "/ide", "/ide/static/icon.svg")

_STATIC = Path(__file__).parent / "static"
_SECONDS_TO_WAIT_FOR_A_RESULT = 2


class _Folders(Body):
    folders: Annotated[list[str], Field(max_length=1000)]


class _Save(Body):
    content: str
    replaces: str | None


class _Tree(Struct):
    workspace: str
    folders: dict[str, list[Entry]]
    failing: list[str]


class _Version(Struct):
    version: str | None


class _Problem(Struct):
    path: str
    line: int | None
    message: str
    summary: str


class _Result(Struct):
    is_pending: bool = False
    dag_ids: list[str] = []
    problems: list[_Problem] = []


def editor_routes(root: Path, catalog: Catalog, loop: asyncio.AbstractEventLoop) -> Routes:
    """`loop` is the catalog's. Whoever may edit a Dag can run any code, so this is for admins."""
    editor = _Editor(WorkspaceFiles(root), catalog, loop)
    routes = Routes("/ide")
    routes.get("", Role.ADMIN)(_page)
    routes.get("/static/{name}", PUBLIC)(_static_file)
    routes.post("/api/tree", Role.ADMIN)(editor.list_files)
    routes.get("/api/file", Role.ADMIN)(editor.read_file)
    routes.get("/api/version", Role.ADMIN)(editor.file_version)
    routes.get("/api/result", Role.ADMIN)(editor.import_result)
    routes.put("/api/file", Role.ADMIN)(editor.save_file)
    routes.post("/api/folder", Role.ADMIN, status=204)(editor.make_folder)
    routes.post("/api/rename", Role.ADMIN, status=204)(editor.rename_file)
    routes.delete("/api/file", Role.ADMIN, status=204)(editor.delete_file)
    return routes


class _Editor:
    def __init__(self, files: WorkspaceFiles, catalog: Catalog, loop: asyncio.AbstractEventLoop):
        self._files = files
        self._catalog = catalog
        self._loop = loop

    def list_files(self, call: Call, body: _Folders) -> _Tree:
        failing = asyncio.run_coroutine_threadsafe(self._catalog.failing(), self._loop).result()
        folders = {folder: self._files.entries(folder) for folder in body.folders}
        return _Tree(self._files.root.name, folders, sorted(map(self._name, failing)))

    def read_file(self, call: Call, path: str) -> Document:
        return self._files.read(path)

    def file_version(self, call: Call, path: str) -> _Version:
        return _Version(self._files.version(path))

    async def import_result(self, call: Call, path: str) -> _Result:
        result = self._catalog.result_of(self._files.path(path))
        waiting = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(result, self._loop))
        try:
            found = await asyncio.wait_for(waiting, _SECONDS_TO_WAIT_FOR_A_RESULT)
        except TimeoutError:
            return _Result(is_pending=True)
        return _Result(dag_ids=found.dag_ids, problems=[*map(self._problem, found.problems)])

    def save_file(self, call: Call, path: str, body: _Save) -> _Version:
        version = self._files.save(path, body.content, body.replaces)
        self._changed(call, path)
        return _Version(version)

    def make_folder(self, call: Call, path: str) -> None:
        self._files.make_folder(path)
        self._changed(call, path)

    def rename_file(self, call: Call, path: str, to: str) -> None:
        self._files.rename(path, to)
        self._changed(call, path, to)

    def delete_file(self, call: Call, path: str) -> None:
        self._files.delete(path)
        self._changed(call, path)

    def _changed(self, call: Call, *names: str) -> None:
        """Ahead of the watcher, so that a result asked for next is of the new text."""
        paths = {self._files.root / name for name in names}
        self._loop.call_soon_threadsafe(self._catalog.notice, paths)
        call.edit(lambda _: None)  # for its entry in the audit log

    def _problem(self, problem: Problem) -> _Problem:
        # A traceback ends with its exception, on the last line that is not indented.
        lines = [line for line in problem.message.splitlines() if line[:1].strip()]
        summary = lines[-1] if lines else problem.message
        path = self._name(problem.file) if problem.file else ""
        return _Problem(path, problem.line, problem.message, summary)

    def _name(self, path: Path) -> str:
        root = self._files.root
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def _page(call: Call) -> Response:
    modules = monaco.import_map(bundle.folder() / "assets", "/static/assets")
    page = Template((_STATIC / "index.html").read_text(encoding="utf-8")).substitute(
        codicons=modules.pop("monaco/codicon"), import_map=json.dumps({"imports": modules})
    )
    return HTMLResponse(page, headers={"Cache-Control": "no-store"})


def _static_file(call: Call, name: str) -> Response:
    headers = {"Cache-Control": "no-cache"}
    if name == "monaco-styles.js":
        return Response(_monaco_styles(), headers=headers, media_type="text/javascript")
    if name not in {file.name for file in _STATIC.iterdir()}:
        raise NotFoundError(f"The editor has no file {name!r}.")
    return FileResponse(_STATIC / name, headers=headers)


@cache
def _monaco_styles() -> str:
    return monaco.styles_script(bundle.folder() / "assets")
