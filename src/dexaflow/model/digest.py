"""A text and a hash of a spec that are the same for each import of an unchanged file."""

import hashlib
import re

from msgspec import json, structs

from dexaflow.model.spec import DagSpec

_ADDRESS = rb" at 0x[0-9a-f]+"
_CLOCK_READING = rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\.\d{3,}"
"""People write whole seconds. A moment with a fraction comes from `now()`."""
_HASH_OF_PATH = rb"unusual_prefix_[0-9a-f]{40}_"
"""In the name of a Dag file's module. It differs for each place where a bundle is unpacked."""
_UNSTABLE = re.compile(b"|".join([_ADDRESS, _CLOCK_READING, _HASH_OF_PATH]))


def digest(spec: DagSpec) -> str:
    return hashlib.sha256(stable_json(spec)).hexdigest()


def stable_json(spec: DagSpec) -> bytes:
    """Tasks that were declared from a set come in any order, so their order does not count.

    Nor does that of a task's template fields, which some operators of Airflow's make from a set.
    """
    tasks = (
        structs.replace(task, template_fields=tuple(sorted(task.template_fields)))
        for task in spec.tasks
    )
    ordered = structs.replace(
        spec,
        tasks=tuple(sorted(tasks, key=lambda task: task.task_id)),
        groups=tuple(sorted(spec.groups, key=lambda group: group.group_id)),
    )
    return _UNSTABLE.sub(b"", json.encode(ordered, order="deterministic"))
