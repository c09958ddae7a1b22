"""Describes one task."""

from collections.abc import Sized
from datetime import timedelta
from typing import Any

from airflow.sdk.definitions._internal.expandinput import DictOfListsExpandInput
from airflow.sdk.definitions._internal.types import is_arg_set
from airflow.sdk.definitions.param import ParamsDict
from airflow.sdk.definitions.xcom_arg import ConcatXComArg, MapXComArg, PlainXComArg, ZipXComArg
from airflow.sdk.serde import serialize
from msgspec import structs

from dexaflow.model.errors import UserError
from dexaflow.model.spec import (
    CallbackKind,
    Concat,
    Expansion,
    Literals,
    Output,
    ParamSpec,
    Product,
    StartTrigger,
    TaskSpec,
    Zip,
)
from dexaflow.model.states import TriggerRule
from dexaflow.runtime.describe.assets import describe_links
from dexaflow.runtime.describe.placement import describe_placement
from dexaflow.runtime.describe.values import describe_params, moment, plain, span, text, word

_FLAGS = (
    *("is_setup", "is_teardown", "on_failure_fail_dagrun", "depends_on_past"),
    *("ignore_first_depends_on_past", "wait_for_downstream"),
)
_MOST_RETRIES = 2**30
"""`sys.maxsize` means for ever, and would overflow a column at the first clear."""
_RESULTS = (CallbackKind.SUCCESS, CallbackKind.FAILURE, CallbackKind.RETRY, CallbackKind.SKIPPED)


def describe_task(task: Any, dag_params: dict[str, ParamSpec], is_listened_to: bool) -> TaskSpec:
    if task.is_stub:
        raise UserError(
            f"Task {task.task_id!r} is a stub for another language's SDK. "
            "Dexaflow runs only Python tasks."
        )
    expand_input = task.is_mapped and task._get_specified_expand_input()
    flags: dict[str, Any] = {name: bool(getattr(task, name)) for name in _FLAGS}
    spec = TaskSpec(
        task_id=word(task.task_id),
        group_id=task.task_group and task.task_group.group_id,
        upstream=tuple(sorted(task.upstream_task_ids)),
        trigger_rule=TriggerRule(plain(task.trigger_rule)),
        expansion=describe_expansion(expand_input) if task.is_mapped else None,
        is_empty=_is_empty(task),
        can_skip_downstream=bool(task.inherits_from_skipmixin),
        start_trigger=_start_trigger(task),
        start_date=moment(task.start_date),
        end_date=moment(task.end_date),
        retries=min(int(task.retries or 0), _MOST_RETRIES),
        retry_delay=span(task.retry_delay) or timedelta(),
        retry_exponential_backoff=_backoff(task.retry_exponential_backoff),
        max_retry_delay=span(task.max_retry_delay),
        execution_timeout=span(task.execution_timeout),
        max_active_tis_per_dag=task.max_active_tis_per_dag,
        max_active_tis_per_dagrun=task.max_active_tis_per_dagrun,
        callbacks=_callbacks(task, is_listened_to),
        inlets=describe_links(task.inlets),
        outlets=describe_links(task.outlets),
        triggers_dag=_other_dag(task, "trigger_dag_id"),
        waits_for_dag=_other_dag(task, "external_dag_id"),
        **flags,
    )
    return describe_placement(task, _with_display(spec, task, dag_params))


def _with_display(spec: TaskSpec, task: Any, dag_params: dict[str, ParamSpec]) -> TaskSpec:
    """What the UI shows of it."""
    own_params = describe_params(
        ParamsDict(task.params) if type(task.params) is dict else task.params
    )
    return structs.replace(
        spec,
        display_name=None
        if task.task_display_name == task.task_id
        else text(task.task_display_name),
        operator_class=task.task_type,
        operator_module=getattr(task, "_task_module", type(task).__module__),
        operator_name=word(task.operator_name),
        owner=word(task.owner or ""),
        doc_md=text(task.doc_md),
        ui_color=word(task.ui_color),
        ui_fgcolor=word(task.ui_fgcolor),
        template_fields=tuple(task.template_fields),
        params={name: param for name, param in own_params.items() if dag_params.get(name) != param},
        extra_links=_extra_links(task),
    )


def describe_expansion(expand_input: Any) -> Expansion:
    if isinstance(expand_input, DictOfListsExpandInput):
        return Product(tuple(map(_source, expand_input.value.values())))
    return _source(expand_input.value)


def _source(value: Any) -> Expansion:
    match value:
        case PlainXComArg():
            return Output(value.operator.task_id)
        case MapXComArg():
            return _source(value.arg)
        case ZipXComArg():
            return Zip(tuple(map(_source, value.args)), longest=is_arg_set(value.fillvalue))
        case ConcatXComArg():
            return Concat(tuple(map(_source, value.args)))
        case Sized():
            return Literals(len(value))
    raise UserError(f"A task can be mapped over a list, a dict or a task's output, not {value!r}.")


def _is_empty(task: Any) -> bool:
    has_effects = (
        task.on_execute_callback or task.on_success_callback or task.inlets or task.outlets
    )
    return bool(task.inherits_from_empty_operator and not has_effects)


def _backoff(factor: float | bool) -> float:
    return 2.0 if factor is True else float(factor or 0)


def _other_dag(task: Any, argument: str) -> str | None:
    """The Dag that a `TriggerDagRunOperator` or an `ExternalTaskSensor` names."""
    dag_id = task.partial_kwargs.get(argument) if task.is_mapped else getattr(task, argument, None)
    is_marker = task.task_type == "ExternalTaskMarker"
    return dag_id if isinstance(dag_id, str) and not is_marker else None


def _start_trigger(task: Any) -> StartTrigger | None:
    """Airflow, too, starts a mapped task in a process."""
    arguments = task.start_trigger_args
    if task.is_mapped or task.start_from_trigger is not True or not arguments:
        return None
    kwargs = arguments.trigger_kwargs or {}
    if any("{{" in word(kwargs[name]) for name in task.template_fields if name in kwargs):
        return None  # Templates need the task's context, so it defers from its own process.
    return StartTrigger(
        classpath=arguments.trigger_cls,
        kwargs=plain(serialize(kwargs)),
        next_method=arguments.next_method,
        next_kwargs=plain(serialize(arguments.next_kwargs or {})),
        timeout=span(arguments.timeout),
    )


def _callbacks(task: Any, is_listened_to: bool) -> frozenset[CallbackKind]:
    kinds = {kind for kind in _RESULTS if getattr(task, f"on_{kind}_callback")}
    for kind in (CallbackKind.FAILURE, CallbackKind.RETRY):
        if is_listened_to or (task.email and getattr(task, f"email_on_{kind}")):
            kinds.add(kind)
    return frozenset(kinds)


def _extra_links(task: Any) -> dict[str, str]:
    links = task.operator_extra_links
    if isinstance(links, property):  # A mapped task has only its operator's class to ask.
        links = links.__get__(task)
    return {word(link.name): word(link.xcom_key) for link in links or ()}
