"""Finds the plans whose outcome on Airflow depends on which task happens to finish first.

Airflow settles a task as soon as it has a reason to. With one upstream task skipped and another
failed, an `all_success` task becomes `skipped` or `upstream_failed` by whichever it saw first. No
recording of such a Dag could bind another engine.

This is a filter and not a judge: results are only ever compared with Airflow's recordings.
"""

from tests.conformance.generated.plan import Act, Kind, Plan, TaskPlan

RUNS, SUCCESS, FAILED = "runs", "success", "failed"
SKIPPED, UPSTREAM_FAILED = "skipped", "upstream_failed"

# These can start a task while some of its upstream tasks are unfinished.
EAGER_RULES = ("always", "one_success", "one_failed", "one_done")

States = dict[str, list[str]]


class RaceError(Exception):
    """The plan has more than one possible outcome."""


def final_states(plan: Plan) -> States:
    """The state of each instance of each task, or `RaceError`."""
    states: States = {}
    for task in plan.tasks:
        states[task.task_id] = _instance_states(plan, task, states)
    return states


def _instance_states(plan: Plan, task: TaskPlan, states: States) -> list[str]:
    imposed = _imposed_states(plan, task, states)
    eager = task.trigger_rule in EAGER_RULES
    source = task.expansion.source if task.expansion else None
    can_jump_ahead = task.trigger_rule == "always" or (eager and len(task.upstream) > 1)
    if can_jump_ahead and (imposed or source):
        raise RaceError

    def fate(upstream: list[str]) -> str:
        verdicts = _verdicts(task.trigger_rule, upstream) if upstream else {RUNS}
        possible = imposed | (verdicts - {RUNS}) if imposed else verdicts
        if len(possible) > 1:
            raise RaceError
        return next(iter(possible))

    indexes = range(task.expansion.length if task.expansion else 1)
    if source:
        # Until it expands, a task is one placeholder, which can be settled as a whole.
        per_index = task.in_group and not eager and not imposed and indexes
        whole = RUNS if per_index else fate(_upstream_states(plan, task, states, None))
        if whole != RUNS or not indexes:
            return [SKIPPED if whole == RUNS else whole]
    fates = [fate(_upstream_states(plan, task, states, index)) for index in indexes]
    return [_result(task, index) if fates[index] == RUNS else fates[index] for index in indexes]


def _upstream_states(plan: Plan, task: TaskPlan, states: States, index: int | None) -> list[str]:
    found = []
    for task_id in task.upstream:
        instances = states[task_id]
        aligned = index is not None and task.in_group and plan.task(task_id).in_group
        found += [instances[index]] if aligned and len(instances) > 1 else instances
    return found


def _result(task: TaskPlan, index: int) -> str:
    last_act = task.act(index, try_number=task.retries + 1)
    return {Act.SUCCEED: SUCCESS, Act.FAIL: FAILED, Act.SKIP: SKIPPED}[last_act]


def _imposed_states(plan: Plan, task: TaskPlan, states: States) -> set[str]:
    """What branches, setups and map sources do to a task, whatever its trigger rule says."""
    imposed = set()
    for task_id, (state, *_) in states.items():
        other = plan.task(task_id)
        is_source = task.expansion is not None and task.expansion.source == task_id
        if state == SUCCESS and task.task_id in _skipped_by(plan, other):
            imposed.add(SKIPPED)
        elif state != SUCCESS and (is_source or _is_setup_of(plan, other, task)):
            imposed.add(SKIPPED if state == SKIPPED else UPSTREAM_FAILED)
    return imposed


def _skipped_by(plan: Plan, task: TaskPlan) -> set[str]:
    if task.kind is Kind.BRANCH:
        followed = set(task.returns).union(*map(plan.descendants, task.returns))
        return set(plan.children(task.task_id)) - followed
    if task.kind is Kind.SHORT_CIRCUIT and not task.returns:
        descendants = map(plan.task, plan.descendants(task.task_id))
        return {other.task_id for other in descendants if other.kind is not Kind.TEARDOWN}
    return set()


def _is_setup_of(plan: Plan, setup: TaskPlan, task: TaskPlan) -> bool:
    """A setup's scope is what lies between it and its teardown."""
    return (
        setup.kind is Kind.SETUP
        and task.task_id in plan.descendants(setup.task_id)
        and any(plan.task(later).kind is Kind.TEARDOWN for later in plan.descendants(task.task_id))
    )


def _verdicts(rule: str, upstream: list[str]) -> set[str]:
    """All that a rule can make of upstream instances that end in these states, in any order."""
    succeeded, skipped = SUCCESS in upstream, SKIPPED in upstream
    failed = FAILED in upstream or UPSTREAM_FAILED in upstream
    all_skipped = set(upstream) == {SKIPPED}
    skips, fails = {
        "all_success": (skipped, failed),
        "all_failed": (succeeded or skipped, False),
        "all_done": (False, False),
        "all_done_min_one_success": (skipped, not skipped and not succeeded),
        # Only a teardown has this rule, and the generator lists its setup first.
        "all_done_setup_success": (upstream[0] == SKIPPED, upstream[0] == FAILED),
        "all_skipped": (not all_skipped, False),
        "always": (False, False),
        "none_failed": (False, failed),
        "none_failed_min_one_success": (all_skipped, failed),
        "none_skipped": (skipped, False),
        "one_done": (not succeeded and FAILED not in upstream, False),
        "one_failed": (not failed, False),
        "one_success": (all_skipped, failed and not succeeded),
    }[rule]
    settled = {state for state, can in ((SKIPPED, skips), (UPSTREAM_FAILED, fails)) if can}
    return settled or {RUNS}
