"""Slows the guessing of passwords."""

import time
from collections.abc import Callable, Hashable
from threading import Lock

_FREE_ATTEMPTS = 5
_FIRST_WAIT = 5.0
_LONGEST_WAIT = 900.0
_FORGET_AFTER = 3600.0
_MOST_KEYS = 10_000


class Throttle:
    """After a few attempts in a row, each must wait twice as long as the last."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._attempts: dict[Hashable, tuple[int, float]] = {}
        self._lock = Lock()

    def attempt(self, key: Hashable) -> float:
        """The seconds still to wait. Zero lets it through, and counts it until it `succeeded`."""
        with self._lock:
            now = self._clock()
            count, last = self._attempts.get(key, (0, now))
            if now - last > _FORGET_AFTER:
                count = 0
            if count >= _FREE_ATTEMPTS:
                pause = min(_FIRST_WAIT * 2 ** min(count - _FREE_ATTEMPTS, 16), _LONGEST_WAIT)
                if last + pause > now:
                    return last + pause - now
            self._attempts.pop(key, None)
            self._attempts[key] = (count + 1, now)
            if len(self._attempts) > _MOST_KEYS:
                del self._attempts[next(iter(self._attempts))]
            return 0

    def succeeded(self, key: Hashable) -> None:
        with self._lock:
            self._attempts.pop(key, None)
