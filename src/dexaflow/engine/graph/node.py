"""A task, linked to the tasks that it depends on."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum, auto

from dexaflow.model.spec import Expansion, GroupSpec, TaskSpec


class Relation(StrEnum):
    """Why one task's outcome matters to another."""

    UPSTREAM = auto()
    UPSTREAM_SETUP = auto()
    """A setup that is directly upstream, for the rule that teardowns have."""
    SETUP = auto()
    """A setup further upstream, which must have succeeded."""
    SCOPE = auto()
    """Work between a teardown and its setups, which must be over."""
    SOURCE = auto()
    """It gives the values to map over."""


@dataclass(eq=False, repr=False, slots=True)
class Node:
    task_id: str
    spec: TaskSpec
    loop: GroupSpec | None
    mapped_groups: tuple[GroupSpec, ...]
    """Those around it, the outermost first."""
    expansion: Expansion | None
    """Its own map and those of its groups together. None if it is not mapped."""
    upstream: list[Node] = field(default_factory=list)
    downstream: list[Node] = field(default_factory=list)

    priority: int = 1
    decides_run: bool = False
    """Whether the run fails if it does."""
    setups: list[Node] = field(default_factory=list)
    """Those whose scope it is in."""
    inputs: dict[Relation, list[Node]] = field(default_factory=dict)
    """The tasks of which every instance counts."""
    paired_inputs: dict[Relation, list[Node]] = field(default_factory=dict)
    """The tasks of its mapped group, of which only the instance with its own index counts."""
    paired_readers: list[Node] = field(default_factory=list)
    branchers: list[Node] = field(default_factory=list)
    """The tasks whose choice of a branch can skip it."""
    branch_targets: list[Node] = field(default_factory=list)

    @property
    def is_gate(self) -> bool:
        return bool(self.loop and self.loop.loop and self.loop.loop.gate_task_id == self.task_id)

    @property
    def teardowns(self) -> list[Node]:
        return [node for node in self.downstream if node.spec.is_teardown]

    def shares_loop(self, other: Node) -> bool:
        return self.loop is not None and self.loop is other.loop

    def shared_groups(self, other: Node) -> int:
        """How many mapped groups hold both."""
        pairs = zip(self.mapped_groups, other.mapped_groups, strict=False)
        return sum(mine is theirs for mine, theirs in pairs)

    def shares_indexes(self, other: Node) -> bool:
        """Whether both are directly in one mapped group, and so have the same instances."""
        mine, theirs = self.mapped_groups, other.mapped_groups
        return bool(mine and theirs) and mine[-1] is theirs[-1]

    def inputs_as(self, relation: Relation) -> list[Node]:
        return [*self.inputs.get(relation, ()), *self.paired_inputs.get(relation, ())]
