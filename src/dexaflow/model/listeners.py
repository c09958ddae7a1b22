"""What plugins' listeners are told outside any run."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from msgspec import Struct

from dexaflow.model.assets import Asset, AssetAlias


class Hook(StrEnum):
    ASSET_CREATED = "on_asset_created"
    ALIAS_CREATED = "on_asset_alias_created"
    ASSET_CHANGED = "on_asset_changed"
    EVENT_EMITTED = "on_asset_event_emitted"
    NEW_IMPORT_ERROR = "on_new_dag_import_error"
    EXISTING_IMPORT_ERROR = "on_existing_dag_import_error"


class _News(Struct, frozen=True, tag=True):
    pass


class AssetCreated(_News, frozen=True):
    asset: Asset


class AliasCreated(_News, frozen=True):
    alias: AssetAlias


class EventEmitted(_News, frozen=True, kw_only=True):
    asset: Asset
    extra: dict[str, Any]
    source_dag_id: str | None
    source_task_id: str | None
    source_run_id: str | None
    source_map_index: int
    source_aliases: tuple[AssetAlias, ...]
    partition_key: str | None
    partition_date: datetime | None


class ImportFailed(_News, frozen=True):
    file: str
    message: str
    is_new: bool


AssetNews = AssetCreated | AliasCreated | EventEmitted


class TellListeners(Struct, frozen=True, tag=True):
    """A job for the runtime. It gives nothing."""

    news: tuple[AssetNews | ImportFailed, ...]
    file: str = ""
    """None is imported."""
