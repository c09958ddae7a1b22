"""The loop: event, engine, commit, and only then answers and dispatch.

Everything that changes a run goes through one `Scheduler`, which owns its event loop: a slow
commit delays nothing but the next batch, and ways in call it from their own threads.

- `loop` is its interface, `turns` its steps, and `batch` the work of one transaction.
- `agents`, `inbound` and `requests/` handle what agents and their tasks say.
- `catalog/` loads Lite's Dags, and `deployments/` a server's. `leadership` elects its leader.
- `standalone` starts one for a single command, such as `dexaflow run`.
"""

from typing import TYPE_CHECKING, Any

from dexaflow.scheduler.observer import Observer

if TYPE_CHECKING:
    from dexaflow.scheduler.loop import Scheduler

__all__ = ["Observer", "Scheduler"]


def __getattr__(name: str) -> Any:
    """`standalone` starts an agent first, and only then pays for the engine and the store."""
    if name != "Scheduler":
        raise AttributeError(name)
    from dexaflow.scheduler.loop import Scheduler

    return Scheduler
