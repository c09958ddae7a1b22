"""How the version that is to be deployed differs from the current one."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from msgspec import json

from dexaflow.deploy.bundle import CODE
from dexaflow.deploy.unpacking import Inspection
from dexaflow.model.deployment import DagChange, Difference
from dexaflow.model.digest import stable_json
from dexaflow.model.spec import DagSpec

_SHOWN_APART = {"tasks", "upstream", "timetable"}


def dag_change(dag_id: str, before: DagSpec | None, after: DagSpec | None) -> DagChange:
    old, new = _plain(before), _plain(after)
    old_tasks, new_tasks = _tasks(old), _tasks(new)
    tasks = _difference(old_tasks, new_tasks)
    altered = {name: _differing(old_tasks[name], new_tasks[name]) for name in tasks.changed}
    old_schedule, new_schedule = _schedule(before, old), _schedule(after, new)
    return DagChange(
        dag_id=dag_id,
        is_added=before is None,
        is_removed=after is None,
        tasks=Difference(
            tasks.added,
            tasks.removed,
            tuple(f"{name} ({', '.join(fields)})" for name, fields in altered.items() if fields),
        ),
        edges=_difference(_edges(before), _edges(after)),
        schedule=_difference(old_schedule, new_schedule),
        settings=_differing(old, new) if before and after else (),
    )


def file_changes(before: Inspection, after: Inspection) -> Difference:
    def files(inspection: Inspection) -> dict[str, object]:
        entries = inspection.listing.entries
        parts = ((*name.partition("/"), entry) for name, entry in entries.items())
        return {path: entry for top, _, path, entry in parts if top == CODE}

    return _difference(files(before), files(after))


def dependency_changes(before: Inspection | None, after: Inspection) -> Difference:
    old, new = (
        dict(pin.partition("==")[::2] for pin in i.locked) if i else {} for i in (before, after)
    )
    names = _difference(old, new)
    return Difference(
        tuple(f"{name} {new[name]}" for name in names.added),
        tuple(f"{name} {old[name]}" for name in names.removed),
        tuple(f"{name} {old[name]} → {new[name]}" for name in names.changed),
    )


def named_connections(source: str) -> Iterator[str]:
    """The ids that a Dag file gives in so many words, such as `postgres_conn_id="warehouse"`."""
    for call in _calls(source):
        match call:
            case ast.Call(ast.Attribute(attr="get_connection"), [ast.Constant(str(conn_id))]):
                yield conn_id
        for keyword in call.keywords:
            match keyword:
                case ast.keyword(str(name), ast.Constant(str(conn_id))) if name.endswith("conn_id"):
                    yield conn_id


def named_variables(source: str) -> Iterator[str]:
    """The keys that it asks for with no default."""
    for call in _calls(source):
        match call:
            case ast.Call(ast.Attribute(ast.Name("Variable"), "get"), [ast.Constant(str(key))]):
                if not any((keyword.arg or "").startswith("default") for keyword in call.keywords):
                    yield key


def _calls(source: str) -> list[ast.Call]:
    # It may be written for a newer Python than ours.
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    return []


def _plain(spec: DagSpec | None) -> dict[str, Any]:
    return json.decode(stable_json(spec), type=dict[str, Any]) if spec else {}


def _tasks(plain: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {task["task_id"]: task for task in plain.get("tasks", ())}


def _edges(spec: DagSpec | None) -> dict[str, None]:
    tasks = spec.tasks if spec else ()
    return {f"{upstream} → {task.task_id}": None for task in tasks for upstream in task.upstream}


def _schedule(spec: DagSpec | None, plain: dict[str, Any]) -> dict[str, object]:
    return {str(spec.timetable.summary): plain.get("timetable")} if spec else {}


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> tuple[str, ...]:
    names = (old.keys() | new.keys()) - _SHOWN_APART
    return tuple(sorted(name for name in names if old.get(name) != new.get(name)))


def _difference(old: Mapping[str, object], new: Mapping[str, object]) -> Difference:
    return Difference(
        tuple(sorted(new.keys() - old.keys())),
        tuple(sorted(old.keys() - new.keys())),
        tuple(sorted(name for name in old.keys() & new.keys() if old[name] != new[name])),
    )
