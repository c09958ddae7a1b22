"""The ASGI application."""

from fastapi import FastAPI

from dexaflow.api.errors import explain_errors
from dexaflow.api.guard import Guard
from dexaflow.api.operations import ROUTES, pages
from dexaflow.api.routing import OperationRoute
from dexaflow.api.services import Services


def create_app(services: Services) -> FastAPI:
    services.scheduler.observers.append(services.activity)
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    # The UI goes last, since it takes every path that is left.
    for routes in (*ROUTES, *services.routes, pages.routes):
        app.router.routes += [OperationRoute(services, each) for each in routes.operations]
    app.add_middleware(Guard, allowed_hosts=services.allowed_hosts)
    explain_errors(app)
    return app
