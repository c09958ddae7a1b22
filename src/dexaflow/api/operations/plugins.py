"""Plugins. The UI learns of our own pages as the views of one."""

from dexaflow.api.call import Call
from dexaflow.api.inputs import Count
from dexaflow.api.routing import Routes
from dexaflow.api.services import NavLink
from dexaflow.api.views import Json
from dexaflow.model.access import Role

routes = Routes("/api/v2/plugins")

_KINDS = (
    *("macros", "flask_blueprints", "fastapi_apps", "fastapi_root_middlewares", "react_apps"),
    *("ui_actions", "appbuilder_views", "appbuilder_menu_items", "global_operator_extra_links"),
    *("operator_extra_links", "listeners", "timetables"),
)


@routes.get("", Role.VIEWER)
def get_plugins(call: Call, limit: Count = 50, offset: Count = 0) -> Json:
    views = [_external_view(link) for link in call.services.links]
    ours = {"name": "dexaflow", "source": "Dexaflow", "team_name": None, "external_views": views}
    plugins: list[Json] = [ours | {kind: [] for kind in _KINDS}] if views else []
    return {"plugins": plugins[offset:][:limit], "total_entries": len(plugins)}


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
