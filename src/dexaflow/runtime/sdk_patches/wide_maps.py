"""Keeps the cost of a map in line with its width.

The SDK has each instance pull the whole list that it is one item of, and has a task that takes all
the results ask for them one by one. A custom XCom backend keeps both ways.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from msgspec import structs

from dexaflow.model.sdk.reads import GetXComListItem

_LARGEST_BATCH = 256
_QUICK = 0.01
"""A batch that came as quickly as this was of small values, and the next may be larger."""

_is_expanding = ContextVar("is_expanding", default=False)


class _Request:
    """Passes for one of the SDK's requests."""

    type = GetXComListItem.__name__

    def __init__(self, request: GetXComListItem) -> None:
        self._request = request

    def model_dump(self) -> dict[str, Any]:
        return {"type": self.type, **structs.asdict(self._request)}


class _RemoteList(Sequence[Any]):
    """The SDK takes only its length and one item, so a task's own code never sees it."""

    def __init__(self, request: GetXComListItem, length: int, item: Any) -> None:
        self._request, self._length, self._item = request, length, item

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        from airflow.sdk.serde import deserialize

        if not -self._length <= index < self._length:
            raise IndexError("list index out of range")
        if (index - self._request.index) % self._length == 0:
            return deserialize(self._item)
        return deserialize(_ask(structs.replace(self._request, index=index))[1])


def fetch_items_singly() -> None:
    from airflow.sdk.definitions._internal import expandinput
    from airflow.sdk.definitions.xcom_arg import PlainXComArg, _MapResult

    if _has_custom_backend():
        return
    pull_whole = PlainXComArg.resolve

    def resolve(argument: Any, context: Any) -> Any:
        if _is_expanding.get() and _is_one_value(argument):
            ti = context["ti"]
            request = GetXComListItem(
                dag_id=ti.dag_id,
                run_id=ti.run_id,
                task_id=argument.operator.task_id,
                key=argument.key,
                index=ti.map_index,
            )
            if found := _ask(request):
                return _RemoteList(request, *found)
        return pull_whole(argument, context)

    PlainXComArg.resolve = resolve
    for kind in (expandinput.DictOfListsExpandInput, expandinput.ListOfDictsExpandInput):
        kind.resolve = _expanding(kind.resolve, _has_outputs_to_index)
    # This calls the functions that users give to `map`.
    _MapResult.__getitem__ = _expanding(_MapResult.__getitem__, lambda _: False)


def fetch_sequences_in_batches() -> None:
    from airflow.sdk.execution_time.lazy_sequence import LazyXComSequence

    def in_batches(sequence: Any) -> Iterator[Any]:
        start, size = 0, 1
        while True:
            began = time.monotonic()
            batch = sequence[start : start + size]
            was_quick = time.monotonic() - began < _QUICK
            yield from batch
            if len(batch) < size:
                return
            start += size
            size = min(size * 4, _LARGEST_BATCH) if was_quick else max(size // 2, 1)

    if not _has_custom_backend():
        LazyXComSequence.__iter__ = in_batches


def _expanding(
    method: Callable[[Any, Any], Any], is_expanding: Callable[[Any], bool]
) -> Callable[[Any, Any], Any]:
    def flagged(owner: Any, argument: Any) -> Any:
        token = _is_expanding.set(is_expanding(owner))
        try:
            return method(owner, argument)
        finally:
            _is_expanding.reset(token)

    return flagged


def _has_outputs_to_index(expand_input: Any) -> bool:
    """In `expand_kwargs([a, b])` the outputs are the items, and are needed whole."""
    from airflow.sdk import XComArg

    return isinstance(expand_input.value, dict | XComArg)


def _is_one_value(argument: Any) -> bool:
    from airflow.sdk.definitions._internal.loop import get_enclosing_loop

    source = argument.operator
    return not (
        source.is_mapped or source.get_closest_mapped_task_group() or get_enclosing_loop(source)
    )


def _ask(request: GetXComListItem) -> Any:
    from airflow.sdk.execution_time import task_runner

    return task_runner.SUPERVISOR_COMMS.send(_Request(request)).value


def _has_custom_backend() -> bool:
    from airflow.sdk.bases.xcom import BaseXCom
    from airflow.sdk.execution_time.xcom import XCom

    return XCom is not BaseXCom
