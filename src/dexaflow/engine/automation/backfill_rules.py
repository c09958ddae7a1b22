"""Which runs a request for a backfill stands for, and whether it makes sense at all."""

from collections.abc import Sequence
from datetime import datetime

from dexaflow.engine.runs.params import check_conf
from dexaflow.model.backfill import BackfillRequest, Reprocess, SkipReason
from dexaflow.model.errors import UserError
from dexaflow.model.run import Run
from dexaflow.model.spec import DagSpec
from dexaflow.model.states import RunState, RunType
from dexaflow.model.timetable import RunInfo


def runs_in_order(
    request: BackfillRequest, runs: Sequence[RunInfo], spec: DagSpec, now: datetime
) -> list[RunInfo]:
    _check(request, spec)
    if request.from_date >= now:
        raise UserError(f"{request.from_date} is in the future. A backfill is for past dates.")
    if request.conf is not None:
        check_conf(spec, request.conf)
    over = [run for run in runs if run.data_interval is None or run.data_interval.end < now]
    return over[::-1] if request.reverse else over


def _check(request: BackfillRequest, spec: DagSpec) -> None:
    dag = f"Dag {spec.dag_id!r}"
    if not spec.timetable.periodic:
        raise UserError(
            f"{dag} has the schedule {spec.timetable.summary}, which has no dates to backfill. "
            "Trigger a run with a logical date."
        )
    if spec.allowed_run_types is not None and RunType.BACKFILL not in spec.allowed_run_types:
        raise UserError(f"{dag} does not have backfill among its allowed_run_types.")
    if request.from_date > request.to_date:
        raise UserError(
            f"The first date, {request.from_date}, is after the last, {request.to_date}."
        )
    if request.max_active_runs < 1:
        raise UserError(f"max_active_runs is {request.max_active_runs}, and must be at least 1.")
    if any(task.depends_on_past for task in spec.tasks):
        if request.reverse:
            raise UserError(f"{dag} has tasks with depends_on_past, so it cannot run in reverse.")
        if request.reprocess is Reprocess.NONE:
            raise UserError(
                f"{dag} has tasks with depends_on_past, which a failed run would block. "
                'Reprocess "failed" or "completed" runs.'
            )


def skip_reason(existing: Run | None, reprocess: Reprocess) -> SkipReason | None:
    if existing is None:
        return None
    if not existing.state.finished:
        return SkipReason.IN_FLIGHT
    is_failed = existing.state is RunState.FAILED
    repeats = reprocess is Reprocess.COMPLETED or (reprocess is Reprocess.FAILED and is_failed)
    return None if repeats else SkipReason.ALREADY_EXISTS
