"""Following a run on a server until it ends, and telling why it failed."""

import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from math import inf

import msgspec

from dexaflow.cli.terminal import notify
from dexaflow.client import Client, UnavailableError
from dexaflow.client.runs import Json, RemoteLog, RemoteRun, instance_name
from dexaflow.model.exit_codes import RUN_FAILED, TIMED_OUT
from dexaflow.model.logs import LogLine, describe
from dexaflow.model.states import FINISHED_TASK_STATES, RunState

_SHORTEST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2.0
_OUTAGE_SECONDS = 120
_LAST_LINES = 20


def follow(client: Client, dag_id: str, run_id: str, timeout: float | None = None) -> int:
    """Tells of each task as it ends, on standard error. Gives the exit code."""
    run = RemoteRun(client, dag_id, run_id)
    if client.get("/api/v2/dags/{}", dag_id)["is_paused"]:
        notify(f"{dag_id} is paused, and its runs wait for `dexaflow dags unpause {dag_id}`.")
    code = wait_for(run, _Endings(run).tell, timeout)
    if code == 0:
        notify(f"✓ {dag_id} {run_id} succeeded")
    elif code == RUN_FAILED:
        notify(f"✗ {dag_id} {run_id} failed")
        if failure := first_failure(run):
            notify(failure_text(failure))
    return code


def wait_for(run: RemoteRun, look: Callable[[bool], None], timeout: float | None) -> int:
    """Calls `look` now and then, with whether the run has ended. It outlasts a server's restart."""
    began = answered = time.monotonic()
    deadline = inf if timeout is None else began + timeout
    while True:
        try:
            state = RunState(run.send("GET")["state"])
            look(state.finished)
        except UnavailableError:
            if time.monotonic() - answered > _OUTAGE_SECONDS:
                raise
        else:
            if state.finished:
                return 0 if state is RunState.SUCCESS else RUN_FAILED
            answered = time.monotonic()
        if (now := time.monotonic()) >= deadline:
            notify(f"{run.dag_id} {run.run_id} has not ended in {timeout:g} s, and goes on.")
            return TIMED_OUT
        pause = min(max((now - began) / 10, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
        time.sleep(min(pause, deadline - now))


def first_failure(run: RemoteRun, task_id: str | None = None) -> Json | None:
    """The task instance, with the last lines of its log."""
    if not (instance := run.first_failure(task_id)):
        return None
    lines = map(log_line, RemoteLog(run, instance).read(only_end=True))
    texts = (describe(line) for line in lines if not line.is_chatter)
    last = deque((part for text in texts for part in text.split("\n")), maxlen=_LAST_LINES)
    return instance | {"last_log_lines": list(last)}


def failure_text(failure: Json) -> str:
    reason = f": {failure['state_reason']}" if failure["state_reason"] else "."
    heading = f"{instance_name(failure)} failed first, on try {failure['try_number']}{reason}"
    return "\n    ".join([heading, *failure["last_log_lines"]])


def log_line(stored: Json) -> LogLine:
    """A notice from the server has nothing but its text."""
    return msgspec.convert({"timestamp": datetime.now(UTC), "level": "warning"} | stored, LogLine)


class _Endings:
    def __init__(self, run: RemoteRun) -> None:
        self._run = run
        self._told: set[str] = set()
        self._since: str | None = None

    def tell(self, is_last: bool) -> None:
        """Only the last look reads them all, for any that was recorded late."""
        since, states = None if is_last else self._since, list(FINISHED_TASK_STATES)
        for each in self._run.instances(state=states, end_date_gte=since, order_by="end_date"):
            self._since = each["end_date"] or self._since
            if each["id"] not in self._told:
                self._told.add(each["id"])
                notify(f"{instance_name(each)}: {each['state']}")
