"""Run ids, and the dates that partition keys stand for.

A `nonce` is eight random letters and digits. It tells apart runs that have no logical date.
"""

from datetime import UTC, datetime

from dexaflow.engine.timetables.ticks import moment_of
from dexaflow.model.errors import UserError
from dexaflow.model.timetable import (
    CronPartitionTimetable,
    RunInfo,
    Timetable,
    time_part,
    time_zone,
)


def timetable_run_id(timetable: Timetable, run_type: str, run: RunInfo, nonce: str) -> str:
    """The id of a scheduled run, or of one that is triggered without an id."""
    parts = [run_type, run.run_after.astimezone(UTC).isoformat()]
    if isinstance(time_part(timetable), CronPartitionTimetable):
        parts += [run.partition_key, nonce] if run.partition_key else [nonce]
    return "__".join(parts)


def plain_run_id(run_type: str, run: RunInfo, nonce: str) -> str:
    """The id of a run that no timetable names: a backfill's, an asset's or a test's."""
    run_id = f"{run_type}__{run.run_after.astimezone(UTC).isoformat()}"
    return run_id if run.logical_date else f"{run_id}_{nonce}"


def partition_date(timetable: Timetable, partition_key: str | None) -> datetime | None:
    """The date of a key that a user gave, if the schedule's keys are dates."""
    if partition_key is None or not isinstance(timetable, CronPartitionTimetable):
        return None
    try:
        wall = datetime.strptime(partition_key, timetable.key_format)
    except ValueError:
        raise UserError(
            f"The partition key {partition_key!r} does not match the timetable's "
            f"key_format {timetable.key_format!r}."
        ) from None
    return wall.astimezone(UTC) if wall.tzinfo else moment_of(wall, time_zone(timetable.zone))
