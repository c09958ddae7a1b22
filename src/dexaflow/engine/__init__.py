"""Decides: `(state, event, now)` gives changes and instructions. It has no I/O and no clock.

`graph` is what follows from a Dag's shape, and `memory` what is held between events. The rules
are in `runs`, `tasks`, `executions` and `operating`, as functions of the `World`.
"""

from dexaflow.engine.engine import Engine, Step

__all__ = ["Engine", "Step"]
