"""Every Dag has a recording, or a stated reason to have none."""

import json
import os
import subprocess
import sys

import pytest

from tests.conformance import examples
from tests.conformance.recordings import PROJECT, Suite, Tag, load

# In a process of its own, so that this one does not have to import Airflow.
LIST_DAGS = """
import json, sys
from pathlib import Path
from airflow.dag_processing.dagbag import DagBag

def tags_in(folder):
    bag = DagBag(folder)
    assert not bag.import_errors, bag.import_errors
    return {dag.dag_id: list(dag.tags) for dag in bag.dags.values()}

Path(sys.argv[1]).write_text(json.dumps({folder: tags_in(folder) for folder in sys.argv[2:]}))
"""


@pytest.fixture(scope="module")
def tags_by_folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    folders = [PROJECT / "dags", *examples.example_folders()]
    subprocess.run(
        [sys.executable, "-c", LIST_DAGS, home / "dags.json", *folders],
        env=os.environ | {"AIRFLOW_HOME": str(home), "PYTHONPATH": str(PROJECT / "plugins")},
        check=True,
    )
    return json.loads((home / "dags.json").read_text())


def test_every_written_dag_is_recorded_with_its_tags(tags_by_folder):
    written = tags_by_folder[str(PROJECT / "dags")]
    expected = {
        dag_id: sorted(tags) for dag_id, tags in written.items() if Tag.TRIGGERED not in tags
    }
    assert {dag_id: each.tags for dag_id, each in load(Suite.WRITTEN).items()} == expected


def test_every_example_is_either_recorded_or_left_out(tags_by_folder):
    folders = examples.example_folders()
    installed = [dag_id for folder in folders for dag_id in tags_by_folder[str(folder)]]
    assert sorted([*load(Suite.EXAMPLES), *examples.LEFT_OUT]) == sorted(installed)
