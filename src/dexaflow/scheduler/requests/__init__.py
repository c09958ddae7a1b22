"""The real answer to each request that a task can make, one module for each subject."""

from dexaflow.scheduler.requests import assets, inputs, instances, runs, secrets, task_state, xcoms
from dexaflow.scheduler.requests.dispatch import Caller, answer, perform

__all__ = [
    "Caller",
    "answer",
    "assets",
    "inputs",
    "instances",
    "perform",
    "runs",
    "secrets",
    "task_state",
    "xcoms",
]
