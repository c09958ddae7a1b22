"""Which task instances a person means: those that they name, and their relatives."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dexaflow.engine.graph import Node
from dexaflow.engine.memory.column import UNMAPPED, Column
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.model.errors import NotFoundError
from dexaflow.model.run import TaskInstance, TaskSelector


class Place(NamedTuple):
    column: Column
    map_index: int | None = None
    """None for all of the column's instances."""


def named(run: LiveRun, selectors: Iterable[TaskSelector]) -> list[Place]:
    return [
        Place(column, selector.map_index)
        for selector in selectors
        for column in run.columns.get(selector.task_id, {}).values()
        if selector.iteration in (None, column.iteration)
        and (selector.map_index is None or selector.map_index in column.instances)
    ]


def existing(run: LiveRun, selectors: Iterable[TaskSelector]) -> list[Place]:
    """As `named`, but each selector must match."""
    places = []
    for selector in selectors:
        if not (found := named(run, [selector])):
            index = "" if selector.map_index is None else f" with map index {selector.map_index}"
            raise NotFoundError(
                f"Run {run.key.run_id!r} of Dag {run.key.dag_id!r} has no instance of task "
                f"{selector.task_id!r}{index}."
            )
        places += found
    return places


def group_members(run: LiveRun, group_id: str) -> list[TaskSelector]:
    return [TaskSelector(task_id) for task_id in run.graph.spec.tasks_in(group_id)]


def relatives(run: LiveRun, places: Iterable[Place], *, upstream: bool) -> list[Place]:
    """All that is upstream, or downstream, of these places.

    The way keeps to one iteration while it stays in a loop, and to one item in a mapped group.
    """
    found: dict[Place, None] = {}
    unvisited = list(places)
    while unvisited:
        place = unvisited.pop()
        node = place.column.node
        for neighbour in node.upstream if upstream else node.downstream:
            for relative in _step(run, place, neighbour):
                if relative not in found:
                    found[relative] = None
                    unvisited.append(relative)
    return list(found)


def setups_and_teardowns(run: LiveRun, places: Iterable[Place]) -> list[Place]:
    """Those that must run again around these places."""
    found: dict[Place, None] = {}
    for column in dict.fromkeys(place.column for place in places):
        node = column.node
        if node.spec.is_teardown:
            continue
        around = node.teardowns if node.spec.is_setup else []
        for setup in () if node.spec.is_setup else node.setups:
            around += [setup, *setup.teardowns]
        for other in around:
            found.update((Place(seen), None) for seen in run.seen_from(column, other))
    return list(found)


def instances_at(places: Iterable[Place]) -> list[TaskInstance]:
    """Each once, in the order of their keys."""
    found = {}
    for column, index in places:
        for i in column.instances if index is None else [index]:
            if instance := column.instances.get(i):
                found[instance.key] = instance
    return [found[key] for key in sorted(found)]


def _step(run: LiveRun, place: Place, node: Node) -> Iterator[Place]:
    column, index = place
    for other in run.seen_from(column, node):
        if index is None or index == UNMAPPED or not node.shared_groups(column.node):
            yield Place(other)
        else:
            # An instance that was never expanded stands for every item.
            for paired in (UNMAPPED, *run.paired_indexes(column, index, node)):
                if paired in other.instances:
                    yield Place(other, paired)
