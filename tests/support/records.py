"""Records with every required field filled in."""

from datetime import UTC, datetime

from dexaflow.model.dag import Dag, Origin, Version
from dexaflow.model.ids import Ids
from dexaflow.model.run import Run, TaskInstance
from dexaflow.model.spec import DagSpec, TaskSpec
from dexaflow.model.states import TriggeredBy

NOW = datetime(2026, 3, 1, 12, 0, 0, 123456, tzinfo=UTC)
_ids = Ids()


def dag_and_version(dag_id="sales"):
    version = Version(
        id=_ids.new(NOW),
        dag_id=dag_id,
        number=1,
        digest="digest",
        created_at=NOW,
        origin=Origin(project="project", file="dag.py"),
        spec=DagSpec(dag_id=dag_id, tasks=(TaskSpec(task_id="load"),)),
        source="",
    )
    dag = Dag(
        dag_id=dag_id,
        version_id=version.id,
        project="project",
        file="dag.py",
        last_parsed_at=NOW,
        display_name=dag_id,
    )
    return dag, version


def run_of(version, run_id="run", **fields):
    required = {"triggered_by": TriggeredBy.TEST, "run_after": NOW}
    return Run(
        id=_ids.new(NOW),
        dag_id=version.dag_id,
        run_id=run_id,
        version_id=version.id,
        **required | fields,
    )


def try_of(run, task_id="load", **fields):
    return TaskInstance(
        id=_ids.new(NOW),
        dag_id=run.dag_id,
        run_id=run.run_id,
        task_id=task_id,
        version_id=run.version_id,
        updated_at=NOW,
        display_name=task_id,
        **fields,
    )
