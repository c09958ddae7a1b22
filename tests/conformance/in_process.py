"""A program that runs recorded Dags with `dag.test()`. It takes SUITE FOLDER OUTPUT DAG_ID..."""

import pickle
import sys
from datetime import datetime
from pathlib import Path

from airflow.models import DagBag
from msgspec import msgpack

from dexaflow.testing.inline_run import forget_history
from tests.conformance.outcomes import InstanceKey, Outcome, stable_xcoms
from tests.conformance.recordings import Suite, load


def ending(dag, recording):
    date = recording.logical_date and datetime.fromisoformat(recording.logical_date)
    forget_history()
    run = dag.test(run_conf=recording.conf, logical_date=date)
    outcomes = {
        InstanceKey(each.task_id, each.map_index, each.iteration): Outcome(
            each.state and each.state.value,
            each.try_number,
            stable_xcoms({key: msgpack.decode(xcom.value) for key, xcom in each._xcoms.items()}),
            each.rendered_map_index,
        )
        for each in run.get_task_instances()
    }
    return run.state.value, outcomes


if __name__ == "__main__":
    suite, folder, output, *dag_ids = sys.argv[1:]
    recordings, bag = load(Suite(suite)), DagBag(folder)
    assert bag.import_errors == {}
    ended = {dag_id: ending(bag.get_dag(dag_id), recordings[dag_id]) for dag_id in dag_ids}
    Path(output).write_bytes(pickle.dumps(ended))
