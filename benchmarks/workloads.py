"""Runs, timed from the trigger to their end."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

from benchmarks.figures import Figure, timed
from benchmarks.systems import Server
from scripts.oracle.rest import RestDriver, Run

# The end is read from the run itself, so slow polling adds nothing to the time.
POLL_SECONDS = 1.0


@dataclass(frozen=True)
class Workload:
    title: str
    dag_id: str
    task_instances: int
    """How many must succeed in each run for the time to count."""
    runs: int = 1
    conf: dict[str, Any] = field(default_factory=dict)

    def __call__(self, server: Server, repeats: int) -> Iterator[Figure]:
        yield timed(self.title, partial(self.seconds, server.api), repeats)

    def seconds(self, api: RestDriver) -> float:
        api.unpause(self.dag_id)
        start = datetime.now(UTC)
        runs = [api.trigger(self.dag_id, self.conf) for _ in range(self.runs)]
        # The last first, so that little is asked of the server until its work is done.
        ended = [wait_until_ended(api, run) for run in reversed(runs)]
        for run in ended:
            succeeded = api.count_task_instances(run, "success")
            if run.state != "success" or succeeded != self.task_instances:
                raise RuntimeError(
                    f"A run of {self.dag_id} ended as {run.state}, with {succeeded} of "
                    f"{self.task_instances} task instances successful."
                )
        return (max(run.end_date for run in ended) - start).total_seconds()


def wait_until_ended(api: RestDriver, run: Run) -> Run:
    def ended() -> Run | None:
        current = api.refresh(run)
        return current if current.ended else None

    return api.wait_for(f"a run of {run.dag_id} to end", ended, every=POLL_SECONDS, limit=4 * 3600)


def fan_out(width: int) -> Workload:
    return Workload(f"{width:,} mapped tasks", "fan_out", width + 2, conf={"width": width})


def map_scaling(server: Server, repeats: int) -> Iterator[Figure]:
    """Whether a mapped task costs more in a wide map than in a narrow one."""
    for width in (200, 10_000):
        [run] = fan_out(width)(server, repeats)
        yield Figure(f"Each of {run.title}", "ms", [1000 * each / width for each in run.samples])
