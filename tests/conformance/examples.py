"""Airflow's own example Dags, which are read from the installed packages and never copied.

Each is recorded, unless `LEFT_OUT` gives the reason why not.
"""

from importlib.util import find_spec
from pathlib import Path

from tests.conformance.recordings import Tag

# A Wednesday, after every example's start date. One of them sleeps for an hour at weekends.
LOGICAL_DATE = "2026-01-14T00:00:00Z"

CONF = {"example_params_ui_tutorial": {"required_field": "something to say"}}

TAGS = {
    "example_external_task": [Tag.OTHER_DAG],
    "example_trigger_controller_dag": [Tag.OTHER_DAG],
    "example_python_decorator": [Tag.PACKAGE_INDEX],
    "example_python_operator": [Tag.PACKAGE_INDEX],
    "tutorial_taskflow_api_virtualenv": [Tag.PACKAGE_INDEX],
}

LEFT_OUT = {
    "child_dag": "runs as part of example_external_task",
    "example_asset_sensor": "waits for asset events that no example sends",
    "example_branch_datetime_operator_2": "branches on the time of day",
    "example_branch_operator": "branches at random",
    "example_branch_python_operator_decorator": "branches at random",
    "example_dag_decorator": "calls a web service",
    "example_deadline_alert": "sleeps for a minute",
    "example_external_task_marker_child": "waits ten minutes for a group that does not exist",
    "example_hitl_conditional_branch": "waits for a person",
    "example_hitl_operator": "waits for a person",
    "example_hitl_request_input": "waits for a person",
    "example_retry_policy": "calls a web service",
    "example_sensors": "waits on the time of day, and on a fixed path in /tmp",
    "example_time_delta_sensor_async": "waits for 30 seconds",
    "example_weekday_branch_operator": "branches on today's weekday",
    "read_asset_event": "depends on which other examples ran before it",
    "read_asset_event_from_classic": "depends on which other examples ran before it",
    "tutorial_objectstorage": "calls a web service and an object store",
}


def example_folders() -> list[Path]:
    """Where the examples are installed. Finding them does not import Airflow."""
    airflow = Path(find_spec("airflow").origin).parent
    return [airflow / "example_dags", airflow / "providers" / "standard" / "example_dags"]
