"""Runs a project's Dags on Dexaflow's real scheduler, store, agent and fork server."""

import asyncio
from collections import defaultdict
from datetime import datetime

from msgspec import msgpack, structs

from dexaflow.model.commands import MarkRun, TriggerRun
from dexaflow.model.data import XCom
from dexaflow.model.run import Run
from dexaflow.model.states import RunState, TriggeredBy
from dexaflow.scheduler import Observer
from dexaflow.scheduler.standalone import standalone
from dexaflow.store import lookups
from dexaflow.store.lookups import Selection
from dexaflow.workspace import find_project
from tests.conformance.outcomes import InstanceKey, Outcome, stable_xcoms

# Few enough that a Dag's short time-outs hold on a busy machine.
RUNS_AT_ONCE = 6
SECONDS_A_RUN = 120


class Results:
    """How each run ended, and the files that did not load."""

    def __init__(self):
        self.import_errors = {}
        self.ended = {}


def selected(request, recordings):
    """Those whose tests pytest is going to run, so that `-k` saves time."""
    calls = [
        getattr(item, "callspec", None)
        for item in request.session.items
        if item.module is request.module
    ]
    dag_ids = {call.params.get("dag_id") for call in calls if call}
    return [recording for dag_id, recording in recordings.items() if dag_id in dag_ids]


async def run_all(path, recordings, folder, store=None, **overrides):
    results, project = Results(), find_project(path)
    project = structs.replace(project, overrides=structs.replace(project.overrides, **overrides))
    async with standalone(project, folder, print, store) as local:
        files = await local.parse(local.project.dag_files)
        results.import_errors = {
            file: parsed.error for file, parsed in files.items() if parsed.error
        }
        await local.register(_recorded_first(files, recordings))
        loaded = {dag.spec.dag_id for parsed in files.values() for dag in parsed.dags}
        endings = _Endings(local.scheduler)
        runs = await asyncio.gather(
            *(endings.run(each) for each in recordings if each.dag_id in loaded)
        )
        results.ended = endings_of(runs, local.store)
        for key in endings.stuck:
            # Its mark must not pass for a failure that Airflow came to by itself.
            results.ended[key.dag_id] = "stuck", results.ended[key.dag_id][1]
    return results


def endings_of(runs, store):
    """The state and the outcomes of each run, by Dag id."""
    with store.transaction() as tx:
        xcoms = defaultdict(dict)
        for xcom in tx.all(XCom):
            xcoms[xcom.try_id][xcom.key] = msgpack.decode(xcom.value)
        return {key.dag_id: (tx.get(Run, *key).state, _outcomes(tx, key, xcoms)) for key in runs}


def _recorded_first(files, recordings):
    """Two examples give one URI to different assets. As on Airflow, the first keeps it."""
    recorded = {recording.dag_id for recording in recordings}

    def has_none(item):
        return recorded.isdisjoint(dag.spec.dag_id for dag in item[1].dags)

    return dict(sorted(files.items(), key=has_none))


def _outcomes(tx, run, xcoms):
    return {
        InstanceKey(each.task_id, each.map_index, each.iteration): Outcome(
            each.state.public,
            each.try_number,
            stable_xcoms(xcoms[each.id]),
            each.rendered_map_index,
        )
        for each in lookups.instances(tx, Selection(dag_id=run.dag_id, run_ids=[run.run_id]))
    }


class _Endings(Observer):
    def __init__(self, scheduler):
        self._scheduler = scheduler
        self._ended = defaultdict(asyncio.Event)
        self.stuck = set()
        self._room = asyncio.Semaphore(RUNS_AT_ONCE)
        scheduler.observers.append(self)

    def committed(self, changes):
        for record in (record for each in changes for record in each.saved):
            if isinstance(record, Run) and record.state.finished:
                self._ended[record.key].set()

    async def run(self, recording):
        trigger = TriggerRun(
            dag_id=recording.dag_id,
            triggered_by=TriggeredBy.REST_API,
            conf=recording.conf,
            logical_date=recording.logical_date and datetime.fromisoformat(recording.logical_date),
        )
        async with self._room:
            run = await asyncio.wrap_future(self._scheduler.submit(trigger))
            try:
                await asyncio.wait_for(self._ended[run.key].wait(), SECONDS_A_RUN)
            except TimeoutError:
                self.stuck.add(run.key)
                await asyncio.wrap_future(self._scheduler.submit(MarkRun(run.key, RunState.FAILED)))
        return run.key
