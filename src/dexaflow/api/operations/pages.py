"""The UI: its files, and its one page for every path that nothing else has."""

from fastapi import HTTPException, Response

from dexaflow.api.authentication import authenticate
from dexaflow.api.call import Call
from dexaflow.api.routing import PUBLIC, Routes
from dexaflow.model.errors import NotFoundError
from dexaflow.web import bundle
from dexaflow.web.login import to_login, wants_page

routes = Routes()


@routes.get("/static/{name:path}", PUBLIC)
def static_file(call: Call, name: str) -> Response:
    return bundle.static_file(call.request, name)


@routes.get("/{path:path}", PUBLIC)
def index_page(call: Call, path: str) -> Response:
    if path.startswith(("api/", "ui/", "auth/")) or path == "health":
        raise NotFoundError(f"There is no operation GET /{path}. The API is under /api/v2.")
    if wants_page(call.request):
        # This spares a browser from loading the whole UI only to be sent away by it.
        try:
            authenticate(call.tx, call.request, None)
        except HTTPException:
            return to_login(call.request)
    return bundle.index_page(call.request, call.services.scripts)
