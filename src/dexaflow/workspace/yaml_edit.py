"""Changing one entry of a YAML file that people also edit, and leaving every other line alone."""

import textwrap
from collections.abc import Sequence
from typing import Any

import yaml


def with_entry(text: str, keys: Sequence[str], value: Any) -> str:
    """`text` with the entry at `keys` set to `value`, or removed if that is `None`."""
    *above, key = keys
    lines = f"{text.rstrip()}\n".split("\n")
    mapping, plain = yaml.compose(text), yaml.safe_load(text)
    for name in above:
        mapping = _entries(mapping).get(name, (None, None))[1]
        plain = (plain or {}).get(name)
    entries = _entries(mapping)
    is_emptied = value is None and entries.keys() == {key}
    if not isinstance(mapping, yaml.MappingNode) or mapping.flow_style or is_emptied:
        # It has, or would be left with, no lines of its own, so it is written afresh.
        changed = {name: item for name, item in (plain or {}).items() if name != key}
        changed |= {} if value is None else {key: value}
        return with_entry(text, above, changed) if above else _dump(changed)

    first = last = _last_line(mapping) + 1
    if key in entries:
        first, last = entries[key][0].start_mark.line, _last_line(entries[key][1]) + 1
    indent = " " * mapping.start_mark.column
    new = [] if value is None else textwrap.indent(_dump({key: value}), indent).splitlines()
    return "\n".join([*lines[:first], *new, *lines[last:]])


def _entries(node: yaml.Node | None) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return {key.value: (key, value) for key, value in pairs}


def _last_line(node: yaml.Node) -> int:
    """A block's own end lies past the comments that follow it, which belong to what comes next."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        return _last_line(
            node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
        )
    return int(node.end_mark.line - (node.end_mark.column == 0))


def _dump(value: dict[str, Any]) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True)
