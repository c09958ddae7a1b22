"""Describes a Dag, with its groups and deadlines."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from airflow.sdk.configuration import conf
from airflow.sdk.definitions._internal.loop import LoopTaskGroup
from airflow.sdk.definitions.taskgroup import MappedTaskGroup, TaskGroup
from airflow.sdk.listener import get_listener_manager
from msgspec import ValidationError, json, msgpack

from dexaflow.model.errors import UserError
from dexaflow.model.listeners import Hook
from dexaflow.model.spec import (
    CallbackKind,
    DagSpec,
    DeadlineAlert,
    EdgeLabel,
    GroupSpec,
    LoopSpec,
)
from dexaflow.model.states import RunType
from dexaflow.runtime import sdk_patches
from dexaflow.runtime.describe.task import describe_expansion, describe_task
from dexaflow.runtime.describe.timetable import describe_timetable, describe_zone
from dexaflow.runtime.describe.values import describe_params, moment, plain, span, text, word

MOST_TASKS = 50_000

RUN_HOOKS = {
    CallbackKind.RUNNING: "on_dag_run_running",
    CallbackKind.SUCCESS: "on_dag_run_success",
    CallbackKind.FAILURE: "on_dag_run_failed",
}
_ASSET_HOOKS = (Hook.ASSET_CREATED, Hook.ALIAS_CREATED, Hook.ASSET_CHANGED, Hook.EVENT_EMITTED)


def describe_dag(dag: Any) -> DagSpec:
    """Raises `UserError` for what Dexaflow would not run as Airflow does."""
    if len(dag.task_dict) > MOST_TASKS:
        raise UserError(
            f"Dag {dag.dag_id!r} has {len(dag.task_dict):,} tasks, and the limit is "
            f"{MOST_TASKS:,}. Map one task over the items with .expand()."
        )
    try:
        # The SDK checks few of its arguments, and the control plane must get what the types say.
        spec = msgpack.decode(msgpack.encode(_describe(dag)), type=DagSpec)
        # The store keeps it as JSON, from which an infinite number could not be read back.
        json.decode(json.encode(spec), type=DagSpec)
        return spec
    except (ValidationError, OverflowError) as error:
        raise UserError(f"Dag {dag.dag_id!r} has a value that cannot be used: {error}") from None


def warnings_of(dag: Any) -> Iterator[str]:
    for argument, usual in (("executor", None), ("queue", conf.get("operators", "default_queue"))):
        if tasks := [task.task_id for task in dag.tasks if getattr(task, argument) != usual]:
            others = f" and {len(tasks) - 1} more" if len(tasks) > 1 else ""
            yield f"{argument}= has no effect on Dexaflow (task {tasks[0]!r}{others})."
    for file, error in sdk_patches.load_plugins().items():
        yield f"The plugin {file} did not load: {error}"


def has_import_listeners() -> bool:
    return any(map(_is_listened_to, (Hook.NEW_IMPORT_ERROR, Hook.EXISTING_IMPORT_ERROR)))


def as_list(value: Any) -> list[Any]:
    """For the arguments that take one thing or several."""
    return list(value) if isinstance(value, list | tuple) else [value] if value else []


def _describe(dag: Any) -> DagSpec:
    params = describe_params(dag.params)
    hears_failures = _is_listened_to("on_task_instance_failed")
    return DagSpec(
        dag_id=word(dag.dag_id),
        tasks=tuple(describe_task(task, params, hears_failures) for task in dag.tasks),
        groups=tuple(_groups(dag.task_group)),
        params=params,
        timetable=describe_timetable(dag),
        timezone=describe_zone(dag),
        start_date=moment(dag.start_date),
        end_date=moment(dag.end_date),
        catchup=bool(dag.catchup),
        is_paused_upon_creation=dag.is_paused_upon_creation,
        allowed_run_types=tuple(map(RunType, sorted(plain(dag.allowed_run_types or ())))) or None,
        max_active_runs=dag.max_active_runs,
        max_active_tasks=dag.max_active_tasks,
        max_consecutive_failed_dag_runs=dag.max_consecutive_failed_dag_runs,
        dagrun_timeout=span(dag.dagrun_timeout),
        deadlines=tuple(map(_deadline, as_list(dag.deadline))),
        fail_fast=dag.fail_fast,
        rerun_with_latest_version=dag.rerun_with_latest_version,
        callbacks=frozenset(
            kind
            for kind, hook in RUN_HOOKS.items()
            if getattr(dag, f"on_{kind}_callback", None) or _is_listened_to(hook)
        ),
        has_asset_listeners=any(map(_is_listened_to, _ASSET_HOOKS)),
        display_name=text(dag.dag_display_name) if dag.dag_display_name != dag.dag_id else None,
        description=text(dag.description),
        doc_md=text(dag.doc_md),
        tags=tuple(sorted(plain(dag.tags))),
        owners=tuple(sorted({word(task.owner) for task in dag.tasks if task.owner})),
        owner_links=plain(dag.owner_links),
        default_args=plain(dag.default_args),
        edge_labels=tuple(_edge_labels(dag)),
        render_template_as_native_obj=dag.render_template_as_native_obj,
        template_searchpath=tuple(map(word, dag.template_searchpath or ())) or None,
    )


def _is_listened_to(hook: str) -> bool:
    caller = getattr(get_listener_manager().hook, hook, None)
    return bool(caller and caller.get_hookimpls())


def _groups(parent: Any) -> Iterator[GroupSpec]:
    for group in parent.children.values():
        if isinstance(group, TaskGroup):
            yield _group(group, parent)
            yield from _groups(group)


def _group(group: Any, parent: Any) -> GroupSpec:
    is_mapped = isinstance(group, MappedTaskGroup)
    return GroupSpec(
        group_id=group.group_id,
        parent_id=parent.group_id,
        expansion=describe_expansion(group._expand_input) if is_mapped else None,
        loop=_loop(group) if isinstance(group, LoopTaskGroup) else None,
        upstream=tuple(sorted(filter(None, group.upstream_task_ids | group.upstream_group_ids))),
        downstream=tuple(
            sorted(filter(None, group.downstream_task_ids | group.downstream_group_ids))
        ),
        label=word(group.group_display_name or group.label),
        tooltip=group.tooltip,
        doc_md=text(group.doc_md),
        ui_color=group.ui_color,
        ui_fgcolor=group.ui_fgcolor,
    )


def _loop(group: Any) -> LoopSpec:
    return LoopSpec(
        max_iterations=group.max_iterations,
        terminal_task_id=group.terminal_task_id,
        gate_task_id=group.gate_task_id,
        has_until=group.has_until,
    )


def _edge_labels(dag: Any) -> Iterator[EdgeLabel]:
    for upstream, edges in sorted(dag.edge_info.items()):
        for downstream, info in sorted(edges.items()):
            if info.get("label"):
                yield EdgeLabel(upstream, downstream, word(info["label"]))


def _deadline(alert: Any) -> DeadlineAlert:
    reference = alert.reference
    return DeadlineAlert(
        reference=word(reference.reference_name),
        interval=alert.interval if isinstance(alert.interval, timedelta) else None,
        name=text(alert.name),
        callback_path=word(alert.callback.path),
        fixed_at=moment(getattr(reference, "_datetime", None)),
        max_runs=getattr(reference, "max_runs", 10),
        min_runs=getattr(reference, "min_runs", 10),
    )
