"""When the scheduler takes its next step."""

import asyncio
from collections.abc import Callable
from datetime import datetime

# The loop's clock stands still while a laptop sleeps, and does not follow a clock that is set.
_LONGEST_SLEEP_SECONDS = 5.0


class Alarm:
    """Silent until it is started, so that a simulation can take the steps itself."""

    def __init__(self, ring: Callable[[], None], clock: Callable[[], datetime]) -> None:
        self._ring = ring
        self._clock = clock
        self._loop: asyncio.AbstractEventLoop | None = None
        self._soon: asyncio.Handle | None = None
        self._later: asyncio.Handle | None = None

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.ring_soon()

    def stop(self) -> None:
        self._loop = None
        self._cancel()

    def ring_soon(self) -> None:
        """On the loop's next turn, so that what arrives together is one batch."""
        if self._loop and not self._soon:
            self._soon = self._loop.call_soon(self._go_off)

    def ring_from_any_thread(self) -> None:
        if loop := self._loop:
            loop.call_soon_threadsafe(self.ring_soon)

    def ring_at(self, moment: datetime | None) -> None:
        if self._loop and moment:
            delay = min((moment - self._clock()).total_seconds(), _LONGEST_SLEEP_SECONDS)
            self._later = self._loop.call_later(delay, self._go_off)

    def _go_off(self) -> None:
        self._cancel()
        self._ring()

    def _cancel(self) -> None:
        for handle in filter(None, (self._soon, self._later)):
            handle.cancel()
        self._soon = self._later = None
