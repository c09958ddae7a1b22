import pytest

from tests.conformance.generated import Act, Kind, Plan, TaskPlan, recorded_plans
from tests.conformance.generated.races import RaceError, final_states
from tests.conformance.recordings import Suite, load

FAILS = TaskPlan("fails", acts=(Act.FAIL,))
SKIPS = TaskPlan("skips", acts=(Act.SKIP,))
FOLLOWS_NOTHING = TaskPlan("branch", Kind.BRANCH, returns=[])


def test_the_recordings_are_of_the_plans_that_the_seeds_give():
    """It also shows that the race filter reasons about the states that Airflow really reaches."""
    recordings, plans = load(Suite.GENERATED), recorded_plans()
    assert list(recordings) == [plan.dag_id for plan in plans]
    for plan in plans:
        outcomes = recordings[plan.dag_id].outcomes
        recorded = {(key.task_id, outcome.state) for key, outcome in outcomes.items()}
        foreseen = {(task, state) for task, each in final_states(plan).items() for state in each}
        assert foreseen == recorded, plan.dag_id


def test_each_of_the_thirteen_rules_both_runs_a_task_and_holds_one_back():
    recordings = load(Suite.GENERATED)
    ran, held_back = set(), set()
    for plan in recorded_plans():
        for key, outcome in recordings[plan.dag_id].outcomes.items():
            (ran if outcome.tries else held_back).add(plan.task(key.task_id).trigger_rule)
    assert len(ran) == 13
    assert ran - held_back == {"always"}


@pytest.mark.parametrize(
    "tasks",
    [
        (FAILS, SKIPS, TaskPlan("last", upstream=("fails", "skips"))),
        (FAILS, FOLLOWS_NOTHING, TaskPlan("last", upstream=("fails", "branch"))),
        (FOLLOWS_NOTHING, TaskPlan("last", upstream=("branch",), trigger_rule="always")),
    ],
    ids=["skip against failure", "branch against failure", "branch against an early start"],
)
def test_a_plan_that_depends_on_the_order_of_finishing_is_refused(tasks):
    with pytest.raises(RaceError):
        final_states(Plan("race", tasks))
