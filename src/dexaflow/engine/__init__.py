"""Decides: `(state, event, now)` gives changes and instructions. It has no I/O and no clock.

`graph` is what follows from a Dag's shape, and `memory` what is held between events. The rules
are in `runs`, `tasks`, `executions` and `operating`, as functions of the `World`. `automation`
makes the runs that nobody triggers, at the times that `timetables` works out.
"""

from dexaflow.engine.engine import Engine, Step

__all__ = ["Engine", "Step"]
