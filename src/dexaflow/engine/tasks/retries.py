"""How long a failed try waits for the next. The formula is Airflow's, jitter included."""

from datetime import UTC, timedelta
from hashlib import sha1
from math import ceil

from dexaflow.model.run import Run
from dexaflow.model.spec import TaskSpec


def retry_delay(task: TaskSpec, run: Run, failed_try: int, longest_seconds: float) -> timedelta:
    factor = task.retry_exponential_backoff
    if factor <= 0 or factor == 1:
        return task.retry_delay
    try:
        least = max(ceil(task.retry_delay.total_seconds() * factor ** (failed_try - 1)), 1)
    except (OverflowError, ValueError):
        least = max(ceil(longest_seconds), 1)
    date = run.logical_date and run.logical_date.astimezone(UTC)
    seed = f"{run.dag_id}#{task.task_id}#{date}#{failed_try}".encode()
    jitter = int(sha1(seed, usedforsecurity=False).hexdigest(), 16) % least
    delay = timedelta(seconds=min(least + jitter, longest_seconds))
    return min(delay, task.max_retry_delay) if task.max_retry_delay else delay
