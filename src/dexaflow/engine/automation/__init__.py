"""All that happens by itself: schedules, assets, backfills, pausing and alerts.

`Automation` listens to the engine's hooks. Whatever might let a Dag have another run wakes that
Dag, and its turn comes in the same step, so nothing polls.
"""

from dexaflow.engine.automation.automation import Automation

__all__ = ["Automation"]
