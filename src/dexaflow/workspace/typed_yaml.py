"""Reads a YAML file as a Struct, and reports everything that does not fit.

The wanted type decides what a scalar means, not YAML's guess. So where text is wanted,
`3.10` stays "3.10" and `no` stays "no".
"""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import inspect as types
from yaml import MappingNode, Node, ScalarNode, SequenceNode, YAMLError
from yaml.constructor import SafeConstructor

from dexaflow.model.pod_templates import AS_WRITTEN
from dexaflow.workspace.problems import InvalidFilesError, Problem, quoted, suggestion
from dexaflow.workspace.yaml_nodes import parse_yaml

T = TypeVar("T")
Place = tuple[str | int, ...]  # the keys and indexes that lead to a value

_type_info: Callable[[type], types.Type] = cache(types.type_info)


class Document(msgspec.Struct, Generic[T], frozen=True):
    value: T
    lines: dict[Place, int] = {}


def read_yaml(file: Path, kind: type[T]) -> Document[T]:
    document, problems = check_yaml(file, kind)
    if problems:
        raise InvalidFilesError(*problems)
    return document


def check_yaml(file: Path, kind: type[T]) -> tuple[Document[T], list[Problem]]:
    """What is right in the file, with defaults for the rest, and what is wrong in it.

    All of `kind`'s own fields must have defaults.
    """
    try:
        node = parse_yaml(file)
    except InvalidFilesError as error:
        return Document(kind()), list(error.problems)
    reader = _Reader(file)
    value = None if node is None or _is_null(node) else reader.read(node, _type_info(kind), ())
    problems = sorted(dict.fromkeys(reader.problems), key=lambda problem: problem.line or 0)
    return Document(kind() if value is None else value, reader.lines), problems


class _MismatchError(Exception):
    """Its argument says what the value must be."""


class _Reader:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.problems: list[Problem] = []
        self.lines: dict[Place, int] = {}

    def read(self, node: Node, kind: types.Type, place: Place) -> Any:
        """The node's value, or None once its problem is noted."""
        self.lines.setdefault(place, node.start_mark.line + 1)
        try:
            return self._convert(node, kind, place)
        except _MismatchError as wanted:
            self._note(node, f"{_name(place)} must be {wanted}, not {_describe(node)}.")
            return None

    def _convert(self, node: Node, kind: types.Type, place: Place) -> Any:
        match kind:
            case types.UnionType():  # always `X | None`, and nulls never come here
                return self._convert(node, kind.types[0], place)
            case types.Metadata(extra=extra) if extra and AS_WRITTEN in extra:
                return _as_written(node)
            case types.Metadata():
                return self._explained(node, kind, place)
            case types.StructType():
                return self._struct(node, kind, place)
            case types.DictType():
                return self._dict(node, kind, place)
            case types.VarTupleType():
                if not isinstance(node, SequenceNode):
                    raise _MismatchError('a list, with "- " before each item')
                items = (
                    self.read(item, kind.item_type, (*place, index))
                    for index, item in enumerate(node.value)
                )
                return tuple(item for item in items if item is not None)
            case types.AnyType():
                return node  # the caller knows what to make of it
            case _:
                return _scalar(node, kind)

    def _explained(self, node: Node, kind: types.Metadata, place: Place) -> Any:
        """A title and examples say what is wanted better than a pattern does."""
        notes = kind.extra_json_schema or {}
        try:
            return self._convert(node, kind.type, place)
        except _MismatchError:
            if "title" not in notes:
                raise
            examples = " or ".join(map(quoted, notes["examples"]))
            raise _MismatchError(f"{notes['title']}, such as {examples}") from None

    def _struct(self, node: Node, kind: types.StructType, place: Place) -> Any:
        fields = {field.encode_name: field for field in kind.fields}
        values = {}
        for key, value in self._entries(node, place):
            if field := fields.get(key.value):
                if not _is_null(value):
                    values[field.name] = self.read(value, field.type, (*place, key.value))
            elif kind.forbid_unknown_fields:
                fix = _indentation_of(key.value, kind) or suggestion(key.value, fields)
                self._note(key, f"unknown key {quoted(key.value)}. {fix}")
        required = [field.name for field in kind.fields if field.required]
        for name in required:
            if name not in values:
                self._note(node, f'{_name(place)} needs a value for "{name}".')
        valid = {name: value for name, value in values.items() if value is not None}
        return kind.cls(**valid) if valid.keys() >= set(required) else None

    def _dict(self, node: Node, kind: types.DictType, place: Place) -> dict[str, Any]:
        values = {}
        for key, value in self._entries(node, place):
            name = self.read(key, kind.key_type, (*place, key.value))
            values[name] = self.read(value, kind.value_type, (*place, key.value))
        return {name: value for name, value in values.items() if None not in (name, value)}

    def _entries(self, node: Node, place: Place) -> Iterator[tuple[ScalarNode, Node]]:
        """A mapping's own entries, then those that `<<` brings in and it does not override."""
        if _is_null(node):
            return
        if not isinstance(node, MappingNode):
            raise _MismatchError('a mapping of "key: value" lines')
        seen: dict[str, int] = {}
        merged: list[Node] = []
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                self._note(key, f"a key in {_name(place)} must be text, not {_describe(key)}.")
            elif key.tag.endswith(":merge"):
                merged += value.value if isinstance(value, SequenceNode) else [value]
            elif key.value in seen:
                also = f"is also on line {seen[key.value]}"
                self._note(key, f"the key {quoted(key.value)} {also}. Keep one of them.")
            else:
                seen[key.value] = self.lines[*place, key.value] = key.start_mark.line + 1
                yield key, value
        for key, value in (entry for base in merged for entry in self._entries(base, place)):
            if key.value not in seen:
                seen[key.value] = key.start_mark.line + 1
                yield key, value

    def _note(self, node: Node, message: str) -> None:
        self.problems.append(Problem(self.file, node.start_mark.line + 1, message))


