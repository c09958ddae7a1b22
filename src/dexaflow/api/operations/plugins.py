"""Plugins. The UI learns of our own pages as the views of one."""

from msgspec import structs

from dexaflow.api.call import Call
from dexaflow.api.inputs import Count
from dexaflow.api.operations.logs import CALLBACKS_PAGE
from dexaflow.api.routing import Routes
from dexaflow.api.services import NavLink
from dexaflow.api.views import Json, collection
from dexaflow.model.access import Role
from dexaflow.model.inventory import Plugin, Plugins

routes = Routes("/api/v2/plugins")

# These would run users' code in the control plane, or be served by it.
_NEVER_LOADED = (
    *("flask_blueprints", "fastapi_apps", "fastapi_root_middlewares", "react_apps", "ui_actions"),
    "appbuilder_views",
)
_CALLBACKS_TAB = {
    "name": "Callback Logs",
    "href": CALLBACKS_PAGE.format(dag_id="{DAG_ID}", dag_run_id="{RUN_ID}"),
    "url_route": "callback-logs",
    "destination": "dag_run",
}


@routes.get("", Role.VIEWER)
def get_plugins(call: Call, limit: Count = 50, offset: Count = 0) -> Json:
    by_name = {plugin.name: plugin for each in _installed(call) for plugin in each.loaded}
    plugins = [by_name[name] for name in sorted(by_name)]
    views = (*map(_external_view, call.services.links), _CALLBACKS_TAB)
    plugins.insert(0, Plugin(name="dexaflow", source="Dexaflow", external_views=views))
    shown = [_view(plugin) for plugin in plugins[offset:][:limit]]
    return {"plugins": shown, "total_entries": len(plugins)}


@routes.get("/importErrors", Role.VIEWER)
def import_errors(call: Call) -> Json:
    errors = sorted({error for each in _installed(call) for error in each.errors})
    return collection("import_errors", [{"source": at, "error": why} for at, why in errors])


def _installed(call: Call) -> list[Plugins]:
    known = call.services.inventory.plugins(call.services.scheduler)
    return [plugins for _, plugins in known if plugins]


def _view(plugin: Plugin) -> Json:
    return structs.asdict(plugin) | {"team_name": None} | {kind: [] for kind in _NEVER_LOADED}


def _external_view(link: NavLink) -> Json:
    return {
        "name": link.name,
        "href": link.href,
        "url_route": link.name.lower().replace(" ", "-"),
        "icon": link.icon,
        "icon_dark_mode": link.dark_icon,
        "destination": "nav",
        "nav_top_level": True,
        "category": None,
    }
