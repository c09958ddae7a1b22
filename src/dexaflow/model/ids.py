"""Ids that sort by age, so that new rows lie together in an index."""

from datetime import datetime
from random import Random
from uuid import UUID

_VERSION_AND_VARIANT = 0x7 << 76 | 0b10 << 62


class Ids:
    """Makes version 7 UUIDs. A seeded generator makes a simulation repeatable."""

    def __init__(self, random: Random | None = None) -> None:
        self._random = random or Random()
        self._last_tick = 0

    def new(self, now: datetime) -> UUID:
        """An id greater than every earlier one of this maker, even if the clock went back."""
        self._last_tick = max(self._last_tick + 1, int(now.timestamp() * 1000) << 12)
        milliseconds, count = divmod(self._last_tick, 1 << 12)
        return UUID(
            int=milliseconds << 80
            | count << 64
            | _VERSION_AND_VARIANT
            | self._random.getrandbits(62)
        )
