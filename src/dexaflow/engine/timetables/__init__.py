"""The times that a schedule stands for, equal to Airflow's, and the ids of their runs.

Every datetime that goes in is aware, and every one that comes out is in UTC. A user's own
timetable class is not evaluated here: `is_custom` says when to ask the runtime.
"""

from dexaflow.engine.timetables.naming import partition_date, plain_run_id, timetable_run_id
from dexaflow.engine.timetables.next_run import (
    is_custom,
    manual_interval,
    next_run,
    time_restriction,
)
from dexaflow.engine.timetables.series import coming_runs, runs_between, surely_outnumber

__all__ = [
    "coming_runs",
    "is_custom",
    "manual_interval",
    "next_run",
    "partition_date",
    "plain_run_id",
    "runs_between",
    "surely_outnumber",
    "time_restriction",
    "timetable_run_id",
]
