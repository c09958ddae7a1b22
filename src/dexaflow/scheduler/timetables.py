"""What people ask of a Dag's timetable, be it built in or the user's own.

These block and may take a while, so they are not for the scheduler's thread.
"""

from datetime import UTC, datetime
from itertools import islice, takewhile
from typing import Any, TypeVar

from msgspec.structs import replace

from dexaflow.engine.timetables import coming_runs, is_custom, runs_between, surely_outnumber
from dexaflow.model.backfill import BackfillRequest
from dexaflow.model.commands import TriggerRun
from dexaflow.model.dag import Version
from dexaflow.model.errors import UserError
from dexaflow.model.questions import ManualRun, NextRuns, Question, RunsBetween
from dexaflow.model.timetable import PartitionedAssetTimetable, RunInfo, TimeRestriction
from dexaflow.scheduler.loop import Scheduler

T = TypeVar("T")

MOST_BACKFILL_RUNS = 50_000
_PATIENCE_SECONDS = 40.0


def next_runs(
    scheduler: Scheduler,
    version: Version,
    last: RunInfo | None,
    restriction: TimeRestriction,
    *,
    limit: int,
    until: datetime | None = None,
    patience: float = _PATIENCE_SECONDS,
) -> list[RunInfo]:
    timetable = version.spec.timetable
    if is_custom(timetable) and limit:
        question = NextRuns(
            **_about(version), last=last, restriction=restriction, limit=limit, until=until
        )
        return _ask(scheduler, version, question, list[RunInfo], patience)
    runs = islice(coming_runs(timetable, last, restriction, datetime.now(UTC)), limit)
    return list(takewhile(lambda run: until is None or _date(run) <= until, runs))


def backfill_runs(
    scheduler: Scheduler, version: Version, request: BackfillRequest
) -> tuple[RunInfo, ...]:
    timetable, limit = version.spec.timetable, MOST_BACKFILL_RUNS + 1
    earliest, latest = request.from_date, request.to_date
    if not timetable.periodic:
        return ()
    if not timetable.partitioned:
        latest = min(latest, datetime.now(UTC))
    too_many = UserError(
        f"Dag {request.dag_id!r} has more than {MOST_BACKFILL_RUNS:,} runs from {earliest} to "
        f"{latest}, which is the limit for one backfill. Split the range."
    )
    if surely_outnumber(timetable, limit, earliest, latest):
        raise too_many
    if is_custom(timetable):
        question = RunsBetween(**_about(version), earliest=earliest, latest=latest, limit=limit)
        runs = tuple(_ask(scheduler, version, question, list[RunInfo], _PATIENCE_SECONDS))
    else:
        runs = tuple(islice(runs_between(timetable, earliest, latest), limit))
    if len(runs) == limit:
        raise too_many
    return runs


def shaped_by_timetable(scheduler: Scheduler, version: Version, command: TriggerRun) -> TriggerRun:
    """The command, with what only the Dag's own code can add: an id, an interval, a date."""
    timetable = version.spec.timetable
    has_mappers = isinstance(timetable, PartitionedAssetTimetable) and command.partition_key
    if not (is_custom(timetable) or has_mappers):
        return command
    question = ManualRun(
        **_about(version),
        run_type=command.run_type,
        run_after=command.run_after or datetime.now(UTC),
        logical_date=command.logical_date,
        data_interval=command.data_interval,
        partition_key=command.partition_key,
    )
    run = _ask(scheduler, version, question, RunInfo, _PATIENCE_SECONDS)
    return replace(
        command,
        run_id=command.run_id or run.run_id,
        run_after=run.run_after,
        data_interval=run.data_interval,
        partition_date=run.partition_date,
    )


def _date(run: RunInfo) -> datetime:
    return run.partition_date or run.logical_date or run.run_after


def _about(version: Version) -> dict[str, Any]:
    return {"file": version.origin.file, "dag_id": version.dag_id}


def _ask(
    scheduler: Scheduler, version: Version, question: Question, returns: type[T], patience: float
) -> T:
    subject = f"The timetable of Dag {version.dag_id!r}"
    answer = scheduler.ask(version.origin.codebase, question)
    try:
        return answer.result(patience).result(returns)
    except TimeoutError:
        answer.cancel()
        raise UserError(f"{subject} has not answered in {patience:g} s.") from None
    except UserError as error:
        raise UserError(f"{subject} failed.\n{error}") from None
