"""Calls the listeners' hooks on assets and import errors, with the objects that Airflow gives."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from airflow.listeners.types import AssetEvent
from airflow.sdk.listener import get_listener_manager
from airflow.serialization.definitions.assets import SerializedAsset, SerializedAssetAlias
from msgspec import structs

from dexaflow.model.assets import Asset, AssetAlias
from dexaflow.model.listeners import (
    AliasCreated,
    AssetCreated,
    AssetNews,
    EventEmitted,
    Hook,
    ImportFailed,
    TellListeners,
)


def tell(job: TellListeners, dags_folder: str) -> None:
    """Raises the first error of a listener, once all the news has been told."""
    hooks, errors = get_listener_manager().hook, []
    for hook, arguments in (call for news in job.news for call in _calls(news, dags_folder)):
        try:
            if listeners := getattr(hooks, hook, None):
                listeners(**arguments)
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _calls(news: AssetNews | ImportFailed, folder: str) -> Iterator[tuple[Hook, dict[str, Any]]]:
    match news:
        case AssetCreated(asset):
            yield Hook.ASSET_CREATED, {"asset": _asset(asset)}
        case AliasCreated(alias):
            yield Hook.ALIAS_CREATED, {"asset_alias": _alias(alias)}
        case EventEmitted(asset=asset, source_aliases=aliases):
            theirs = {"asset": _asset(asset), "source_aliases": list(map(_alias, aliases))}
            yield Hook.ASSET_CHANGED, {"asset": theirs["asset"]}
            yield Hook.EVENT_EMITTED, {"asset_event": AssetEvent(**structs.asdict(news) | theirs)}
        case ImportFailed(file, message, is_new):
            hook = Hook.NEW_IMPORT_ERROR if is_new else Hook.EXISTING_IMPORT_ERROR
            yield hook, {"filename": str(Path(folder, file)), "stacktrace": message}


def _asset(asset: Asset) -> Any:
    return SerializedAsset(asset.name, asset.uri, asset.group, asset.extra, watchers=[])


def _alias(alias: AssetAlias) -> Any:
    return SerializedAssetAlias(alias.name, alias.group)
