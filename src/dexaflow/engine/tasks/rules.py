"""Trigger rules: from the outcomes that occur upstream to what becomes of a task instance."""

from collections.abc import Set

from dexaflow.engine.memory.tally import UNFINISHED
from dexaflow.model.states import TaskState, TriggerRule

GO = TaskState.SCHEDULED
WAIT = TaskState.NONE

_SUCCESS = frozenset({TaskState.SUCCESS})
_SKIP = frozenset({TaskState.SKIPPED})
FAILURE = frozenset({TaskState.FAILED, TaskState.UPSTREAM_FAILED})

_FAILURE_SPREADS = (FAILURE, TaskState.UPSTREAM_FAILED)
_SKIP_SPREADS = (_SKIP, TaskState.SKIPPED)

# What settles each rule at once, without waiting for the rest. The first match counts.
_AT_ONCE: dict[TriggerRule, list[tuple[frozenset[TaskState], TaskState]]] = {
    TriggerRule.ALL_SUCCESS: [_FAILURE_SPREADS, _SKIP_SPREADS],
    TriggerRule.ALL_FAILED: [(_SUCCESS | _SKIP, TaskState.SKIPPED)],
    TriggerRule.ALL_DONE: [],
    TriggerRule.ALL_DONE_MIN_ONE_SUCCESS: [_SKIP_SPREADS],
    TriggerRule.ALL_DONE_SETUP_SUCCESS: [],
    TriggerRule.ALL_SKIPPED: [(_SUCCESS | FAILURE, TaskState.SKIPPED)],
    TriggerRule.ONE_SUCCESS: [(_SUCCESS, GO)],
    TriggerRule.ONE_FAILED: [(FAILURE, GO)],
    TriggerRule.ONE_DONE: [(_SUCCESS | {TaskState.FAILED}, GO)],
    TriggerRule.NONE_FAILED: [_FAILURE_SPREADS],
    TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS: [_FAILURE_SPREADS],
    TriggerRule.NONE_SKIPPED: [_SKIP_SPREADS],
}


def apply_rule(rule: TriggerRule, upstream: Set[TaskState], setups: Set[TaskState]) -> TaskState:
    """`GO`, `WAIT`, or the state in which it ends without running."""
    if rule is TriggerRule.ALWAYS:
        return GO
    for outcomes, verdict in _AT_ONCE[rule]:
        if not outcomes.isdisjoint(upstream):
            return verdict
    if UNFINISHED in upstream:
        return WAIT
    match rule:
        case TriggerRule.ONE_FAILED | TriggerRule.ONE_DONE:
            return TaskState.SKIPPED
        case TriggerRule.ONE_SUCCESS | TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS:
            return _needing_a_success(upstream)
        case TriggerRule.ALL_DONE_MIN_ONE_SUCCESS if TaskState.SUCCESS not in upstream:
            return TaskState.UPSTREAM_FAILED
        case TriggerRule.ALL_DONE_SETUP_SUCCESS if setups:
            return _needing_a_success(setups)
    return GO


def _needing_a_success(outcomes: Set[TaskState]) -> TaskState:
    if TaskState.SUCCESS in outcomes:
        return GO
    return TaskState.SKIPPED if outcomes <= _SKIP else TaskState.UPSTREAM_FAILED
