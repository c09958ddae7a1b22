"""Which replica leads.

The lease's time only says when another may take over. What keeps a former leader from writing is
the generation, which the database checks inside each of its transactions.
"""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from msgspec import structs

from dexaflow.model.leadership import Replica, Roster
from dexaflow.store import Store, StoreError, Transaction, leases

log = logging.getLogger("dexaflow.leadership")

LEASE_SECONDS = 4.0
_RENEW_SECONDS = 1.0
_EAGER_SECONDS = 0.1
_LONGEST_STALL_SECONDS = 60.0
"""A scheduler whose loop has not turned for this long is left to lose its lease."""


class NotLeaderError(StoreError):
    def __init__(self) -> None:
        super().__init__("The server has no leader just now. Try again in a few seconds.")


class Leadership:
    """It has a thread of its own, so that a long commit does not cost the lease."""

    def __init__(self, store: Store, replica: Replica) -> None:
        self.replica = replica
        self.roster = Roster()
        """As last seen. Any thread may read it."""
        self._store = store
        self._generation: int | None = None
        self._held_until = 0.0
        self._loop_turned_at = time.monotonic()
        self._is_failing = False
        self._news = asyncio.Event()

    @property
    def has_term(self) -> bool:
        """It has taken the lease, and has not resigned. The lease may have run out since."""
        return self._generation is not None

    @property
    def is_leading(self) -> bool:
        return self.has_term and time.monotonic() < self._held_until

    @property
    def other_leader(self) -> Replica | None:
        """Without its expiry, so that it stays equal for as long as it leads."""
        leader = self.roster.leader
        is_other = leader and leader.id != self.replica.id
        return structs.replace(leader, expires_at=0) if leader and is_other else None

    @property
    def others(self) -> list[Replica]:
        return [each for each in self.roster.replicas if each.id != self.replica.id]

    def guard(self, tx: Transaction) -> None:
        generation = self._generation
        if not (generation and self.is_leading and leases.is_held(tx, generation)):
            raise NotLeaderError

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            self._news.clear()
            with suppress(TimeoutError):  # the thread may be waiting for a database that is gone
                await asyncio.wait_for(self._news.wait(), _RENEW_SECONDS / 2)

    async def resign(self) -> None:
        """Call it when a term has ended, for whatever reason. Another may then begin."""
        generation, self._generation = self._generation, None
        if generation:
            await self._try(lambda tx: leases.renew(tx, generation, 0))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        must_stop, loop = threading.Event(), asyncio.get_running_loop()

        def campaign() -> None:
            while not must_stop.is_set():
                pause = self._tick()
                with suppress(RuntimeError):  # the loop may have closed first
                    loop.call_soon_threadsafe(self._hear)
                must_stop.wait(pause)

        thread = threading.Thread(target=campaign, name="leadership", daemon=True)
        thread.start()
        try:
            yield
        finally:
            must_stop.set()
            await asyncio.to_thread(thread.join, _RENEW_SECONDS)
            await self.resign()
            await self._try(lambda tx: leases.announce(tx, self.replica, 0))

    def _hear(self) -> None:
        self._loop_turned_at = time.monotonic()
        self._news.set()

    def _tick(self) -> float:
        """Gives the pause before the next."""
        if time.monotonic() - self._loop_turned_at > _LONGEST_STALL_SECONDS:
            return _RENEW_SECONDS
        try:
            with self._store.transaction() as tx:
                self._compete(tx)
        except Exception as error:
            if not self._is_failing:
                log.error("%s", error, exc_info=not isinstance(error, StoreError))
            self._is_failing = True
            return _RENEW_SECONDS / 2
        if self._is_failing:
            log.info("The database answers again.")
        self._is_failing = False
        return min(self.roster.seconds_left + _EAGER_SECONDS, _RENEW_SECONDS)

    def _compete(self, tx: Transaction) -> None:
        # Read before the database is asked, so that the lease ends here before it ends there.
        until = time.monotonic() + LEASE_SECONDS
        leases.announce(tx, self.replica, LEASE_SECONDS + _RENEW_SECONDS)
        if generation := self._generation:
            self._held_until = until if leases.renew(tx, generation, LEASE_SECONDS) else 0
        self.roster = leases.roster(tx)
        is_free = not generation and not self.roster.seconds_left
        if is_free and (taken := leases.take(tx, self.replica.id, LEASE_SECONDS)):
            leases.forget_expired(tx)
            self.roster = leases.roster(tx)
            self._held_until, self._generation = until, taken

    async def _try(self, write: Callable[[Transaction], object]) -> None:
        """What it says would come true anyway, with time."""

        def attempt() -> None:
            with suppress(StoreError), self._store.transaction() as tx:
                write(tx)

        await asyncio.to_thread(attempt)
