"""Whether a waiting task instance may start, must go on waiting, or ends without running."""

from collections.abc import Iterator, Set
from enum import Enum, auto
from typing import NamedTuple

from dexaflow.engine.graph import Node, Relation
from dexaflow.engine.graph.expansions import source_ids
from dexaflow.engine.memory.column import UNMAPPED, Column
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.tally import UNFINISHED, outcome
from dexaflow.engine.memory.world import World
from dexaflow.engine.tasks import past
from dexaflow.engine.tasks.rules import FAILURE, GO, WAIT, apply_rule
from dexaflow.model.run import TaskInstance
from dexaflow.model.states import TaskState, TriggerRule

_NOTHING: frozenset[TaskState] = frozenset()
_FIRST_WILL_DO = {TriggerRule.ONE_SUCCESS, TriggerRule.ONE_FAILED, TriggerRule.ONE_DONE}
_ONE_MUST_SUCCEED = {TriggerRule.ALL_DONE_MIN_ONE_SUCCESS, TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS}


class Check(Enum):
    BRANCH = auto()
    SOURCE = auto()
    SETUP = auto()
    RULE = auto()
    SCOPE = auto()
    PAST = auto()


class Obstacle(NamedTuple):
    check: Check
    verdict: TaskState
    """`WAIT`, or the state that it puts the instance in."""


def verdict(world: World, run: LiveRun, column: Column, index: int) -> TaskState:
    """`GO`, `WAIT`, or the state in which the instance ends."""
    found = GO
    for obstacle in obstacles(world, run, column, index):
        if obstacle.verdict is not WAIT:
            return obstacle.verdict
        found = WAIT
    return found


def obstacles(world: World, run: LiveRun, column: Column, index: int) -> Iterator[Obstacle]:
    """All that stands in an instance's way. Where two would end it, the first decides how."""
    node = column.node
    if any(_is_skipped_by(run, column, index, brancher) for brancher in node.branchers):
        yield Obstacle(Check.BRANCH, TaskState.SKIPPED)
    sources = _sources_verdict(run, column)
    if sources is TaskState.UPSTREAM_FAILED:
        yield Obstacle(Check.SOURCE, sources)
    setups = _outcomes(run, column, index, Relation.SETUP)
    if setups and (found := apply_rule(TriggerRule.ALL_SUCCESS, setups, _NOTHING)) is not GO:
        yield Obstacle(Check.SETUP, found)
    if (found := _rule_verdict(run, column, index)) is not GO:
        yield Obstacle(Check.RULE, found)
    if sources in (TaskState.SKIPPED, WAIT):
        yield Obstacle(Check.SOURCE, sources)
    if UNFINISHED in _outcomes(run, column, index, Relation.SCOPE):
        yield Obstacle(Check.SCOPE, WAIT)
    if node.spec.depends_on_past and past.blocker(world, run, node):
        yield Obstacle(Check.PAST, WAIT)


def paired_instances(
    run: LiveRun, column: Column, index: int, other: Column
) -> Iterator[TaskInstance]:
    """Those of a task in the same mapped group that count for this instance."""
    indexes = () if index == UNMAPPED else run.paired_indexes(column, index, other.node)
    return (other.instances[i] for i in (UNMAPPED, *indexes) if i in other.instances)


def _outcomes(run: LiveRun, column: Column, index: int, relation: Relation) -> Set[TaskState]:
    whole = column.inputs[relation].outcomes if relation in column.inputs else _NOTHING
    if relation not in column.node.paired_inputs:
        return whole
    found = set(whole)
    for node in column.node.paired_inputs[relation]:
        for other in run.seen_from(column, node):
            if index == UNMAPPED and _expands_on_any(column.node, node):
                found.update(other.tally.outcomes)
            else:
                found.update(outcome(i.state) for i in paired_instances(run, column, index, other))
    return found


def _expands_on_any(node: Node, other: Node) -> bool:
    """A placeholder looks only at placeholders in its group, unless any one instance will do."""
    is_source = other.task_id in source_ids(node.expansion)
    return node.spec.trigger_rule in _FIRST_WILL_DO and not is_source


def _rule_verdict(run: LiveRun, column: Column, index: int) -> TaskState:
    node, rule = column.node, column.node.spec.trigger_rule
    if not node.upstream:
        return GO
    if index == UNMAPPED and rule in _ONE_MUST_SUCCEED:
        # Once its group has begun to expand, each instance judges for itself.
        for parent in node.paired_inputs.get(Relation.UPSTREAM, ()):
            if not any(other.placeholder for other in run.seen_from(column, parent)):
                return GO
    upstream = _outcomes(run, column, index, Relation.UPSTREAM)
    return apply_rule(rule, upstream, _outcomes(run, column, index, Relation.UPSTREAM_SETUP))


def _sources_verdict(run: LiveRun, column: Column) -> TaskState:
    """A map has nothing to go over if a task that was to supply it did not succeed."""
    ended = set()
    for node in column.node.inputs.get(Relation.SOURCE, ()):
        source = run.beside(column, node.task_id)
        if source and (instance := source.instances.get(UNMAPPED)):
            ended.add(outcome(instance.state))
    if not FAILURE.isdisjoint(ended):
        return TaskState.UPSTREAM_FAILED
    if TaskState.SKIPPED in ended:
        return TaskState.SKIPPED
    return WAIT if TaskState.REMOVED in ended else GO


def _is_skipped_by(run: LiveRun, column: Column, index: int, brancher: Node) -> bool:
    """Whether a branch that was chosen, perhaps before a clear, leaves this instance out."""
    chooser = run.beside(column, brancher.task_id)
    instance = chooser and chooser.instances.get(index if brancher.expansion else UNMAPPED)
    if not (instance and instance.branch and instance.state.finished):
        return False
    task_id, branch = column.node.task_id, instance.branch
    if brancher not in column.node.upstream:
        return instance.state is TaskState.SUCCESS and task_id in (branch.skipped or ())
    if branch.followed is not None:
        return task_id not in branch.followed
    return task_id in (branch.skipped or ())
