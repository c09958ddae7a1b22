"""The graph of what leads to what: among Dags and assets, or among tasks and assets."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal

from dexaflow.api.call import Call
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json
from dexaflow.model.access import Role
from dexaflow.model.assets import (
    Asset,
    AssetAlias,
    AssetAll,
    AssetAny,
    AssetCondition,
    AssetLink,
    AssetNameRef,
)
from dexaflow.model.dag import Dag
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.model.lineage import AssetRecord
from dexaflow.model.spec import DagSpec, TaskSpec
from dexaflow.store import Transaction
from dexaflow.store.browse.assets import memberships

routes = Routes("/ui")


@routes.get("/dependencies", Role.VIEWER)
def get_dependencies(
    call: Call,
    node_id: str | None = None,
    dependency_type: Literal["scheduling", "data"] = "scheduling",
) -> Json:
    if dependency_type == "data" and not (node_id or "").startswith("asset:"):
        raise UserError('The data graph needs the node_id of an asset, such as "asset:1".')
    graph = _Graph(call.tx)
    add = _add_tasks if dependency_type == "data" else _add_dag
    current = call.versions(dag.version_id for dag in call.tx.all(Dag) if not dag.is_stale)
    for version in current.values():
        add(graph, version.spec)
    return graph.view(node_id)


class _Graph:
    def __init__(self, tx: Transaction) -> None:
        self._nodes: dict[str, Json] = {}
        self._edges: set[tuple[str, str]] = set()
        assets = {asset.id: asset for asset in tx.all(AssetRecord)}
        self._by_key = {asset.key: self._asset(asset) for asset in assets.values()}
        self._by_name = {it.name: self._asset(it) for it in assets.values() if it.is_active}
        self._by_uri = {it.uri: self._asset(it) for it in assets.values() if it.is_active}
        for alias, asset_id in memberships(tx):
            self.join(self.node("asset-alias", alias.name), self._asset(assets[asset_id]))

    def node(self, kind: str, name: str, label: str | None = None) -> str:
        id = f"{kind}:{name}"
        self._nodes.setdefault(id, {"id": id, "label": label or name, "type": kind})
        return id

    def join(self, *path: str) -> None:
        self._edges.update(pairwise(path))

    def outputs(self, source: str, links: Iterable[AssetLink]) -> None:
        for link in links:
            self.join(source, self._link(link))

    def input(self, condition: AssetCondition, target: str, position: int = 0) -> None:
        if not isinstance(condition, AssetAll | AssetAny):
            self.join(self._link(condition), target)
            return
        if len(condition.operands) > 1:
            target = self._gate(condition, target, position)
        for index, operand in enumerate(condition.operands):
            self.input(operand, target, index)

    def view(self, node_id: str | None) -> Json:
        """All that is connected to this node, or all that is connected to anything."""
        neighbours = defaultdict(list)
        for source, target in self._edges:
            neighbours[source].append(target)
            neighbours[target].append(source)
        if node_id is None:
            shown = set(neighbours)
        elif node_id not in self._nodes:
            raise NotFoundError(f"The graph has no node {node_id!r}.")
        else:
            shown, frontier = set(), {node_id}
            while frontier:
                shown |= frontier
                frontier = {other for id in frontier for other in neighbours[id]} - shown
        return {
            "nodes": [self._nodes[id] for id in sorted(shown)],
            "edges": [
                {"source_id": source, "target_id": target}
                for source, target in sorted(self._edges)
                if source in shown
            ],
        }

    def _asset(self, asset: AssetRecord) -> str:
        return self.node("asset", str(asset.id), asset.name)

    def _link(self, link: AssetLink) -> str:
        match link:
            case Asset():
                return self._by_key.get(link.key) or self.node("asset-name-ref", link.name)
            case AssetAlias(name):
                return self.node("asset-alias", name)
            case AssetNameRef(name):
                return self._by_name.get(name) or self.node("asset-name-ref", name)
            case _:
                return self._by_uri.get(link.uri) or self.node("asset-uri-ref", link.uri)

    def _gate(self, condition: AssetAll | AssetAny, target: str, position: int) -> str:
        kind = "and-gate" if isinstance(condition, AssetAll) else "or-gate"
        id = f"{target}-{kind}-{position}"
        self._nodes[id] = {
            "id": id,
            "label": id,
            "type": "asset-condition",
            "asset_condition_type": kind,
        }
        self.join(id, target)
        return id


def _add_dag(graph: _Graph, spec: DagSpec) -> None:
    dag = graph.node("dag", spec.dag_id)
    if condition := spec.timetable.asset_condition:
        graph.input(condition, dag)
    for task in spec.tasks:
        graph.outputs(dag, task.outlets)
        if task.triggers_dag:
            _add_link(graph, "trigger", spec.dag_id, task.triggers_dag, task)
        if task.waits_for_dag:
            _add_link(graph, "sensor", task.waits_for_dag, spec.dag_id, task)


def _add_link(graph: _Graph, kind: str, source: str, target: str, task: TaskSpec) -> None:
    link = graph.node(kind, f"{source}:{target}:{task.task_id}", task.display_name or task.task_id)
    graph.join(graph.node("dag", source), link, graph.node("dag", target))


def _add_tasks(graph: _Graph, spec: DagSpec) -> None:
    def node(task_id: str) -> str:
        name = f"{spec.dag_id}__SEPARATOR__{task_id}"
        return graph.node("task", name, f"{spec.dag_id}.{task_id}")

    if (condition := spec.timetable.asset_condition) and spec.tasks:
        graph.input(condition, node(min(it.task_id for it in spec.tasks if not it.upstream)))
    for task in spec.tasks:
        if task.outlets:
            graph.outputs(node(task.task_id), task.outlets)
        for inlet in task.inlets:
            graph.input(inlet, node(task.task_id))
