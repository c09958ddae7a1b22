"""What differs between two versions of a Dag. Paths name the fields of its `DagSpec`."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import msgspec
from msgspec import UNSET, Struct, structs

from dexaflow.api.views import Json
from dexaflow.model.dag import Version

_FIELDS = {
    "dependency": "upstream downstream",
    "schedule": "timetable timezone start_date end_date catchup max_active_runs max_active_tasks "
    "allowed_run_types dagrun_timeout max_consecutive_failed_dag_runs is_paused_upon_creation",
    "param": "params",
    "asset": "inlets outlets",
    "deadline": "deadlines",
    "callback": "callbacks",
    "metadata": "display_name description doc_md tags owner owners owner_links edge_labels label "
    "tooltip ui_color ui_fgcolor",
}
_CATEGORIES = {name: category for category, names in _FIELDS.items() for name in names.split()}

Path = tuple[str, ...]


def changes(base: Version, target: Version) -> Iterator[Json]:
    for path, before, after in _differences((), _document(base), _document(target)):
        is_member = path[1] in ("tasks", "task_groups") and len(path) > 3
        category = _CATEGORIES.get(path[3] if is_member else path[1], "task")
        if path[0] == "provenance":
            category = "provenance"
        view = {
            "path": "".join("/" + part.replace("~", "~0").replace("/", "~1") for part in path),
            "operation": "added" if before is UNSET else "removed" if after is UNSET else "changed",
            "category": category,
            "impact": category if category in ("metadata", "provenance") else "execution",
            "occurrence_count": 1,
        }
        yield view | _side("before", before) | _side("after", after)


def _document(version: Version) -> Json:
    dag = structs.asdict(version.spec)
    dag["tasks"] = {task.task_id: task for task in dag["tasks"]}
    dag["task_groups"] = {group.group_id: group for group in dag.pop("groups")}
    origin = version.origin
    provenance = {
        "bundle_name": origin.project,
        "bundle_version": origin.bundle,
        "relative_fileloc": origin.file,
        "source_digest": _digest(version.source),
    }
    return {"dag": dag, "provenance": provenance}


def _differences(path: Path, before: Any, after: Any) -> Iterator[tuple[Path, Any, Any]]:
    if before == after:
        return
    if isinstance(before, Struct) and type(before) is type(after):
        before, after = structs.asdict(before), structs.asdict(after)
    if not (isinstance(before, dict) and isinstance(after, dict)):
        yield path, before, after
        return
    for key in sorted(before.keys() | after.keys()):
        yield from _differences((*path, key), before.get(key, UNSET), after.get(key, UNSET))


def _side(name: str, value: Any) -> Json:
    if value is UNSET:
        return {f"{name}_digest": None}
    return {f"{name}_digest": _digest(value), f"{name}_value": value}


def _digest(value: Any) -> str:
    return f"sha256:{sha256(msgspec.json.encode(value, order='deterministic')).hexdigest()}"
