"""Who is upstream and downstream of whom, at any distance.

A set of tasks is the bits of an integer, so that a chain of thousands stays cheap.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from graphlib import TopologicalSorter

from dexaflow.engine.graph.node import Node


class Reachability:
    def __init__(self, nodes: Iterable[Node]) -> None:
        """Raises `graphlib.CycleError`."""
        sorter = TopologicalSorter({node: node.upstream for node in nodes})
        self._order = list(sorter.static_order())
        self._place = {node: place for place, node in enumerate(self._order)}

    @cached_property
    def ancestors(self) -> dict[Node, int]:
        found: dict[Node, int] = {}
        for node in self._order:
            found[node] = self.set_of(node.upstream) | union(found[n] for n in node.upstream)
        return found

    @cached_property
    def descendants(self) -> dict[Node, int]:
        found: dict[Node, int] = {}
        for node in reversed(self._order):
            found[node] = self.set_of(node.downstream) | union(found[n] for n in node.downstream)
        return found

    def set_of(self, nodes: Iterable[Node]) -> int:
        return union(1 << self._place[node] for node in nodes)

    def members(self, tasks: int) -> Iterator[Node]:
        while tasks:
            lowest = tasks & -tasks
            yield self._order[lowest.bit_length() - 1]
            tasks ^= lowest

    def total_weight(self, tasks: int) -> int:
        return sum(weight * (tasks & holders).bit_count() for weight, holders in self._weights)

    @cached_property
    def _weights(self) -> list[tuple[int, int]]:
        """Each power of two that a priority weight holds, signed, and the tasks that have it."""
        holders: dict[int, int] = {}
        for node, place in self._place.items():
            weight = node.spec.priority_weight
            for power in range(weight.bit_length()):
                if part := abs(weight) & 1 << power:
                    signed = part if weight > 0 else -part
                    holders[signed] = holders.get(signed, 0) | 1 << place
        return list(holders.items())


def union(sets: Iterable[int]) -> int:
    whole = 0
    for tasks in sets:
        whole |= tasks
    return whole
