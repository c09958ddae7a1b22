"""Undoes what tasks do to the environment variables of a process that goes on after them."""

import os


class SavedEnviron:
    def __init__(self) -> None:
        self._saved = dict(_variables())

    def restore(self) -> None:
        for name in _variables().keys() - self._saved.keys():
            del os.environb[name]
        os.environb.update(self._saved.items() - _variables().items())


def _variables() -> dict[bytes, bytes]:
    """Going through `os.environ` itself would be a fifth of a short task's work."""
    return os.environ._data  # type: ignore[attr-defined,no-any-return]
