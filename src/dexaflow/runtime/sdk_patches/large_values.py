"""Spares a task the SDK's walks through a large XCom, where they change nothing."""

from typing import Any

_SCALARS = frozenset({str, int, float, bool})


def pass_scalars_through() -> None:
    """The SDK works out each number's and string's class name, only to find no serializer."""
    from airflow.sdk import serde

    serialize = serde.serialize
    plain = {kind for kind in _SCALARS if f"builtins.{kind.__name__}" not in serde._serializers}

    def quickly(o: Any, depth: int = 0) -> Any:
        is_plain = type(o) in plain and depth < serde.MAX_RECURSION_DEPTH
        return o if is_plain else serialize(o, depth)

    serde.serialize = quickly


def render_only_what_is_shown() -> None:
    """A rendered field keeps a few kilobytes, but the SDK first copies and masks all of it."""
    from airflow.sdk.configuration import conf
    from airflow.sdk.execution_time import task_runner

    render = task_runner._serialize_template_field

    def from_its_start(value: Any, name: str) -> Any:
        if type(value) not in (list, tuple, dict) or not value:
            return render(value, name)
        shown = conf.getint("core", "max_templated_field_length")
        start, left = _start_of(value, 2 * shown)
        if left < 0:
            # Masking may shorten it. If a longer start adds nothing, neither does the rest.
            longer, left = _start_of(value, 2 * (2 * shown - left))
            if left < 0 and (rendered := render(start, name)) == render(longer, name):
                return rendered
        return render(value, name)

    task_runner._serialize_template_field = from_its_start


def _start_of(value: Any, room: int) -> tuple[Any, int]:
    """Its first items, of at least so many characters, and the room that they have left."""
    if type(value) in (list, tuple):
        items = []
        for item in value:
            if room < 0:
                break
            start, room = _start_of(item, room - 1)
            items.append(start)
        return items, room
    if type(value) is dict and all(type(key) is str for key in value):
        keys = sorted(value)
        items, room = _start_of([value[key] for key in keys], room)
        return dict(zip(keys, items, strict=False)), room
    return value, room - (len(value) if type(value) is str else 1)
