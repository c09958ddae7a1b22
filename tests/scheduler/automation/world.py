"""A scheduler on a simulated clock, whose Dags start by themselves."""

from datetime import UTC, datetime, timedelta
from operator import attrgetter

import pytest
from msgspec import Raw, msgpack

from dexaflow.model.commands import RegisterDag, SetSchedulingState
from dexaflow.model.dag import Dag, DagWarning, Origin
from dexaflow.model.protocol import Call, Exited, Returned, Started, TaskWork
from dexaflow.model.run import Run
from dexaflow.model.sdk.writes import EndTask
from dexaflow.model.spec import DagSpec, TaskSpec
from dexaflow.model.states import SchedulingState, TaskState
from dexaflow.model.timetable import CronTriggerTimetable
from tests.scheduler.rig import Rig, Task

ON_SQLITE = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
"""For tests that need no query of their own."""

DAILY = CronTriggerTimetable(("0 0 * * *",))
WORK = TaskSpec(task_id="work")


def january(day, hour=0):
    return datetime(2025, 1, day, hour, tzinfo=UTC)


class World(Rig):
    def __init__(self, store, folder, **settings):
        super().__init__(store, folder, **settings)
        self.now = january(10, 12)
        self._finished = set()
        self._answered = set()

    def add(self, dag_id="sales", *tasks, state=SchedulingState.ACTIVE, **fields):
        spec = DagSpec(dag_id=dag_id, tasks=tasks or (WORK,), **fields)
        origin = Origin(project="project", file="f.py")
        self.command(RegisterDag(spec=spec, digest=repr(spec), origin=origin, state_if_new=state))

    def set_state(self, state, dag_id="sales"):
        self.command(SetSchedulingState(dag_id, state))

    def go_to(self, moment):
        self.now = moment
        self.scheduler.step()

    def wait(self, **length):
        self.go_to(self.now + timedelta(**length))

    def restart_at(self, moment):
        self.now = moment
        self.restart()
        self.agent.connect()

    def records(self, kind, dag_id=None):
        with self.store.transaction() as tx:
            return [it for it in tx.all(kind) if dag_id is None or it.dag_id == dag_id]

    def dag(self, dag_id="sales"):
        return self.records(Dag, dag_id)[0]

    def runs(self, dag_id="sales"):
        """In the order in which they were made."""
        return sorted(self.records(Run, dag_id), key=attrgetter("id"))

    def dates(self, dag_id="sales"):
        return [run.logical_date for run in self.runs(dag_id)]

    def warnings(self, dag_id="sales"):
        return "\n".join(warning.message for warning in self.records(DagWarning, dag_id))

    def working(self, dag_id="sales"):
        return [
            start
            for start in self.agent.starts()
            if isinstance(start.work, TaskWork)
            and start.work.startup.ti.dag_id == dag_id
            and start.execution_id not in self._finished
        ]

    def finish(self, start, fail=False, **result):
        self._finished.add(start.execution_id)
        task = Task(self.agent, start)
        if fail:
            task.write(Started(self.now, pid=1), Exited(self.now, EndTask(TaskState.FAILED)))
        else:
            task.succeed(**result)

    def finish_all(self, dag_id="sales", **outcome):
        """Work until there is none left, and return what was started."""
        done = []
        while working := self.working(dag_id):
            self.finish(working[0], **outcome)
            done.append(working[0])
        return done

    def calls(self):
        return [
            message
            for message in self.agent.received
            if isinstance(message, Call) and message.id not in self._answered
        ]

    def reply(self, call, value=None, error=None):
        self._answered.add(call.id)
        self.agent.send(Returned(call.id, Raw(msgpack.encode(value)), error))
