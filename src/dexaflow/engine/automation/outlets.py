"""The asset events that a task's success stands for."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, convert, field, json

from dexaflow.engine.automation.asset_registry import AssetRegistry
from dexaflow.model.assets import Asset, AssetKey, AssetNameRef, AssetUriRef
from dexaflow.model.lineage import AssetRecord
from dexaflow.model.sdk.writes import SucceedTask


class Update(Struct, frozen=True):
    asset: AssetRecord
    extra: dict[str, Any] = field(default_factory=dict)
    partition_key: str | None = None
    aliases: tuple[str, ...] = ()


class _Outlet(Struct):
    type: str
    name: str | None = None
    uri: str | None = None


class _OutletEvent(Struct):
    """What the task put in `outlet_events`, or yielded as `Metadata`."""

    dest_asset_key: AssetKey
    extra: Any = None
    partition_key: str | None = None
    source_alias_name: str | None = None
    dest_asset_extra: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        """The SDK lets a task set any value, but gives only a dict to those who read it."""
        if not isinstance(self.extra, dict):
            self.extra = {} if self.extra is None else {"value": self.extra}


def updates_of(result: SucceedTask, registry: AssetRegistry) -> Iterator[Update]:
    outlets = convert(result.task_outlets or (), list[_Outlet])
    events = convert(result.outlet_events or (), list[_OutletEvent])
    direct = defaultdict(list)
    for event in events:
        if event.source_alias_name is None:
            direct[event.dest_asset_key].append(event)
    for link in dict.fromkeys(filter(None, map(_link, outlets))):
        if asset := registry.updatable(link):
            for event in direct[asset.key] or [_OutletEvent(asset.key)]:
                yield Update(asset, event.extra, event.partition_key)
    aliases = {outlet.name for outlet in outlets if outlet.type == "AssetAlias"}
    yield from _through_aliases([it for it in events if it.source_alias_name in aliases], registry)


def _link(outlet: _Outlet) -> AssetKey | AssetNameRef | AssetUriRef | None:
    match outlet:
        case _Outlet("Asset", str(name), str(uri)):
            return AssetKey(name, uri)
        case _Outlet("AssetNameRef", str(name)):
            return AssetNameRef(name)
        case _Outlet("AssetUriRef", _, str(uri)):
            return AssetUriRef(uri)
    return None


def _through_aliases(events: list[_OutletEvent], registry: AssetRegistry) -> Iterator[Update]:
    """The same update through several aliases is one event."""
    alike = defaultdict(list)
    for event in events:
        content = (event.dest_asset_key, event.dest_asset_extra, event.extra)
        alike[json.encode(content, order="sorted")].append(event)
    for group in alike.values():
        first, key = group[0], group[0].dest_asset_key
        aliases = tuple(sorted({str(event.source_alias_name) for event in group}))
        asset = registry.attach(
            Asset(key.name, key.uri, extra=first.dest_asset_extra or {}), aliases
        )
        yield Update(asset, first.extra, aliases=aliases)
