"""The generated Dags end as they did on Airflow, whatever order their tasks finish in."""

from datetime import timedelta
from random import Random

import pytest

from dexaflow.model.events import Reported
from dexaflow.model.run import Branch
from dexaflow.model.sdk.writes import EndTask, SkipDownstreamTasks
from dexaflow.model.spec import GroupSpec, Literals, Output, Product
from dexaflow.model.states import TaskState, TriggerRule
from tests.conformance.generated import Act, Kind, recorded_plans
from tests.conformance.generated.plan import GROUP_ID
from tests.conformance.outcomes import InstanceKey, Outcome
from tests.conformance.recordings import Suite, load
from tests.support.engine_harness import dag, task

RECORDINGS = load(Suite.GENERATED)
PLANS = {plan.dag_id: plan for plan in recorded_plans()}
ORDERS = 2


@pytest.mark.parametrize("dag_id", RECORDINGS)
def test_it_ends_as_on_airflow(harness_with, dag_id):
    plan = PLANS[dag_id]
    for order in range(ORDERS):
        random, harness = Random(order), harness_with()
        harness.start(spec_of(plan))
        while starts := harness.executions():
            # A slow short circuit can be overtaken by what it would skip, on Airflow too.
            urgent = [s for s in starts if planned_for(plan, s).kind is Kind.SHORT_CIRCUIT]
            perform(harness, plan, random.choice(urgent or starts))
            if random.random() < 0.1:
                harness.restart()
        outcomes = {
            InstanceKey(each.task_id, each.map_index): Outcome(each.state.public, each.try_number)
            for each in harness.instances().values()
        }
        RECORDINGS[dag_id].assert_matches(harness.run().state, outcomes, ("state", "tries"))


def spec_of(plan):
    members = [each for each in plan.tasks if each.in_group]
    groups = [GroupSpec(group_id=GROUP_ID, expansion=expansion_of(each)) for each in members[:1]]
    tasks = [task_of(each) for each in plan.tasks]
    return dag(*tasks, dag_id=plan.dag_id, groups=tuple(groups))


def task_of(planned):
    source = planned.expansion and planned.expansion.source
    # The SDK wires a group's source to its roots, and the file joins the members only later.
    upstream = dict.fromkeys([*planned.upstream, *([source] if source else [])])
    rule = "all_done_setup_success" if planned.kind is Kind.TEARDOWN else planned.trigger_rule
    return task(
        planned.task_id,
        *upstream,
        group_id=GROUP_ID if planned.in_group else None,
        expansion=None if planned.in_group else expansion_of(planned),
        trigger_rule=TriggerRule(rule),
        retries=planned.retries,
        retry_delay=timedelta(0),
        can_skip_downstream=planned.kind in (Kind.BRANCH, Kind.SHORT_CIRCUIT),
        is_setup=planned.kind is Kind.SETUP,
        is_teardown=planned.kind is Kind.TEARDOWN,
        on_failure_fail_dagrun=planned.on_failure_fail_dagrun,
    )


def expansion_of(planned):
    if planned.expansion is None:
        return None
    length, source = planned.expansion.length, planned.expansion.source
    return Product((Output(source) if source else Literals(length),))


def planned_for(plan, start):
    return plan.task(start.work.startup.ti.task_id)


def perform(harness, plan, start):
    """Report what the SDK would."""
    own, planned = start.work.startup.ti, planned_for(plan, start)
    match planned.act(own.map_index, own.try_number):
        case Act.FAIL:
            harness.fail_in(start)
        case Act.SKIP:
            harness.exit(start, EndTask(TaskState.SKIPPED, harness.now))
        case _:
            branch, targets = choice_of(plan, planned)
            if branch:
                harness.tell(Reported(start.execution_id, branch))
            if targets and own.map_index < 0:
                harness.tell(Reported(start.execution_id, SkipDownstreamTasks(targets)))
            items = len(planned.returns) if isinstance(planned.returns, list) else None
            harness.succeed_in(start, items=items)


def choice_of(plan, planned):
    if planned.kind is Kind.BRANCH:
        followed = set(planned.returns).union(*map(plan.descendants, planned.returns))
        children = plan.children(planned.task_id)
        targets = [(child, -1) for child in children if child not in followed]
        return Branch(followed=tuple(child for child in children if child in followed)), targets
    if planned.kind is Kind.SHORT_CIRCUIT and not planned.returns:
        following = sorted(plan.descendants(planned.task_id))
        targets = [task_id for task_id in following if plan.task(task_id).kind is not Kind.TEARDOWN]
        return Branch(skipped=tuple(targets)), targets
    return None, []
