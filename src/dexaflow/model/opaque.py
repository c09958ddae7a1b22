"""Small values as text that a client hands back in a URL, such as cursors. None is signed."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import TypeVar

from msgspec import json

T = TypeVar("T")


def pack(value: object) -> str:
    return urlsafe_b64encode(json.encode(value)).decode().rstrip("=")


def unpack(text: str, shape: type[T]) -> T:
    """Raises `ValueError` for anything else."""
    try:
        return json.decode(urlsafe_b64decode(text + "=="), type=shape)
    except RecursionError:
        raise ValueError("nested too deeply") from None
