"""From a version's spec to linked nodes."""

from collections import defaultdict
from graphlib import CycleError

from dexaflow.engine.graph.expansions import product_of, source_ids
from dexaflow.engine.graph.node import Node, Relation
from dexaflow.engine.graph.reachability import Reachability, union
from dexaflow.model.dag import Version
from dexaflow.model.errors import UserError
from dexaflow.model.spec import DagSpec, GroupSpec, TaskSpec
from dexaflow.model.states import TriggerRule

_LARGEST_PRIORITY = 2**31 - 1


class Graph:
    def __init__(self, version: Version) -> None:
        self.version = version
        self.spec = version.spec
        self.nodes = _nodes(self.spec)
        self.loops: dict[str, list[Node]] = {}
        """The members of each loop, by its group's id."""

        for node in self.nodes.values():
            node.upstream = [self._named_by(node, task_id) for task_id in node.spec.upstream]
            for parent in node.upstream:
                parent.downstream.append(node)
            if node.loop:
                self.loops.setdefault(node.loop.group_id, []).append(node)
        self._link()

    def _link(self) -> None:
        nodes = list(self.nodes.values())
        try:
            reach = Reachability(nodes)
        except CycleError as error:
            cycle = " >> ".join(node.task_id for node in error.args[1])
            raise UserError(f"Dag {self.spec.dag_id!r} has a cycle: {cycle}.") from None
        _find_setups(nodes, reach)
        _find_branchers(nodes)
        _find_deciders(nodes)
        for node in nodes:
            node.priority = _priority(node, reach)
            _connect_upstream(node, reach)
            self._connect_sources(node)

    def _connect_sources(self, node: Node) -> None:
        closest = node.spec.expansion
        if closest is None and node.mapped_groups:
            closest = node.mapped_groups[-1].expansion
        if sources := [self._named_by(node, task_id) for task_id in source_ids(closest)]:
            node.inputs[Relation.SOURCE] = list(dict.fromkeys(sources))

    def _named_by(self, node: Node, task_id: str) -> Node:
        if task_id not in self.nodes:
            raise UserError(
                f"Task {node.task_id!r} depends on {task_id!r}, "
                f"which is not in Dag {self.spec.dag_id!r}."
            )
        return self.nodes[task_id]


def _nodes(spec: DagSpec) -> dict[str, Node]:
    # Plain groups mean nothing to the engine, so only loops and maps are kept.
    around: dict[str | None, tuple[GroupSpec, ...]] = {None: ()}
    for group in spec.groups:
        is_dynamic = group.loop or group.expansion
        around[group.group_id] = around[group.parent_id] + ((group,) if is_dynamic else ())
    return {task.task_id: _node(task, around[task.group_id]) for task in spec.tasks}


def _node(task: TaskSpec, groups: tuple[GroupSpec, ...]) -> Node:
    mapped = tuple(group for group in groups if group.expansion)
    return Node(
        task_id=task.task_id,
        spec=task,
        loop=next((group for group in groups if group.loop), None),
        mapped_groups=mapped,
        expansion=product_of(*(group.expansion for group in mapped), task.expansion),
    )


def _priority(node: Node, reach: Reachability) -> int:
    priority = node.spec.priority_weight
    if node.spec.weight_rule == "downstream":
        priority += reach.total_weight(reach.descendants[node])
    elif node.spec.weight_rule == "upstream":
        priority += reach.total_weight(reach.ancestors[node])
    return max(-_LARGEST_PRIORITY, min(priority, _LARGEST_PRIORITY))


def _find_setups(nodes: list[Node], reach: Reachability) -> None:
    """A setup covers the way to its teardowns or, if it has none, all that follows it."""
    for setup in (node for node in nodes if node.spec.is_setup):
        scope = reach.descendants[setup]
        if teardowns := setup.teardowns:
            scope &= union(reach.ancestors[teardown] for teardown in teardowns)
        for node in reach.members(scope):
            node.setups.append(setup)


def _find_branchers(nodes: list[Node]) -> None:
    # A mapped instance cannot skip others by itself, so its whole group reads its choice.
    in_group: dict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        if node.spec.can_skip_downstream and node.mapped_groups:
            in_group[node.mapped_groups[-1].group_id].append(node)
    for node in nodes:
        branchers = [parent for parent in node.upstream if parent.spec.can_skip_downstream]
        if node.mapped_groups:
            branchers += in_group[node.mapped_groups[-1].group_id]
        node.branchers = [other for other in dict.fromkeys(branchers) if other is not node]
        for brancher in node.branchers:
            brancher.branch_targets.append(node)


def _find_deciders(nodes: list[Node]) -> None:
    """The leaves decide how a run ends, where a teardown counts only if it asks to."""

    def counts(node: Node) -> bool:
        return not node.spec.is_teardown or node.spec.on_failure_fail_dagrun

    leaves = [node for node in nodes if counts(node) and not any(map(counts, node.downstream))]
    for node in leaves or [node for node in nodes if not node.downstream]:
        node.decides_run = True


def _connect_upstream(node: Node, reach: Reachability) -> None:
    if node.spec.trigger_rule is TriggerRule.ALWAYS:
        return
    setups = [parent for parent in node.upstream if parent.spec.is_setup]
    _connect(node, Relation.UPSTREAM, node.upstream)
    _connect(node, Relation.UPSTREAM_SETUP, setups)
    if not node.spec.is_teardown:
        _connect(node, Relation.SETUP, [setup for setup in node.setups if setup not in setups])
    elif setups:
        between = reach.ancestors[node] & union(reach.descendants[setup] for setup in setups)
        _connect(node, Relation.SCOPE, list(reach.members(between & ~reach.set_of(node.upstream))))


def _connect(node: Node, relation: Relation, others: list[Node]) -> None:
    for other in others:
        if node.shared_groups(other):
            node.paired_inputs.setdefault(relation, []).append(other)
            other.paired_readers.append(node)
        else:
            node.inputs.setdefault(relation, []).append(other)
