"""A deadline's side in users' code: its time, where that is theirs to say, and its callback."""

import asyncio
import inspect
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from typing import Any, NoReturn

from airflow.sdk import AsyncCallback, Variable
from airflow.sdk._shared.module_loading import accepts_context, import_string
from msgspec import structs, to_builtins

from dexaflow.model.errors import UserError
from dexaflow.model.protocol import CallbackWork
from dexaflow.model.questions import DeadlineTime
from dexaflow.runtime.describe.dag import as_list


class _NoSession:
    def __getattr__(self, name: str) -> NoReturn:
        raise UserError(
            f"The deadline reference uses session.{name}, and Dexaflow has no Airflow database. "
            "Work the time out from `dagrun`, a Variable or a Connection."
        )


def deadline_time(question: DeadlineTime, dag: Any) -> datetime | None:
    alert = _alert(dag, question.alert)
    reference = question.reference or _evaluate(alert.reference, question)
    if reference is None:
        return None
    if not isinstance(reference, datetime) or reference.tzinfo is None:
        raise UserError(f"Its reference gave {reference!r}, and not a datetime with a time zone.")
    # Not a subclass, such as pendulum's, which could not be sent.
    return datetime.fromisoformat(reference.isoformat()).astimezone(UTC) + _interval(alert.interval)


def call_back(dag: Any, work: CallbackWork) -> None:
    """The callback is a function, or the class of a notifier, which is made and then called."""
    assert work.deadline
    callback = _alert(dag, work.deadline.alert).callback
    context = {
        "dag_run": _as_the_api_shows(work, dag),
        "deadline": {"id": str(work.deadline.id), "deadline_time": work.deadline.due_at},
    }
    target = import_string(callback.path)
    extra = {"context": context} if accepts_context(target) else {}
    result = target(**callback.kwargs | extra)
    if isinstance(callback, AsyncCallback):
        asyncio.run(_wait_for(result))
    elif callable(result):
        result(context)


def _alert(dag: Any, place: int) -> Any:
    alerts = as_list(dag.deadline)
    if place >= len(alerts):
        raise UserError(f"Dag {dag.dag_id!r} no longer has this deadline alert.")
    return alerts[place]


def _evaluate(reference: Any, question: DeadlineTime) -> object:
    run = question.run
    offered = {
        "dagrun": SimpleNamespace(**structs.asdict(run)),
        "dag_id": run.dag_id,
        "run_id": run.run_id,
    }
    parameters = inspect.signature(reference._evaluate_with).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    taken = {name: value for name, value in offered.items() if takes_all or name in parameters}
    return reference._evaluate_with(session=_NoSession(), **taken)


def _interval(interval: Any) -> timedelta:
    if isinstance(interval, timedelta):
        return interval
    value = Variable.get(interval.key, default=None)
    try:
        return timedelta(seconds=int(value))
    except (TypeError, ValueError):
        raise UserError(
            f"Its interval is the Variable {interval.key!r}, which is {value!r}. "
            "Set it to a whole number of seconds."
        ) from None


def _as_the_api_shows(work: CallbackWork, dag: Any) -> Any:
    run = work.run
    shown = structs.asdict(run) | {
        "dag_run_id": run.run_id,
        "dag_display_name": dag.dag_display_name,
        "queued_at": work.queued_at,
        "triggered_by": work.triggered_by,
        "duration": run.start_date
        and run.end_date
        and (run.end_date - run.start_date).total_seconds(),
        "last_scheduling_decision": run.end_date or run.start_date,
        "dag_versions": [{"dag_id": run.dag_id, "version_number": work.version_number}],
        "bundle_version": work.bundle,
        "team_name": None,
    }
    for name in ("run_id", "clear_number", "consumed_asset_events"):
        del shown[name]
    return to_builtins(shown)


async def _wait_for(awaitable: Any) -> None:
    await awaitable
