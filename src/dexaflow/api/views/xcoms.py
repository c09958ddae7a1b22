"""XComs. An object in one is described, and never built."""

import re
from datetime import datetime
from typing import Any

from dexaflow.api.views import Json
from dexaflow.api.views.instances import place_view
from dexaflow.model.run import TaskInstance
from dexaflow.store.browse.instances import Surroundings

_COLLECTIONS = ("builtins.tuple", "builtins.set", "builtins.frozenset")
_DAG_MODULE = re.compile(r"unusual_prefix_[0-9a-f]{40}_")


def xcom_view(instance: TaskInstance, others: Surroundings, key: str, at: datetime) -> Json:
    return place_view(instance) | {
        "key": key,
        "timestamp": at,
        "dag_id": instance.dag_id,
        "dag_display_name": others.dag_display_name,
        "run_id": instance.run_id,
        "logical_date": others.logical_date,
        "run_after": others.run_after,
        "team_name": None,
    }


def described(value: Any) -> Any:
    """With each serialised object as a line of text, written as Airflow writes it."""
    match value:
        case {"__classname__": str(name), "__version__": version}:
            return _object(name, version, value.get("__data__"))
        case dict():
            return {key: described(item) for key, item in value.items()}
        case list():
            return [described(item) for item in value]
    return value


def _object(name: str, version: Any, data: Any) -> str:
    if name.startswith("airflow.") and not name.startswith("airflow.sdk.definitions.asset."):
        # These may hold credentials, so only where they point is shown.
        where = isinstance(data, dict) and (data.get("path") or data.get("uri"))
        return f"{name.rpartition('.')[2]}({repr(where) if where else '...'})"
    match data:
        case dict():
            shown = {k: repr(v) if isinstance(v, str) else described(v) for k, v in data.items()}
            arguments = ", ".join(f"{key}={item}" for key, item in shown.items())
        case list():
            arguments = ",".join(str(described(item)) for item in data)
        case _:
            arguments = "" if data is None else str(data)
    if name.startswith("airflow."):
        return f"{name.rpartition('.')[2]}({arguments})"
    if name in _COLLECTIONS:
        return f"({arguments})"
    return f"{_DAG_MODULE.sub('', name)}@version={version}({arguments})"
