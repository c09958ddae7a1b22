"""A Dag as the UI draws it: a tree of groups and tasks, and the edges between them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import count, product
from typing import NamedTuple

from dexaflow.api.views import Json
from dexaflow.model.spec import DagSpec, GroupSpec, TaskSpec

Node = TaskSpec | GroupSpec
Edge = tuple[str, str]


class Focus(NamedTuple):
    """The tasks whose ids contain `root`, and some of their relatives."""

    root: str
    upstream: bool
    downstream: bool
    depth: int | None


class Graph:
    def __init__(self, spec: DagSpec, shown: set[str] | None = None) -> None:
        """`shown` narrows it to some tasks, and to the groups that hold them."""
        self._spec = spec
        self.tasks = {t.task_id: t for t in spec.tasks if shown is None or t.task_id in shown}
        self._all_groups = {group.group_id: group for group in spec.groups}
        self._members: dict[str, set[str]] = defaultdict(set)
        self._children: dict[str | None, list[Node]] = defaultdict(list)
        self.downstream: dict[str, list[str]] = defaultdict(list)
        # A group takes its place among its siblings with its first task.
        for task in self.tasks.values():
            self._children[task.group_id].append(task)
            for group in self._around(task):
                if not self._members[group.group_id]:
                    self._children[group.parent_id].append(group)
                self._members[group.group_id].add(task.task_id)
            for upstream in self._upstream(task):
                self.downstream[upstream].append(task.task_id)
        self.groups = {id: self._all_groups[id] for id in self._members}

    def narrowed(self, focus: Focus | None) -> "Graph":
        if focus is None:
            return self
        matched = {task_id for task_id in self.tasks if focus.root in task_id}
        upstream = {task_id: task.upstream for task_id, task in self.tasks.items()}
        shown = set(matched)
        if focus.upstream:
            shown |= _reach(matched, upstream, focus.depth)
        if focus.downstream:
            shown |= _reach(matched, self.downstream, focus.depth)
        return Graph(self._spec, shown)

    def grid_nodes(self, parent: str | None = None) -> list[Json]:
        nodes = []
        for node in self._in_order(parent):
            view = self._node(node)
            if isinstance(node, GroupSpec):
                view |= {"children": self.grid_nodes(node.group_id), "doc_md": node.doc_md}
            given = {key: value for key, value in view.items() if value is not None}
            nodes.append(given | {"is_mapped": self._is_mapped(node) or None})
        return nodes

    def graph_nodes(self, parent: str | None = None) -> list[Json]:
        nodes = []
        for node in self._in_order(parent):
            view = _BLANK_NODE | self._node(node)
            view |= {"type": "task", "ui_color": node.ui_color, "ui_fgcolor": node.ui_fgcolor}
            if isinstance(node, TaskSpec):
                view |= {"operator": node.operator_name, "is_mapped": self._is_mapped(node) or None}
            else:
                joins = [
                    _BLANK_NODE | {"id": id, "label": "", "type": "join"}
                    for id in self._joins(node)
                ]
                view |= {
                    "children": self.graph_nodes(node.group_id) + joins,
                    "tooltip": node.tooltip,
                    "is_mapped": self._is_mapped(node),
                }
            nodes.append(view)
        return nodes

    def edges(self) -> list[Json]:
        """What was wired to a whole group goes through one of its joins."""
        edges = {(source, target) for source, ids in self.downstream.items() for target in ids}
        for source, target in self._group_wiring():
            exit, entry = self._exit(source), self._entry(target)
            leaves, roots = self._leaves(source), self._roots(target)
            edges -= set(product(leaves, roots))
            edges.add((exit, entry))
            edges |= {(leaf, exit) for leaf in leaves if leaf != exit}
            edges |= {(entry, root) for root in roots if root != entry}
        labels = {(edge.upstream, edge.downstream): edge.label for edge in self._spec.edge_labels}
        return [
            {
                "source_id": source,
                "target_id": target,
                "label": labels.get((source, target)),
                "is_setup_teardown": self._joins_setup_and_teardown(source, target) or None,
            }
            for source, target in sorted(edges)
        ]

    def members(self, group_id: str) -> set[str]:
        return self._members[group_id]

    def _node(self, node: Node) -> Json:
        if isinstance(node, TaskSpec):
            prefix = f"{node.group_id}." if node.group_id else ""
            is_named = node.display_name not in (None, node.task_id)
            return {
                "id": node.task_id,
                "label": node.display_name if is_named else node.task_id.removeprefix(prefix),
                "setup_teardown_type": _role(node),
            }
        view: Json = {"id": node.group_id, "label": node.label or node.group_id}
        if loop := node.loop:
            gate = self.tasks.get(loop.gate_task_id) if loop.has_until else None
            view |= {
                "is_loop": True,
                "loop_max_iterations": loop.max_iterations,
                "loop_exit_task_id": gate and gate.task_id,
                "loop_exit_criteria_doc": gate and gate.doc_md,
            }
        return view

    def _in_order(self, parent: str | None) -> list[Node]:
        """As declared, except that each waits for the sweep in which its upstream siblings came."""
        siblings = self._children[parent]
        place = {id: i for i, node in enumerate(siblings) for id in self._task_ids(node)}
        needs: dict[int, set[int]] = {index: set() for index in range(len(siblings))}
        for task_id, index in place.items():
            needs[index] |= {place.get(id, index) for id in self.tasks[task_id].upstream} - {index}
        sweeps: dict[int, int] = {}
        try:
            for index in TopologicalSorter(needs).static_order():
                sweeps[index] = max((sweeps[i] + (i > index) for i in needs[index]), default=0)
        except CycleError:
            # Groups can depend on each other although their tasks do not.
            return siblings
        return [siblings[index] for index in sorted(sweeps, key=lambda i: (sweeps[i], i))]

    def _group_wiring(self) -> set[Edge]:
        wiring = set()
        for id, group in self.groups.items():
            wiring |= {(other, id) for other in group.upstream}
            wiring |= {(id, other) for other in group.downstream}
        wiring = {
            pair for pair in wiring if all(id in self.tasks or id in self.groups for id in pair)
        }
        # Wiring two groups also wires each to the tasks at the other's end.
        for source, target in [pair for pair in wiring if all(id in self.groups for id in pair)]:
            wiring -= {(leaf, target) for leaf in self._leaves(source)}
            wiring -= {(source, root) for root in self._roots(target)}
        return wiring

    def _joins(self, group: GroupSpec) -> Iterator[str]:
        if any(id in self.tasks or id in self.groups for id in group.upstream):
            yield self._entry(group.group_id)
        if any(id in self.tasks or id in self.groups for id in group.downstream):
            yield self._exit(group.group_id)

    def _entry(self, id: str) -> str:
        return id if id in self.tasks else f"{id}.upstream_join_id"

    def _exit(self, id: str) -> str:
        return id if id in self.tasks else f"{id}.downstream_join_id"

    def _roots(self, id: str) -> set[str]:
        inside = {id} if id in self.tasks else self._members[id]
        return {task_id for task_id in inside if inside.isdisjoint(self.tasks[task_id].upstream)}

    def _leaves(self, id: str) -> set[str]:
        """What follows a group waits for its work, and not for its teardowns."""
        if id in self.tasks:
            return {id}
        work = {task_id for task_id in self._members[id] if not self.tasks[task_id].is_teardown}
        return {task_id for task_id in work if work.isdisjoint(self.downstream.get(task_id, ()))}

    def _joins_setup_and_teardown(self, source: str, target: str) -> bool:
        first, second = self.tasks.get(source), self.tasks.get(target)
        return bool(first and second and first.is_setup and second.is_teardown)

    def _is_mapped(self, node: Node) -> bool:
        outer = self._around(node) if isinstance(node, TaskSpec) else ()
        return any(each.expansion is not None for each in (node, *outer))

    def _around(self, task: TaskSpec) -> Iterator[GroupSpec]:
        group_id = task.group_id
        while group_id is not None:
            yield self._all_groups[group_id]
            group_id = self._all_groups[group_id].parent_id

    def _upstream(self, task: TaskSpec) -> list[str]:
        return [task_id for task_id in task.upstream if task_id in self.tasks]

    def _task_ids(self, node: Node) -> Iterable[str]:
        return [node.task_id] if isinstance(node, TaskSpec) else self._members[node.group_id]


_BLANK_NODE: Json = dict.fromkeys(
    (
        *("team", "asset_condition_type", "children", "is_mapped", "is_loop", "tooltip"),
        *("loop_max_iterations", "loop_exit_task_id", "loop_exit_criteria_doc", "ui_color"),
        *("operator", "ui_fgcolor", "setup_teardown_type"),
    )
)


def _role(task: TaskSpec) -> str | None:
    if task.is_setup:
        return "setup"
    return "teardown" if task.is_teardown else None


def _reach(start: set[str], neighbours: Mapping[str, Sequence[str]], depth: int | None) -> set[str]:
    reached, edge = set(start), start
    for _ in count() if depth is None else range(depth):
        if not (edge := {id for each in edge for id in neighbours.get(each, ())} - reached):
            break
        reached |= edge
    return reached


def merge_nodes(nodes: list[Json], older: list[Json]) -> None:
    """Add the tasks and groups that only an older version has."""
    by_id = {node["id"]: node for node in nodes}
    for node in older:
        if node["id"] not in by_id:
            nodes.append(node)
        elif "children" in by_id[node["id"]]:
            merge_nodes(by_id[node["id"]]["children"], node.get("children", []))
