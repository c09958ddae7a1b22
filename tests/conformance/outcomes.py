"""How a run ended, in a form that two engines can be compared by."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import msgspec

_NAME = re.compile(r"(?P<task_id>[^#\[]+)(#(?P<iteration>\d+))?(\[(?P<map_index>\d+)\])?")


class InstanceKey(NamedTuple):
    """Which task instance of a run. As text, `refine.step#2[0]` is iteration 2, map index 0."""

    task_id: str
    map_index: int = -1
    iteration: int = 0
    """Of the enclosing loop, counted from one. Zero outside a loop."""

    @classmethod
    def parse(cls, name: str) -> Self:
        parts = _NAME.fullmatch(name)
        assert parts, f"{name!r} does not name a task instance"
        return cls(parts["task_id"], int(parts["map_index"] or -1), int(parts["iteration"] or 0))

    def __str__(self) -> str:
        iteration = f"#{self.iteration}" if self.iteration else ""
        map_index = f"[{self.map_index}]" if self.map_index >= 0 else ""
        return f"{self.task_id}{iteration}{map_index}"


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True):
    """How one task instance ended."""

    state: str | None
    tries: int = 0
    """Airflow's `try_number`: zero if the instance was never scheduled."""
    xcoms: dict[str, Any] = {}
    """Those of the last try, as the SDK serialised them."""
    label: str | None = None
    """What `map_index_template` rendered."""


ALL_FIELDS = Outcome.__struct_fields__


def stable_xcoms(xcoms: Mapping[str, Any]) -> dict[str, Any]:
    """XComs without what differs between two runs on Airflow itself."""
    # An extra link holds the server's address.
    stable = {key: xcoms[key] for key in sorted(xcoms) if not key.startswith("_link_")}
    if choice := stable.get("skipmixin_key"):
        # A branch lists task ids in the order of a set.
        stable["skipmixin_key"] = {verb: sorted(task_ids) for verb, task_ids in choice.items()}
    return stable


def differences(
    expected: Mapping[InstanceKey, Outcome],
    actual: Mapping[InstanceKey, Outcome],
    fields: Iterable[str] = ALL_FIELDS,
) -> list[str]:
    """One line for each way in which `actual` departs from what Airflow did."""
    lines = []
    for key in sorted(expected.keys() | actual.keys()):
        if key not in actual:
            lines.append(f"{key}: missing; on Airflow it is {expected[key].state}")
        elif key not in expected:
            lines.append(f"{key}: {actual[key].state}; Airflow has no such instance")
        else:
            theirs, ours = _facts(expected[key], fields), _facts(actual[key], fields)
            lines += [
                f"{key}: {fact} is {ours.get(fact, 'absent')}; "
                f"on Airflow {theirs.get(fact, 'absent')}"
                for fact in theirs | ours
                if theirs.get(fact) != ours.get(fact)
            ]
    return lines


def _facts(outcome: Outcome, fields: Iterable[str]) -> dict[str, str]:
    """Each compared value as JSON text, in which `1` and `true` differ and key order does not."""
    facts = {field: getattr(outcome, field) for field in fields}
    for key, value in stable_xcoms(facts.pop("xcoms", {})).items():
        facts[f"XCom {key!r}"] = value
    return {
        fact: msgspec.json.encode(value, order="sorted").decode() for fact, value in facts.items()
    }
