"""The squares of the grid, and the summary of a loop. Both are made from tallies."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from uuid import UUID

from dexaflow.api.views import Json
from dexaflow.api.views.graph import Graph
from dexaflow.model.dag import Version
from dexaflow.model.run import TaskInstance
from dexaflow.model.spec import LoopSpec
from dexaflow.model.states import TaskState
from dexaflow.store.browse.counts import Tally

# Several instances are shown as the first of these states that any of them has.
_TELLING = (
    *(TaskState.FAILED, TaskState.UPSTREAM_FAILED, TaskState.UP_FOR_RETRY),
    *(TaskState.UP_FOR_RESCHEDULE, TaskState.RUNNING, TaskState.RESTARTING, TaskState.DEFERRED),
    *(TaskState.AWAITING_INPUT, TaskState.QUEUED, TaskState.SCHEDULED, TaskState.NONE),
    *(TaskState.SUCCESS, TaskState.SKIPPED, TaskState.REMOVED),
)
_ENDED_BY_GATE = {
    TaskState.SKIPPED: "skipped",
    TaskState.REMOVED: "removed",
    TaskState.UPSTREAM_FAILED: "failed",
}


def squares(tallies: Sequence[Tally], graph: Graph, versions: Mapping[UUID, Version]) -> list[Json]:
    """One for each task and group of one run."""
    by_task: dict[str, list[Tally]] = {task_id: [] for task_id in graph.tasks}
    for tally in tallies:
        by_task.setdefault(tally.task_id, []).append(tally)
    views = []
    for task_id, own in by_task.items():
        task = graph.tasks.get(task_id)
        view = _square(task_id, (task and task.display_name) or task_id, own, versions)
        if task and task.expansion is not None:
            view["child_states"] = _child_states(own) or {TaskState.NONE: 1}
        elif len(own) == 1 and own[0].state is TaskState.UP_FOR_RETRY:
            view["retry_at"] = own[0].due_at
        if last := max((each for each in own if each.iteration), key=_position, default=None):
            index = last.last_map_index if last.last_map_index >= 0 else last.iteration
            view |= {"latest_region_id": last.region_id, "latest_region_index": index}
        if task or task_id not in graph.groups:
            views.append(view)
    for group_id, group in graph.groups.items():
        own = [tally for task_id in graph.members(group_id) for tally in by_task[task_id]]
        view = _square(group_id, group_id, own, versions) | {"child_states": _child_states(own)}
        views.append(view | {"loop_iterations_count": _iterations_ran(own) if group.loop else None})
    return views


def tally_of(tries: Sequence[TaskInstance]) -> Tally:
    """Some tries of one task instance, as its last one, lasting as long as they all did."""
    last = tries[-1]
    return Tally(
        *(last.run_id, last.task_id, last.iteration, last.state, last.version_id, last.region_id),
        size=1,
        last_map_index=last.map_index,
        notes=last.note is not None,
        start_date=min(filter(None, (each.start_date for each in tries)), default=None),
        end_date=max(filter(None, (each.end_date for each in tries)), default=None),
        due_at=last.due_at,
    )


def loop_outcome(loop: LoopSpec, tallies: Sequence[Tally]) -> Json:
    """`tallies` are those of the loop's tasks in one run."""
    last = max((tally.iteration for tally in tallies), default=0)
    gate = next(
        (t.state for t in tallies if (t.task_id, t.iteration) == (loop.gate_task_id, last)), None
    )
    status, reason = "running", None
    if first_failure(tallies):
        status, reason = "failed", "iteration_failed"
    elif gate and all(tally.state.finished for tally in tallies):
        status = _ENDED_BY_GATE.get(gate) or (
            "ran_to_cap" if last == loop.max_iterations else "stopped_early"
        )
        reason = "cap_reached" if status == "ran_to_cap" and not loop.has_until else None
    return {
        "max_iterations": loop.max_iterations,
        "iterations_ran": _iterations_ran(tallies),
        "status": status,
        "reason": reason,
    }


def first_failure(tallies: Iterable[Tally]) -> Tally | None:
    failed = (tally for tally in tallies if tally.state is TaskState.FAILED)
    return min(failed, key=lambda tally: (tally.iteration, tally.task_id), default=None)


def iteration_views(tallies: Iterable[Tally], reasons: Mapping[int, str]) -> list[Json]:
    by_iteration = defaultdict(list)
    for tally in tallies:
        by_iteration[tally.iteration].append(tally)
    views = []
    for index, own in sorted(by_iteration.items()):
        view = _square("", "", own, {})
        views.append(
            {
                "index": index,
                "task_count": sum(tally.size for tally in own),
                "state": view["state"],
                "start_date": view["min_start_date"],
                "end_date": view["max_end_date"] if all(t.state.finished for t in own) else None,
            }
            | ({"decision_reason": reasons[index]} if index in reasons else {})
        )
    return views


def _square(id: str, name: str, tallies: Sequence[Tally], versions: Mapping[UUID, Version]) -> Json:
    states = {tally.state for tally in tallies}
    numbers = (versions[t.version_id].number for t in tallies if t.version_id in versions)
    return {
        "task_id": id,
        "task_display_name": name,
        "state": next((state.public for state in _TELLING if state in states), None),
        "child_states": None,
        "min_start_date": min(filter(None, (t.start_date for t in tallies)), default=None),
        "max_end_date": max(filter(None, (t.end_date for t in tallies)), default=None),
        "dag_version_number": max(numbers, default=None),
        "has_note": any(tally.notes for tally in tallies),
        "loop_iterations_count": None,
        "latest_region_id": None,
        "latest_region_index": None,
        "retry_at": None,
    }


def _child_states(tallies: Iterable[Tally]) -> dict[TaskState, int]:
    counts: Counter[TaskState] = Counter()
    for tally in tallies:
        counts[tally.state] += tally.size
    return dict(counts)


def _iterations_ran(tallies: Iterable[Tally]) -> int:
    ended = (TaskState.SUCCESS, TaskState.FAILED)
    return len({tally.iteration for tally in tallies if tally.start_date or tally.state in ended})


def _position(tally: Tally) -> tuple[int, int]:
    return tally.iteration, tally.last_map_index
