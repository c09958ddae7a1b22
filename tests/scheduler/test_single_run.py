import asyncio

import pytest

from dexaflow.model.commands import RegisterDag, TriggerRun
from dexaflow.model.dag import Origin
from dexaflow.model.run import Pool, Run
from dexaflow.model.settings import Settings
from dexaflow.model.spec import DagSpec, TaskSpec
from dexaflow.model.states import RunState, TriggeredBy
from dexaflow.scheduler import Scheduler, single_run
from dexaflow.store import Logs


class NoAgents:
    async def start(self, plane):
        pass

    async def stop(self):
        pass


async def test_a_run_that_could_never_go_on_fails_and_says_why(store, tmp_path):
    spec = DagSpec(dag_id="sales", tasks=(TaskSpec(task_id="load", pool="db", pool_slots=2),))
    dag = RegisterDag(spec=spec, digest="1", origin=Origin(project="p", file="dag.py"))
    trigger = TriggerRun(dag_id="sales", run_id="run", triggered_by=TriggeredBy.TEST)
    scheduler = Scheduler(store, Logs(tmp_path), Settings())

    async with scheduler.running(NoAgents()), asyncio.timeout(60):
        await single_run.register(scheduler, [dag], [Pool(name="db", slots=1)])
        with pytest.raises(single_run.StuckError, match=r"'load' cannot go on. Pool 'db' is too"):
            await single_run.run_to_end(scheduler, trigger)

    with store.transaction() as tx:
        assert tx.get(Run, "sales", "run").state is RunState.FAILED
