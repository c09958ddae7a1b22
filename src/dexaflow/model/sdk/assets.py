"""What a task or a watcher can ask about assets, and change in their state store."""

from datetime import datetime
from typing import Any
from uuid import UUID

from msgspec import Struct


class _Request(Struct, frozen=True, tag=True, kw_only=True):
    pass


class AssetRequest(_Request, frozen=True, kw_only=True):
    """About one asset: the active one of this name or URI, or the one that has both."""

    name: str | None = None
    uri: str | None = None


class GetAssetByName(AssetRequest, frozen=True):
    pass


class GetAssetByUri(AssetRequest, frozen=True):
    pass


class GetAssetsByAlias(_Request, frozen=True):
    alias_name: str


class GetAssetEvents(AssetRequest, frozen=True, kw_only=True):
    alias_name: str | None = None
    after: datetime | None = None
    before: datetime | None = None
    limit: int | None = None
    ascending: bool = True
    partition_key: str | None = None
    partition_key_regexp_pattern: str | None = None
    extra: dict[str, str] | None = None


class GetAssetEventByAsset(GetAssetEvents, frozen=True):
    pass


class GetAssetEventByAssetAlias(GetAssetEvents, frozen=True):
    pass


class ValidateInletsAndOutlets(_Request, frozen=True):
    ti_id: UUID


class GetAssetState(AssetRequest, frozen=True):
    key: str


class GetAssetStateStoreByName(GetAssetState, frozen=True):
    pass


class GetAssetStateStoreByUri(GetAssetState, frozen=True):
    pass


AssetRead = (
    GetAssetByName
    | GetAssetByUri
    | GetAssetsByAlias
    | GetAssetEventByAsset
    | GetAssetEventByAssetAlias
    | ValidateInletsAndOutlets
    | GetAssetStateStoreByName
    | GetAssetStateStoreByUri
)


class SetAssetState(AssetRequest, frozen=True):
    key: str
    value: Any


class SetAssetStateStoreByName(SetAssetState, frozen=True):
    pass


class SetAssetStateStoreByUri(SetAssetState, frozen=True):
    pass


class DeleteAssetState(AssetRequest, frozen=True):
    key: str | None = None
    """None for all of the asset's entries."""


class DeleteAssetStateStoreByName(DeleteAssetState, frozen=True):
    pass


class DeleteAssetStateStoreByUri(DeleteAssetState, frozen=True):
    pass


class ClearAssetStateStoreByName(DeleteAssetState, frozen=True):
    pass


class ClearAssetStateStoreByUri(DeleteAssetState, frozen=True):
    pass


AssetWrite = (
    SetAssetStateStoreByName
    | SetAssetStateStoreByUri
    | DeleteAssetStateStoreByName
    | DeleteAssetStateStoreByUri
    | ClearAssetStateStoreByName
    | ClearAssetStateStoreByUri
)
