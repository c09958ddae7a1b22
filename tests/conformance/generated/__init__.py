"""Random Dags, each of which ends the same way whatever order its tasks finish in.

A `Plan` says in plain data what a Dag's tasks do, so the engine can be tested on it without
processes. `source_of` turns plans into an ordinary Dag file.
"""

from tests.conformance.generated.generator import plan_for, recorded_plans
from tests.conformance.generated.plan import Act, Expansion, Kind, Plan, TaskPlan
from tests.conformance.generated.source import source_of, write_dag_files

__all__ = [
    "Act",
    "Expansion",
    "Kind",
    "Plan",
    "TaskPlan",
    "plan_for",
    "recorded_plans",
    "source_of",
    "write_dag_files",
]
