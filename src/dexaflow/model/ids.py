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


def number_of(id: UUID) -> int:
    """For where Airflow's API has an integer. It is the id's time and count, in 53 bits."""
    return (id.int >> 80) << 12 | (id.int >> 64) & 0xFFF


def ids_numbered(number: int) -> tuple[UUID, UUID]:
    """The least and the greatest id that could have this number."""
    milliseconds, count = divmod(number % (1 << 60), 1 << 12)
    least = milliseconds << 80 | count << 64 | _VERSION_AND_VARIANT
    return UUID(int=least), UUID(int=least | (1 << 62) - 1)
