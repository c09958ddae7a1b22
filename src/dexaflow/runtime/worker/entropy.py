"""Keeps random values as they would be if each task had imported the file for itself.

A generator that the file seeded starts each task in the same state. Every other one is seeded
afresh. If the file's own code drew from an unseeded source, its import cannot be shared at all.
"""

import os
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from dexaflow.runtime.sdk_patches import replaced


class Entropy:
    def __init__(self, on_draw: Callable[[], None], after: "Entropy | None") -> None:
        """`on_draw` is called from within whatever takes entropy from the system."""
        self.drew_unseeded = False
        self._on_draw = on_draw
        self._unseeded: dict[int, random.Random] = dict(after._unseeded) if after else {}
        self._state_at_start = random.getstate()
        self._seeded_state: tuple[Any, ...] | None = None
        self._is_seeded: bool = bool(after and after._is_seeded)
        self._watching = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        urandom, seed_one, seed_global = os.urandom, random.Random.seed, random.seed

        def noted_urandom(size: int) -> bytes:
            if self._watching:
                self._on_draw()
            return urandom(size)

        def noted_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            seed_one(generator, a, version)
            self._unseeded.pop(id(generator), None)
            if a is None:
                self._on_draw()
                self._unseeded[id(generator)] = generator

        def noted_global_seed(a: Any = None, version: int = 2) -> None:
            if self._watching:
                self._check_global()
                self._is_seeded = a is not None
            seed_global(a, version)
            if self._watching:
                self._state_at_start = random.getstate()

        self._watching = True
        with ExitStack() as stack:
            stack.enter_context(replaced(os, "urandom", noted_urandom))
            stack.enter_context(replaced(random, "_urandom", noted_urandom))
            stack.enter_context(replaced(random.Random, "seed", noted_seed))
            stack.enter_context(replaced(random, "seed", noted_global_seed))
            yield
        self._watching = False
        self._check_global()
        self._seeded_state = random.getstate() if self._is_seeded else None
        self.drew_unseeded |= _numpy_has_drawn_unseeded()

    def after_fork(self) -> None:
        """Python has just reseeded the global generator, and no other."""
        if self._seeded_state:
            random.setstate(self._seeded_state)
        for generator in self._unseeded.values():
            generator.seed()
        if generator := _unseeded_numpy_generator():
            # Unlike `numpy.random.seed()`, this leaves it known as unseeded to a later watch.
            generator.__init__()

    def _check_global(self) -> None:
        if not self._is_seeded and random.getstate() != self._state_at_start:
            self.drew_unseeded = True


def _unseeded_numpy_generator() -> Any:
    """`numpy.random.seed` takes the seed sequence from the global generator."""
    numpy_random = sys.modules.get("numpy.random")
    generator = numpy_random and numpy_random.mtrand._rand._bit_generator
    return generator if generator and generator._seed_seq is not None else None


def _numpy_has_drawn_unseeded() -> bool:
    if not (generator := _unseeded_numpy_generator()):
        return False
    now, new = generator.state["state"], type(generator)(generator._seed_seq).state["state"]
    return repr(now) != repr(new)
