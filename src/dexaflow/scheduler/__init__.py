"""The loop: event, engine, commit, and only then answers and dispatch.

Everything that changes a run goes through one `Scheduler`, which owns its event loop: a slow
commit delays nothing but the next batch, and ways in call it from their own threads.
"""

from dexaflow.scheduler.loop import Scheduler
from dexaflow.scheduler.observer import Observer

__all__ = ["Observer", "Scheduler"]
