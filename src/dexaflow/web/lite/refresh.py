"""Brings hot reload to a page of the UI that is open: `refresh.js` asks whether Dags changed."""

from pathlib import Path

from starlette.responses import FileResponse, PlainTextResponse, Response

from dexaflow.api.call import Call
from dexaflow.api.routing import PUBLIC, Routes
from dexaflow.model.access import Role
from dexaflow.scheduler.catalog import Catalog

REFRESH_SCRIPT = "/lite/refresh.js"


def refresh_routes(catalog: Catalog) -> Routes:
    routes = Routes()

    @routes.get(REFRESH_SCRIPT, PUBLIC)
    def script(call: Call) -> Response:
        file = Path(__file__).with_suffix(".js")
        return FileResponse(file, headers={"Cache-Control": "no-cache"})

    @routes.get("/lite/revision", Role.VIEWER)
    def revision(call: Call) -> Response:
        return PlainTextResponse(catalog.revision, headers={"Cache-Control": "no-store"})

    return routes
