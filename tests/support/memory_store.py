"""A store in dicts, with the real one's constraints, for tests of the engine alone."""

from collections import defaultdict
from copy import copy

from dexaflow.model.backfill import Backfill
from dexaflow.model.changes import Snapshot, StoredRun
from dexaflow.model.dag import Dag, Version
from dexaflow.model.data import XCom
from dexaflow.model.run import (
    Callback,
    Deadline,
    Execution,
    InputRequest,
    Pool,
    Region,
    Run,
    TaskInstance,
    Trigger,
)
from dexaflow.model.states import RunState
from dexaflow.store.tables import TABLES

_KEYS = {kind: table.primary_key.columns.keys() for kind, table in TABLES.items()}


class MemoryStore:
    """It keeps copies, so a change that the engine forgets to save does not show here."""

    def __init__(self):
        self._rows = defaultdict(dict)
        self.current = {}
        """The current tries, by run and task key."""

    def all(self, kind, **fields):
        rows = self._rows[kind].values()
        return [row for row in rows if all(getattr(row, k) == v for k, v in fields.items())]

    def get(self, kind, *key):
        return self._rows[kind].get(key)

    def apply(self, changes):
        for record in changes.deleted:
            self._delete(record)
        for record in changes.saved:
            self._save(copy(record))
        for record in changes.saved:
            self._check_parent(record)

    def _save(self, record):
        rows, key = self._rows[type(record)], _key(record)
        if isinstance(record, TaskInstance):
            self._vacate(rows.get(key))
            if record.is_current:
                place = record.run_key, record.key
                assert place not in self.current, f"two current tries of {record.key}"
                self.current[place] = record
        rows[key] = record

    def _vacate(self, instance):
        if instance and instance.is_current:
            del self.current[instance.run_key, instance.key]

    def _delete(self, record):
        stored = self._rows[type(record)].pop(_key(record), None)
        if isinstance(record, TaskInstance):
            self._vacate(stored)
        for kind, fields in _children(record):
            for child in self.all(kind, **fields):
                self._delete(child)

    def _check_parent(self, record):
        if isinstance(record, TaskInstance | Region | Callback | Deadline):
            assert self.get(Run, record.dag_id, record.run_id), f"{record} has no run"
        elif isinstance(record, Trigger | InputRequest):
            assert self.get(TaskInstance, record.try_id), f"{record} has no try"

    # What the engine reads.

    def snapshot(self):
        executions = self.all(Execution)
        callbacks = [owed for owed in self.all(Callback) if not owed.state.finished]
        keys = {(work.dag_id, work.run_id) for work in (*executions, *callbacks)}
        runs = [run for run in self.all(Run) if not run.state.finished or run.key in keys]
        return Snapshot(
            dags=_copies(self.all(Dag)),
            versions=[self.version(dag.version_id) for dag in self.all(Dag)],
            runs=[self.stored_run(run.key) for run in runs],
            executions=_copies(executions),
            callbacks=_copies(callbacks),
            deadlines=_copies(self.all(Deadline, missed=False)),
            pools=_copies(self.all(Pool)),
        )

    def version(self, version_id):
        return self.get(Version, version_id)

    def last_version_number(self, dag_id):
        return max((version.number for version in self.all(Version, dag_id=dag_id)), default=0)

    def run(self, key):
        return copy(self.get(Run, *key))

    def stored_run(self, key):
        if not (run := self.run(key)):
            return None
        instances = [i for (run_key, _), i in self.current.items() if run_key == key]
        ids = {instance.id for instance in instances}
        return StoredRun(
            run,
            instances=_copies(sorted(instances, key=lambda instance: instance.id)),
            regions=_copies(self.all(Region, **key._asdict())),
            triggers=_copies(row for row in self.all(Trigger) if row.try_id in ids),
            input_requests=_copies(row for row in self.all(InputRequest) if row.try_id in ids),
            deadlines=_copies(self.all(Deadline, **key._asdict())),
        )

    def xcom_keys(self, try_id):
        return [row.key for row in self.all(XCom, try_id=try_id)]

    def runs(self, dag_id, *, earliest=None, latest=None, limit=None):
        found = [
            run
            for run in self.all(Run, dag_id=dag_id)
            if (date := run.logical_date) and (earliest or date) <= date <= (latest or date)
        ]
        return _copies(sorted(found, key=lambda run: run.logical_date, reverse=True)[:limit])

    def undated_runs(self, dag_id):
        return [run.key for run in reversed(self.all(Run, dag_id=dag_id, logical_date=None))]

    def last_successes(self, dag_id, limit):
        return _copies(self.all(Run, dag_id=dag_id, state=RunState.SUCCESS)[::-1][:limit])

    def last_runs(self, dag_id, limit):
        return _copies(self.all(Run, dag_id=dag_id)[::-1][:limit])

    def backfill(self, backfill_id):
        return copy(self.get(Backfill, backfill_id))


def _key(record):
    return tuple(getattr(record, name) for name in _KEYS[type(record)])


def _copies(records):
    return [copy(record) for record in records]


def _children(record):
    """The kinds of row that the schema deletes with this one, and how they name it."""
    parent = TABLES[type(record)]
    for kind, table in TABLES.items():
        for link in table.foreign_key_constraints:
            if link.referred_table is parent and link.ondelete == "CASCADE":
                yield kind, {e.parent.name: getattr(record, e.column.name) for e in link.elements}
