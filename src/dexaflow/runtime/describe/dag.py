"""Describes a Dag, with its groups and deadlines."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from airflow.sdk import Variable
from airflow.sdk.configuration import conf
from airflow.sdk.definitions._internal.loop import LoopTaskGroup
from airflow.sdk.definitions.taskgroup import MappedTaskGroup, TaskGroup
from airflow.sdk.listener import get_listener_manager
from msgspec import ValidationError, json, msgpack

from dexaflow.model.errors import UserError
from dexaflow.model.spec import (
    CallbackKind,
    DagSpec,
    DeadlineAlert,
    DeadlineReference,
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
_UNHEARD_HOOKS = (
    *("on_asset_created", "on_asset_alias_created", "on_asset_changed", "on_asset_event_emitted"),
    *("on_new_dag_import_error", "on_existing_dag_import_error"),
)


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
    for hook in filter(_is_listened_to, _UNHEARD_HOOKS):
        yield f"A listener has {hook}, which Dexaflow does not call."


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
    reference, kind = alert.reference, type(alert.reference)
    if not kind.__module__.startswith("airflow.") or kind.__name__ not in list(DeadlineReference):
        raise UserError(
            f"The custom deadline reference {kind.__name__} needs Airflow's database, so Dexaflow "
            "cannot evaluate it. Use one of those in DeadlineReference."
        )
    return DeadlineAlert(
        reference=DeadlineReference(kind.__name__),
        interval=_interval(alert.interval),
        name=text(alert.name),
        callback_path=word(alert.callback.path),
        fixed_at=moment(getattr(reference, "_datetime", None)),
        max_runs=getattr(reference, "max_runs", 10),
        min_runs=getattr(reference, "min_runs", 10),
    )


def _interval(interval: Any) -> timedelta:
    if isinstance(interval, timedelta):
        return interval
    value = Variable.get(interval.key, default=None)
    try:
        return timedelta(seconds=int(value))
    except (TypeError, ValueError):
        raise UserError(
            f"A deadline's interval is the Variable {interval.key!r}, which is {value!r}. "
            "Set it to a whole number of seconds."
        ) from None