def _indentation_of(key: str, kind: types.StructType) -> str | None:
    """For a key that belongs one level further in."""
    for field in kind.fields:
        inner = field.type.type if isinstance(field.type, types.Metadata) else field.type
        if isinstance(inner, types.StructType) and key in (it.encode_name for it in inner.fields):
            return f'Indent it under "{field.encode_name}".'
    return None


def _as_written(node: Node) -> Any:
    if isinstance(node, MappingNode):
        with suppress(YAMLError, TypeError, ValueError):
            return msgspec.to_builtins(SafeConstructor().construct_document(node), str_keys=True)
    raise _MismatchError('a mapping of "key: value" lines, in plain YAML')


def _scalar(node: Node, kind: types.Type) -> object:
    text = node.value if isinstance(node, ScalarNode) else None
    match kind:
        case types.StrType():
            return _text(text, kind)
        case types.IntType() | types.FloatType():
            return _number(text or "", kind)
        case types.EnumType():
            choices = {member.value: member for member in kind.cls}
            if text not in choices:
                raise _MismatchError(" or ".join(map(quoted, choices)))
            return choices[text]
    raise TypeError(f"{kind} cannot be read from YAML")


def _text(text: str | None, kind: types.StrType) -> str:
    if text is None or "\0" in text or (kind.pattern and not re.fullmatch(kind.pattern, text)):
        raise _MismatchError("text")
    if kind.min_length and not text:
        raise _MismatchError("text that is not empty")
    if kind.max_length and len(text) > kind.max_length:
        raise _MismatchError(f"at most {kind.max_length} characters long")
    return text


def _number(text: str, kind: types.IntType | types.FloatType) -> float:
    whole = isinstance(kind, types.IntType)
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (whole and not number.is_integer()):
        raise _MismatchError("a whole number" if whole else "a number")
    if kind.ge is not None and number < kind.ge:
        raise _MismatchError(f"{kind.ge} or more")
    if kind.gt is not None and number <= kind.gt:
        raise _MismatchError(f"more than {kind.gt}")
    if kind.le is not None and number > kind.le:
        raise _MismatchError(f"at most {kind.le:,}")
    return int(number) if whole else number


def _is_null(node: Node) -> bool:
    return bool(node.tag == "tag:yaml.org,2002:null")


def _name(place: Place) -> str:
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    return quoted(steps[1:]) if place else "the file"


def _describe(node: Node) -> str:
    if isinstance(node, ScalarNode):
        return quoted(node.value)
    return "a list" if isinstance(node, SequenceNode) else "a mapping"
