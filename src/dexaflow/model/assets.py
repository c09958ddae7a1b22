"""Assets as a Dag file declares them: in a schedule, or as a task's inlets and outlets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field


class AssetKey(Struct, frozen=True, order=True):
    """What identifies an asset."""

    name: str
    uri: str


class AssetWatcher(Struct, frozen=True):
    """A trigger that is always running, and whose every event updates an asset."""

    name: str
    classpath: str
    kwargs: dict[str, Any]
    """Serialised by the SDK, as those of a deferred task are."""


class Asset(Struct, frozen=True, tag=True, omit_defaults=True):
    name: str
    uri: str
    group: str = "asset"
    extra: dict[str, Any] = field(default_factory=dict)
    watchers: tuple[AssetWatcher, ...] = ()

    @property
    def key(self) -> AssetKey:
        return AssetKey(self.name, self.uri)


class AssetAlias(Struct, frozen=True, tag=True):
    """Stands for the assets that tasks attach to it as they run."""

    name: str
    group: str = "asset"


class AssetNameRef(Struct, frozen=True, tag=True):
    """The asset of this name, wherever it is declared."""

    name: str


class AssetUriRef(Struct, frozen=True, tag=True):
    """The asset with this URI, wherever it is declared."""

    uri: str


class AssetAll(Struct, frozen=True, tag=True):
    """`a & b`, or a list of assets."""

    operands: tuple[AssetCondition, ...]


class AssetAny(Struct, frozen=True, tag=True):
    """`a | b`."""

    operands: tuple[AssetCondition, ...]


AssetLink = Asset | AssetAlias | AssetNameRef | AssetUriRef
AssetCondition = AssetLink | AssetAll | AssetAny


def links_of(condition: AssetCondition | None) -> Iterator[AssetLink]:
    """The leaves of a condition, from left to right."""
    if isinstance(condition, AssetAll | AssetAny):
        for operand in condition.operands:
            yield from links_of(operand)
    elif condition is not None:
        yield condition
