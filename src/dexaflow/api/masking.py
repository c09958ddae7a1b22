"""Keeping secrets out of what people read."""

from typing import Any

from dexaflow.model.masking import MASK, is_sensitive
from dexaflow.model.settings import Settings


def masked(value: Any, settings: Settings, also: tuple[str, ...] = ()) -> Any:
    """A JSON value without what lies under a sensitive key, or under one of `also`."""
    if isinstance(value, list):
        return [masked(item, settings, also) for item in value]
    if isinstance(value, dict):
        return {
            key: MASK
            if item is not None and (key in also or is_sensitive(key, settings))
            else masked(item, settings, also)
            for key, item in value.items()
        }
    return value
