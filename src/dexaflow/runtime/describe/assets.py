"""The SDK's assets as plain data.

Timetables imported from `airflow.timetables` hold `Serialized` twins of the SDK's classes.
"""

from collections.abc import Iterable
from typing import Any

from airflow.sdk.definitions import asset as sdk
from airflow.sdk.serde import serialize
from airflow.serialization.definitions import assets as core

from dexaflow.model.assets import (
    Asset,
    AssetAlias,
    AssetAll,
    AssetAny,
    AssetCondition,
    AssetLink,
    AssetNameRef,
    AssetUriRef,
    AssetWatcher,
)
from dexaflow.model.errors import UserError


def describe_links(ports: Iterable[Any] | None) -> tuple[AssetLink, ...]:
    """The assets among a task's inlets or outlets, which may also hold other lineage objects."""
    return tuple(link for port in ports or () if (link := _link(port)))


def describe_condition(condition: Any) -> AssetCondition:
    match condition:
        case sdk.AssetAll() | core.SerializedAssetAll():
            return AssetAll(tuple(map(describe_condition, condition.objects)))
        case sdk.AssetAny() | core.SerializedAssetAny():
            return AssetAny(tuple(map(describe_condition, condition.objects)))
    if link := _link(condition):
        return link
    raise UserError(f"A schedule's assets must be assets, aliases or references: {condition!r}")


def _link(port: Any) -> AssetLink | None:
    match port:
        case sdk.Asset() | core.SerializedAsset():
            watchers = tuple(map(_watcher, port.watchers))
            return Asset(port.name, port.uri, port.group, dict(port.extra), watchers)
        case sdk.AssetAlias() | core.SerializedAssetAlias():
            return AssetAlias(port.name, port.group)
        case sdk.AssetNameRef() | core.SerializedAssetNameRef():
            return AssetNameRef(port.name)
        case sdk.AssetUriRef() | core.SerializedAssetUriRef():
            return AssetUriRef(port.uri)
    return None


def _watcher(watcher: Any) -> AssetWatcher:
    trigger = watcher.trigger
    if isinstance(trigger, dict):
        # Slow to import, and loaded already by whatever encoded the trigger.
        from airflow.serialization.serialized_objects import BaseSerialization

        classpath = trigger["classpath"]
        kwargs = {k: BaseSerialization.deserialize(v) for k, v in trigger["kwargs"].items()}
    else:
        classpath, kwargs = trigger.serialize()
    return AssetWatcher(watcher.name, classpath, serialize(kwargs))
