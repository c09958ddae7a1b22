"""The server itself: its health and version, and what the UI asks before it draws anything."""

import asyncio
from datetime import datetime
from socket import gethostname

from fastapi import HTTPException

from dexaflow.api.call import Call
from dexaflow.api.routing import PUBLIC, Routes, in_thread
from dexaflow.api.views import Json
from dexaflow.model.access import Role
from dexaflow.scheduler.leadership import NotLeaderError
from dexaflow.store import StoreError, leases
from dexaflow.web.bundle import airflow_version

routes = Routes()

_HEALTH_TIMEOUT = 5
_MENUS = {
    **dict.fromkeys(
        ("Dags", "Dag Bundles", "Assets", "Deadlines", "Required Actions"), Role.VIEWER
    ),
    **dict.fromkeys(("XComs", "Audit Log", "Jobs", "Pools", "Providers", "Plugins"), Role.VIEWER),
    "Docs": Role.VIEWER,
    "Variables": Role.OPERATOR,
    "Connections": Role.OPERATOR,
    "Config": Role.ADMIN,
}


@routes.get("/api/v2/monitor/health", PUBLIC)
async def get_health(call: Call) -> Json:
    """The scheduler is asked there and then. Triggers and parsing are the work of its agents."""
    store_is_up, pulse = True, None
    try:
        answer = asyncio.wrap_future(call.services.scheduler.pulse())
        pulse = await asyncio.wait_for(answer, _HEALTH_TIMEOUT)
    except NotLeaderError:
        store_is_up = await in_thread(call, lambda: _reaches_store(call))
    except StoreError:
        store_is_up = False
    except TimeoutError:
        pass
    of_agents = pulse.at if pulse and pulse.agents else None
    return {
        "metadatabase": {"status": "healthy" if store_is_up else "unhealthy"},
        "scheduler": _part("scheduler", pulse and pulse.at, {}),
        "triggerer": _part("triggerer", of_agents, {"team_names": []}),
        "dag_processor": _part("dag_processor", of_agents, {"bundle_names": None}),
    }


@routes.get("/api/v2/version", PUBLIC)
async def get_version(call: Call) -> Json:
    """That of the Airflow whose API this is, since clients go by it."""
    return {"version": airflow_version(), "git_version": None}


@routes.get("/ui/config", Role.VIEWER)
async def get_configs(call: Call) -> Json:
    return {
        "instance_name": call.settings.instance_name or "Dexaflow",
        "fallback_page_limit": call.settings.fallback_page_limit,
        # Runs are over in a moment, and asking is cheap.
        "auto_refresh_interval": 1,
        "test_connection": "Enabled",
        "hide_paused_dags_by_default": False,
        "require_confirmation_dag_change": False,
        "default_wrap": False,
        "enable_swagger_ui": False,
        "show_external_log_redirect": False,
        "multi_team": False,
        "dashboard_alert": [],
        "external_log_name": None,
        "rerun_with_latest_version": None,
        "theme": None,
    }


@routes.get("/ui/auth/menus", Role.VIEWER)
async def get_auth_menus(call: Call) -> Json:
    items = [name for name, role in _MENUS.items() if call.user.role.covers(role)]
    return {"authorized_menu_items": items, "extra_menu_items": []}


@routes.get("/ui/teams", Role.VIEWER)
async def list_teams(call: Call) -> None:
    raise HTTPException(403, "This server has no teams.")


def _reaches_store(call: Call) -> bool:
    try:
        leases.roster(call.tx)
    except StoreError:
        return False
    return True


def _part(name: str, seen_at: datetime | None, details: Json) -> Json:
    beat = {f"latest_{name}_heartbeat": seen_at}
    return beat | {
        "status": "healthy" if seen_at else "unhealthy",
        "detailed_status": "healthy" if seen_at else "down",
        "instances": [beat | details | {"hostname": gethostname()}] if seen_at else None,
    }
