"""The promises hold for these seeds, and the simulation can tell when they do not."""

import logging
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec import structs

from dexaflow.engine.automation.asset_queues import AssetQueues
from dexaflow.engine.automation.plans import Plans
from dexaflow.engine.tasks import transitions
from dexaflow.scheduler import inbound
from dexaflow.scheduler.batch import Batch
from tests.simulation import dags
from tests.simulation.database import Database, PlantedError
from tests.simulation.replica import Replica
from tests.simulation.witness import BrokenPromiseError
from tests.simulation.world import simulate

SEEDS = range(200)
RARE = [8293, 13939, 16949, 22475]
"""A late Hello, a swap above a limit, a former leader's deadline, and a schedule set back."""


@pytest.fixture(scope="module")
def database():
    logging.disable()
    yield Database()
    logging.disable(logging.NOTSET)


@pytest.mark.parametrize("seed", [*SEEDS, *RARE])
def test_the_promises_hold(database, seed):
    simulate(database, seed)


@pytest.mark.parametrize("seed", SEEDS[:20])
def test_they_hold_even_if_the_engine_always_breaks_on_some_tries(database, monkeypatch, seed):
    real = transitions.save

    def save(world, instance):
        is_cursed = hash((instance.id.int, len(instance.state))) % 12 == 0
        if instance.dag_id == dags.WORK and is_cursed:
            raise PlantedError
        real(world, instance)

    monkeypatch.setattr(transitions, "save", save)
    simulate(database, seed)


def test_a_seed_has_the_same_history_in_another_process(database):
    program = (
        "from tests.simulation.database import Database\n"
        "from tests.simulation.world import simulate\n"
        "database = Database()\n"
        "for seed in range(5): print(*simulate(database, seed), sep='\\n')"
    )
    elsewhere = subprocess.run(
        [sys.executable, "-c", program],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    here = [line for seed in range(5) for line in simulate(database, seed)]
    assert elsewhere.stdout.splitlines() == here


def forget_which_writes_were_made(patch):
    real = inbound.join

    def join(batch, hello):
        real(batch, hello)
        batch.state.agents[hello.agent_id].last_seq = 0

    patch.setattr(inbound, "join", join)


def forget_what_an_agent_already_runs(patch):
    real = inbound.join
    patch.setattr(
        inbound, "join", lambda batch, hello: real(batch, structs.replace(hello, executions=set()))
    )


def answer_before_the_commit(patch):
    real = Batch.finish

    def finish(self):
        real(self)
        self.agents.flush()

    patch.setattr(Batch, "finish", finish)


def let_a_former_leader_write(patch):
    patch.setattr(Replica, "guard", lambda self, tx: None)


def keep_waiting_asset_events_only_in_memory(patch):
    real = AssetQueues.__init__

    def restore(self, world, registry, stored, *rest):
        real(self, world, registry, structs.replace(stored, queued=[]), *rest)

    patch.setattr(AssetQueues, "__init__", restore)


def skip_the_planned_run_after_a_restart(patch):
    real = Plans._resume

    def resume(self, dag_id):
        real(self, dag_id)
        if self._plans[dag_id].runs:
            self.advance(dag_id)

    patch.setattr(Plans, "_resume", resume)


@pytest.mark.parametrize(
    ("plant", "symptom", "first"),
    [
        (forget_which_writes_were_made, "took effect twice", 45),
        (forget_what_an_agent_already_runs, "try started twice", 1),
        (answer_before_the_commit, "acknowledged .* is lost", 5),
        (let_a_former_leader_write, "try started twice", 56),
        (keep_waiting_asset_events_only_in_memory, "no run consumed", 24),
        (skip_the_planned_run_after_a_restart, "schedule dropped", 0),
    ],
)
def test_a_planted_bug_is_caught(database, monkeypatch, plant, symptom, first):
    """It starts at a seed that is known to catch it, only to save time."""
    plant(monkeypatch)

    for seed in range(first, first + 500):
        try:
            simulate(database, seed)
        except Exception as error:
            # A bug can also trip a constraint, or another promise, first.
            if isinstance(error, BrokenPromiseError) and re.search(symptom, str(error)):
                return
    pytest.fail("No seed caught it.")
