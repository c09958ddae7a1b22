"""Stepping from one moment of a schedule to the next: by a cron expression, or by a delta."""

from copy import copy
from datetime import UTC, datetime, time, timedelta, tzinfo
from functools import lru_cache
from math import ceil, prod
from typing import Any

from croniter import croniter
from dateutil.relativedelta import relativedelta, weekday

from dexaflow.model.timetable import Delta, Zone, time_zone

_LONGEST_CLOCK_CHANGE = timedelta(hours=2)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class NoLaterTickError(Exception):
    """A step such as `relativedelta(day=15)` leads nowhere once it has been taken."""


def wall_time(moment: datetime, zone: tzinfo) -> datetime:
    """What a clock in the zone shows at that moment."""
    return moment.astimezone(zone).replace(tzinfo=None, fold=0)


def moment_of(wall: datetime, zone: tzinfo) -> datetime:
    """One moment for any wall time: the second if it repeats, and shifted on if it is skipped."""
    return max(_readings(wall, zone))


def _readings(wall: datetime, zone: tzinfo) -> set[datetime]:
    """A wall time by the offsets before and after a clock change. Elsewhere they agree."""
    return {wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)}


@lru_cache(maxsize=4096)
def _parse(expression: str) -> croniter:
    return croniter(expression, _EPOCH)


class CronTicks:
    """The moments of a cron expression in a zone.

    An expression that names its hours fires once for each wall time, whatever the clocks do.
    One for every hour follows real time: it fires through both passes of a repeated hour.
    """

    def __init__(self, expression: str, zone: Zone) -> None:
        self.zone = time_zone(zone)
        self._cron = copy(_parse(expression))
        self._every_hour = self._cron.expanded[1] == ["*"]

    def after(self, moment: datetime) -> datetime:
        if self._every_hour:
            return self._nearest_real_tick(moment, +1)
        return moment_of(self._step(wall_time(moment, self.zone), +1), self.zone)

    def before(self, moment: datetime) -> datetime:
        if self._every_hour:
            return self._nearest_real_tick(moment, -1)
        wall = self._step(wall_time(moment, self.zone), -1)
        while (tick := moment_of(wall, self.zone)) >= moment:
            wall = self._step(wall, -1)
        return tick

    def at_or_after(self, moment: datetime) -> datetime:
        tick = self.after(moment)
        return moment if self.before(tick) == moment else tick

    def at_or_before(self, moment: datetime) -> datetime:
        tick = self.before(moment)
        return moment if self.after(tick) == moment else tick

    def outnumber(self, limit: int, earliest: datetime, latest: datetime) -> bool:
        """Whether there are surely more ticks than this. It steps by days, so that it is quick."""
        minutes, hours, _, _, _, *seconds = self._cron.expanded
        fields = [(minutes, 60), (hours, 24), *((field, 60) for field in seconds[:1])]
        each_day = prod(most if field == ["*"] else len(field) for field, most in fields)
        day, end = wall_time(earliest, self.zone).date(), wall_time(latest, self.zone).date()
        # With a tenth to spare, for the ticks that clock changes skip.
        for _ in range(ceil(1.1 * limit / each_day)):
            day = self._step(datetime.combine(day, time(23, 59, 59)), +1).date()
            if day >= end:
                return False
        return True

    def _step(self, wall: datetime, direction: int) -> datetime:
        step = self._cron.get_next if direction > 0 else self._cron.get_prev
        tick: datetime = step(datetime, start_time=wall)
        return tick

    def _nearest_real_tick(self, moment: datetime, direction: int) -> datetime:
        def lies_ahead(tick: datetime, of: datetime) -> bool:
            return (tick - of) * direction > timedelta()

        start = wall = wall_time(moment, self.zone)
        if len(_readings(wall, self.zone)) > 1:
            # In a repeated hour, a wall time that is behind us may be ahead on the other pass.
            wall -= _LONGEST_CLOCK_CHANGE * direction
        found: list[datetime] = []
        while True:
            wall = self._step(wall, direction)
            ticks = [
                tick
                for tick in _readings(wall, self.zone)
                if wall_time(tick, self.zone) == wall and lies_ahead(tick, moment)
            ]
            found += ticks
            if ticks and lies_ahead(wall, start):
                return min(found, key=lambda tick: abs(tick - moment))


def duration(delta: Delta) -> timedelta | relativedelta:
    """A delta as something that a datetime can be moved by."""
    if isinstance(delta, timedelta):
        return delta
    arguments: dict[str, Any] = delta.arguments
    return relativedelta(weekday=weekday(*delta.weekday) if delta.weekday else None, **arguments)


class DeltaTicks:
    """Steps of a fixed size, counted in UTC from wherever they start."""

    def __init__(self, delta: Delta) -> None:
        self._delta = duration(delta)

    def after(self, moment: datetime) -> datetime:
        if (tick := moment + self._delta) <= moment:
            raise NoLaterTickError
        return tick

    def before(self, moment: datetime) -> datetime:
        return moment - self._delta

    def at_or_after(self, moment: datetime) -> datetime:
        return moment

    def at_or_before(self, moment: datetime) -> datetime:
        return moment

    def floor(self, moment: datetime, anchor: datetime) -> datetime:
        """The last whole step: since 1970 if steps are of one length, or else since `anchor`."""
        if length := self._length():
            return moment - (moment - _EPOCH) % length
        while (following := self.after(anchor)) <= moment:
            anchor = following
        return anchor

    def _length(self) -> timedelta | None:
        delta = self._delta
        if isinstance(delta, timedelta):
            return delta
        if delta.months or delta.years:
            return None
        return timedelta(delta.days, delta.seconds, minutes=delta.minutes, hours=delta.hours)


Ticks = CronTicks | DeltaTicks
