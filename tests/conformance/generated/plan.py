"""A generated Dag as plain data."""

from enum import StrEnum

import msgspec

GROUP_ID = "group"


class Act(StrEnum):
    """What a task instance does when it runs."""

    SUCCEED = "succeed"
    FAIL = "fail"
    SKIP = "skip"
    FAIL_ONCE = "fail_once"


class Kind(StrEnum):
    PLAIN = "plain"
    BRANCH = "branch"
    """Returns the ids of the direct downstream tasks to follow."""
    SHORT_CIRCUIT = "short_circuit"
    """Returns a bool. False skips everything downstream but teardowns."""
    SETUP = "setup"
    TEARDOWN = "teardown"


class Expansion(msgspec.Struct, frozen=True):
    """What a task or the group is mapped over: a list of `length` items."""

    length: int
    source: str | None = None
    """The task that returns the list. With none, it is a literal."""


class TaskPlan(msgspec.Struct, frozen=True):
    task_id: str
    kind: Kind = Kind.PLAIN
    upstream: tuple[str, ...] = ()
    trigger_rule: str = "all_success"
    retries: int = 0
    acts: tuple[Act, ...] = (Act.SUCCEED,)
    """One for each map index."""
    returns: list[int] | list[str] | bool | None = None
    expansion: Expansion | None = None
    """Its own or, if it is `in_group`, the group's."""
    on_failure_fail_dagrun: bool = False

    @property
    def in_group(self) -> bool:
        return self.task_id.startswith(f"{GROUP_ID}.")

    def act(self, map_index: int, try_number: int) -> Act:
        """What this try does: succeed, fail or skip."""
        act = self.acts[max(map_index, 0)]
        if act is Act.FAIL_ONCE:
            return Act.FAIL if try_number == 1 else Act.SUCCEED
        return act


class Plan(msgspec.Struct, frozen=True):
    dag_id: str
    tasks: tuple[TaskPlan, ...]
    """Each comes after all of its upstream tasks."""

    def task(self, task_id: str) -> TaskPlan:
        return next(task for task in self.tasks if task.task_id == task_id)

    def children(self, task_id: str) -> list[str]:
        return [task.task_id for task in self.tasks if task_id in task.upstream]

    def descendants(self, task_id: str) -> set[str]:
        children = self.children(task_id)
        return set(children).union(*map(self.descendants, children))
