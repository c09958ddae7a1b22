"""The promises. It keeps its own account of what was acknowledged and of what really ran."""

from collections import Counter, defaultdict
from datetime import UTC, datetime

from dexaflow.model import commands
from dexaflow.model.lineage import PostAssetEvent
from dexaflow.model.protocol import TaskWork, TriggerWork
from dexaflow.model.sdk.refusal import ErrorType
from dexaflow.model.sdk.writes import DeferTask, RescheduleTask
from tests.simulation import dags
from tests.simulation.database import PlantedError

_EXECUTING = """
    SELECT id, dag_id, run_id, pool, pool_slots FROM task_instance
    WHERE state IN ('queued', 'running', 'restarting')
"""
_LIMIT = """
    SELECT json_extract(spec, ?) FROM version JOIN dag ON dag.version_id = version.id
    WHERE dag.dag_id = ?
"""
_EVENTS_OF_TRY = "SELECT count(*) FROM asset_event WHERE source_try_id = ?"


class BrokenPromiseError(AssertionError):
    pass


def require(condition, otherwise):
    if not condition:
        raise BrokenPromiseError(otherwise)


class Witness:
    def __init__(self, world):
        self.may_have_paused_consumer = lambda: False
        self._world, self._database = world, world.database
        self._acknowledged_runs = set()
        self._doomed = set()
        """The runs and Dags that someone has asked to delete."""
        self._meddled = set()
        self._begun = set()
        self._spent_tries = set()
        self._runs = {}
        self._executing = set()
        self._slot_runs = defaultdict(set)
        self._events = set()
        self._owed_events = set()
        self._consumers = defaultdict(set)
        self._was_listening = False

    # What users see

    def asked(self, command):
        match command:
            case commands.DeleteRun(run):
                self._doomed.add(tuple(run))
                self._meddled.add(tuple(run))
            case commands.DeleteDag(dag_id):
                self._doomed.add(dag_id)
            case commands.ClearTasks(dag_id=dag_id, run_id=run_id):
                self._meddled.add((dag_id, run_id))
            case commands.ClearRun() | commands.MarkRun() | commands.MarkTasks():
                self._meddled.add(tuple(command.run))

    def answered(self, command, answer):
        if isinstance(command, commands.TriggerRun):
            self._acknowledge(tuple(answer.key))
        elif isinstance(command, PostAssetEvent):
            require(answer.id in self._events, f"the acknowledged event {answer.id} is lost")

    # What agents see

    def dispatched(self, start, agent_id):
        sql = "SELECT agent_id FROM execution WHERE id = ?"
        stored = self._database.values(sql, start.execution_id.hex)
        require(stored == [agent_id.hex], "work was dispatched that is not committed")

    def began(self, process, agent):
        require(process.id not in self._begun, f"the execution started twice: {process}")
        self._begun.add(process.id)
        if isinstance(process.work, TaskWork):
            require(process.ti.id not in self._spent_tries, f"the try started twice: {process}")
            self._spent_tries.add(process.ti.id)
        everywhere = [_slot_holders(each) for each in self._world.agents]
        require(_slot_holders(agent) <= agent.slots, f"{agent} has too many processes")
        require(sum(everywhere) <= self._world.settings.parallelism, "parallelism is exceeded")

    def ended(self, process):
        if isinstance(process.result, DeferTask | RescheduleTask):
            self._spent_tries.remove(process.ti.id)

    def pushed(self, ti, refusal):
        if not refusal and not self._is_doomed((ti.dag_id, ti.run_id)):
            stored = self._database.rows("SELECT 1 FROM xcom WHERE try_id = ?", ti.id.hex)
            require(stored, f"the acknowledged XCom of {ti.task_id} is lost")

    def triggered(self, request, refusal):
        is_repeat = refusal and refusal.error == ErrorType.DAGRUN_ALREADY_EXISTS
        require(not is_repeat, f"a write took effect twice: {request.run_id}")
        if not refusal:
            self._acknowledge((request.dag_id, request.run_id))

    def succeeded(self, process, refusal):
        ti = process.ti
        is_excused = refusal and PlantedError.__name__ in refusal.detail["message"]
        require(not refusal or is_excused, f"the success of {process} was refused")
        # Other Dags have time-outs and `fail_fast`, which may overtake a result.
        if ti.task_id == dags.PRODUCER and (ti.dag_id, ti.run_id) not in self._meddled:
            state = self._database.values("SELECT state FROM task_instance WHERE id = ?", ti.id.hex)
            require(state == ["success"], f"the acknowledged success of {process} is {state}")
            events = self._database.values(_EVENTS_OF_TRY, ti.id.hex)
            require(events == [1], f"{process} made {events} asset events")

    # What the database holds

    def committed(self):
        sql = "SELECT dag_id, run_id, id, state, run_type, run_after FROM run"
        runs = {row[:2]: row[2:] for row in self._database.rows(sql)}
        self._check_runs(runs)
        self._runs = runs
        for key in self._acknowledged_runs - runs.keys():
            require(self._is_doomed(key), f"the acknowledged run {key} is lost")
        self._check_slots()
        self._check_events()

    def at_the_end(self):
        for slot in dags.SLOTS:
            require(slot in self._slot_runs, f"the schedule dropped {slot}")
        dropped = self._owed_events - self._consumers.keys()
        require(not dropped, f"no run consumed the asset events {dropped}")
        unfinished = self._database.rows(
            "SELECT run_id FROM run WHERE state IN ('queued', 'running') UNION ALL "
            "SELECT run_id FROM callback WHERE state IN ('queued', 'running') UNION ALL "
            "SELECT 'backfill ' || id FROM backfill WHERE completed_at IS NULL UNION ALL "
            "SELECT run_id FROM execution"
        )
        require(not unfinished, f"these never ended: {unfinished}")

    def _check_runs(self, runs):
        for key in self._runs.keys() - runs.keys():
            if (at := _moment(self._runs[key][3])) > self._world.now and at in self._slot_runs:
                self._set_schedule_back(at, runs)
        for key, (run_id, state, run_type, run_after) in runs.items():
            if run_type == "scheduled":
                made = self._slot_runs[_moment(run_after)]
                made.add(run_id)
                require(len(made) == 1, f"the schedule ran {run_after} twice")
            has_started = state == "running" and self._runs.get(key, ())[:2] != (run_id, state)
            # A mark reopens a run for its teardowns at once.
            if has_started and run_type != "backfill" and key not in self._meddled:
                running = [it for k, it in runs.items() if (k[0], it[1]) == (key[0], "running")]
                active = sum(it[2] != "backfill" for it in running)
                limit = self._limit(key[0], "max_active_runs")
                is_allowed = active <= limit or self._has_given_way(key[0], runs)
                require(is_allowed, f"{key} started past max_active_runs")

    def _set_schedule_back(self, deleted, runs):
        """Deleting a run that a wrong clock made frees the dates since the run before it."""
        lasting = (it for key, it in self._runs.items() if runs.get(key, [None])[0] == it[0])
        kept = [_moment(it[3]) for it in lasting if it[2] == "scheduled"]
        for slot, made in self._slot_runs.items():
            if not any(slot <= at < deleted for at in kept):
                made.clear()

    def _has_given_way(self, dag_id, runs):
        """A run that waits for the past swaps with that past, even above a lowered limit."""
        return any(
            key[0] == dag_id and was[1] == "running" and runs.get(key, was)[1] == "queued"
            for key, was in self._runs.items()
        )

    def _check_slots(self):
        """A limit that was lowered holds for what starts afterwards."""
        executing = self._database.rows(_EXECUTING)
        for try_id, dag_id, run_id, pool, _ in executing:
            if try_id not in self._executing:
                in_run = sum(row[1:3] == (dag_id, run_id) for row in executing)
                require(in_run <= self._limit(dag_id, "max_active_tasks"), f"{run_id} is too wide")
                (slots,) = self._database.values("SELECT slots FROM pool WHERE name = ?", pool)
                used = sum(row[4] for row in executing if row[3] == pool)
                require(used <= slots, f"the pool {pool} is overfull")
        self._executing = {row[0] for row in executing}

    def _check_events(self):
        events = dict(self._database.rows("SELECT id, source_try_id FROM asset_event"))
        require(self._events <= events.keys(), "an asset event is lost")
        sources = Counter(filter(None, events.values()))
        require(max(sources.values(), default=1) == 1, "a try made two asset events")
        if self._was_listening and not self.may_have_paused_consumer():
            self._owed_events |= events.keys() - self._events
        self._events = set(events)
        sql = "SELECT scheduling_state FROM dag WHERE dag_id = ?"
        self._was_listening = self._database.values(sql, dags.CONSUMER) == ["active"]
        for event_id, run_id in self._database.rows("SELECT event_id, run_id FROM consumed_event"):
            self._consumers[event_id].add(run_id)
            require(len(self._consumers[event_id]) == 1, f"event {event_id} was consumed twice")

    def _acknowledge(self, key):
        require(key in self._runs or self._is_doomed(key), f"the acknowledged run {key} is lost")
        self._acknowledged_runs.add(key)

    def _is_doomed(self, key):
        return key in self._doomed or key[0] in self._doomed

    def _limit(self, dag_id, name):
        return self._database.values(_LIMIT, f"$.{name}", dag_id)[0]


def _slot_holders(agent):
    return sum(not isinstance(it.work, TriggerWork) for it in agent.processes.values())


def _moment(stored):
    return datetime.fromisoformat(stored).replace(tzinfo=UTC)
