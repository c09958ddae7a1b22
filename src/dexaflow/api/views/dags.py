"""Dags, their versions and their tasks."""

from collections.abc import Mapping
from datetime import timedelta
from inspect import cleandoc

from dexaflow.api.views import Json
from dexaflow.model.assets import (
    Asset,
    AssetAlias,
    AssetAll,
    AssetAny,
    AssetCondition,
    AssetKey,
    AssetNameRef,
    AssetUriRef,
)
from dexaflow.model.dag import Version
from dexaflow.model.errors import NotFoundError
from dexaflow.model.opaque import pack, unpack
from dexaflow.model.spec import DagSpec, ParamSpec, TaskSpec
from dexaflow.model.states import RunType
from dexaflow.store.browse.dags import ListedDag


def dag_view(listed: ListedDag, version: Version) -> Json:
    dag, spec, timetable = listed.dag, version.spec, version.spec.timetable
    may_backfill = spec.allowed_run_types is None or RunType.BACKFILL in spec.allowed_run_types
    names = {"dag_id": dag.dag_id, "dag_display_name": dag.display_name}
    return names | {
        "is_paused": dag.is_paused,
        "scheduling_state": dag.scheduling_state,
        "is_stale": dag.is_stale,
        "has_import_errors": listed.has_import_errors,
        "last_parsed_time": dag.last_parsed_at,
        "last_parse_duration": dag.last_parse_duration,
        "last_expired": None,
        "bundle_name": dag.project,
        "bundle_version": version.origin.bundle,
        "relative_fileloc": dag.file,
        "fileloc": f"{dag.project}/{dag.file}",
        "file_token": file_token(dag.project, dag.file),
        "description": spec.description,
        "tags": [{"name": tag} | names for tag in sorted(spec.tags)],
        "owners": [owner.strip() for owner in dag.owners.split(",")],
        "timetable_summary": None if timetable.summary == "None" else timetable.summary,
        "timetable_description": timetable.description,
        "timetable_partitioned": timetable.partitioned,
        "timetable_periodic": timetable.periodic,
        "is_backfillable": timetable.periodic and may_backfill,
        "allowed_run_types": spec.allowed_run_types,
        "max_active_tasks": spec.max_active_tasks,
        "max_active_runs": spec.max_active_runs,
        "max_consecutive_failed_dag_runs": spec.max_consecutive_failed_dag_runs,
        "has_task_concurrency_limits": any(
            task.max_active_tis_per_dag is not None or task.max_active_tis_per_dagrun is not None
            for task in spec.tasks
        ),
        "next_dagrun_logical_date": dag.next_logical_date,
        "next_dagrun_data_interval_start": dag.next_interval_start,
        "next_dagrun_data_interval_end": dag.next_interval_end,
        "next_dagrun_run_after": dag.next_run_after,
    }


def spec_view(spec: DagSpec) -> Json:
    """What a Dag's details add."""
    return {
        "catchup": spec.catchup,
        "concurrency": spec.max_active_tasks,
        "dag_run_timeout": spec.dagrun_timeout,
        "doc_md": spec.doc_md and cleandoc(spec.doc_md),
        "start_date": spec.start_date,
        "end_date": spec.end_date,
        "timezone": _zone_name(spec.timezone),
        "is_paused_upon_creation": spec.is_paused_upon_creation,
        "params": _params(spec.params),
        "default_args": spec.default_args,
        "owner_links": spec.owner_links,
        "render_template_as_native_obj": spec.render_template_as_native_obj,
        "template_search_path": spec.template_searchpath,
        "rerun_with_latest_version": spec.rerun_with_latest_version,
    }


def version_view(version: Version, dag_display_name: str) -> Json:
    return {
        "id": version.id,
        "version_number": version.number,
        "dag_id": version.dag_id,
        "dag_display_name": dag_display_name,
        "bundle_name": version.origin.project,
        "bundle_version": version.origin.bundle,
        "bundle_url": None,
        "created_at": version.created_at,
    }


def task_view(task: TaskSpec, spec: DagSpec, downstream: list[str]) -> Json:
    return {name: getattr(task, name) for name in _AS_THEY_ARE} | {
        "task_display_name": task.display_name or task.task_id,
        "start_date": task.start_date or spec.start_date,
        "end_date": task.end_date or spec.end_date,
        "execution_timeout": _time_delta(task.execution_timeout),
        "retry_delay": _time_delta(task.retry_delay),
        "downstream_task_ids": sorted(downstream),
        "params": _params(spec.params, "dag") | _params(task.params, "task"),
        "class_ref": {"module_path": task.operator_module, "class_name": task.operator_class},
        "is_mapped": task.expansion is not None,
        "extra_links": sorted(task.extra_links),
    }


_AS_THEY_ARE = (
    *("task_id", "owner", "trigger_rule", "depends_on_past", "wait_for_downstream", "retries"),
    *("retry_exponential_backoff", "queue", "pool", "pool_slots", "priority_weight", "weight_rule"),
    *("ui_color", "ui_fgcolor", "template_fields", "doc_md", "operator_name"),
)


def asset_expression(condition: AssetCondition | None, ids: Mapping[AssetKey, int]) -> Json | None:
    match condition:
        case AssetAll(operands):
            return {"all": [asset_expression(operand, ids) for operand in operands]}
        case AssetAny(operands):
            return {"any": [asset_expression(operand, ids) for operand in operands]}
        case Asset(name, uri, group):
            named = {"name": name, "uri": uri, "group": group}
            return {"asset": named | {"id": ids.get(condition.key), "hidden": False}}
        case AssetAlias(name, group):
            return {"alias": {"name": name, "group": group}}
        case AssetNameRef(name):
            return {"asset_ref": {"name": name}}
        case AssetUriRef(uri):
            return {"asset_ref": {"uri": uri}}
        case None:
            return None


def file_token(project: str, file: str) -> str:
    return pack([project, file])


def file_of(token: str) -> tuple[str, str]:
    """Anyone can write a token, so check that the store knows its project and file."""
    try:
        return unpack(token, tuple[str, str])
    except ValueError:
        raise NotFoundError("No file has this token.") from None


def _params(params: Mapping[str, ParamSpec], source: str | None = None) -> Json:
    return {
        name: {
            "value": param.value,
            "schema": param.schema,
            "description": param.description,
            "source": source,
        }
        for name, param in params.items()
    }


def _time_delta(delta: timedelta | None) -> Json | None:
    if delta is None:
        return None
    parts = {part: getattr(delta, part) for part in ("days", "seconds", "microseconds")}
    return {"__type": "TimeDelta"} | parts


def _zone_name(zone: str | int) -> str:
    if isinstance(zone, str):
        return zone
    hours, minutes = divmod(abs(zone) // 60, 60)
    return f"{'-' if zone < 0 else '+'}{hours:02}:{minutes:02}"
