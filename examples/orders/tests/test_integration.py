"""Whole runs, on the real data."""

import json
from unittest import mock

import pytest
from orders import dag


@pytest.fixture
def output(tmp_path, airflow_variables):
    airflow_variables["orders_output"] = str(tmp_path)
    return tmp_path


def test_a_region_is_summarised(output):
    run = dag.test(run_conf={"region": "north"})

    assert run.state == "success"
    assert json.loads((output / "summary_north.json").read_text()) == {
        "region": "north",
        "orders": 3,
        "revenue": {"kettle": 73.5, "mug": 25.5},
    }


def test_a_full_disk_is_tried_three_times(output):
    with mock.patch("orders.Path.write_text", side_effect=OSError("No space left")):
        run = dag.test()

    [failed] = run.get_task_instances(state="failed")
    assert (run.state, failed.task_id, failed.try_number) == ("failed", "publish", 3)
