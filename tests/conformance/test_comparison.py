import pytest

from tests.conformance.outcomes import InstanceKey, Outcome
from tests.conformance.recordings import Recording

FIRST, SECOND = InstanceKey("first"), InstanceKey("loop.second", map_index=0, iteration=2)
RECORDING = Recording(
    dag_id="sample",
    state="success",
    tasks={
        "first": Outcome("success", 1, {"return_value": {"a": 1, "b": 2}}),
        "loop.second#2[0]": Outcome("skipped"),
    },
)


def complaints(changes, state="success"):
    outcomes = {key: outcome for key, outcome in (RECORDING.outcomes | changes).items() if outcome}
    with pytest.raises(AssertionError) as failure:
        RECORDING.assert_matches(state, outcomes)
    return [line.strip() for line in str(failure.value).splitlines()[1:]]


def test_key_order_and_extra_links_make_no_difference():
    xcoms = {"return_value": {"b": 2, "a": 1}, "_link_Docs": "http://localhost"}
    RECORDING.assert_matches(
        "success", {FIRST: Outcome("success", 1, xcoms), SECOND: Outcome("skipped")}
    )


def test_every_difference_is_listed():
    assert complaints({SECOND: Outcome("failed", 2, {"rows": None})}, state="failed") == [
        "the run is failed; on Airflow success",
        'loop.second#2[0]: state is "failed"; on Airflow "skipped"',
        "loop.second#2[0]: tries is 2; on Airflow 0",
        "loop.second#2[0]: XCom 'rows' is null; on Airflow absent",
    ]


def test_missing_and_extra_instances_are_differences():
    assert complaints({FIRST: None, InstanceKey("first", 0): Outcome("success")}) == [
        "first: missing; on Airflow it is success",
        "first[0]: success; Airflow has no such instance",
    ]


def test_true_is_not_one():
    [line] = complaints({FIRST: Outcome("success", 1, {"return_value": {"a": True, "b": 2}})})
    assert line.endswith('is {"a":true,"b":2}; on Airflow {"a":1,"b":2}')


def test_only_the_chosen_fields_are_compared():
    outcomes = {FIRST: Outcome("success"), SECOND: Outcome("skipped", 5)}
    RECORDING.assert_matches("success", outcomes, fields=["state"])
