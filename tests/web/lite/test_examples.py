import pytest

from tests.support.waiting import eventually


def test_all_examples_load_and_only_the_one_on_a_clock_starts_paused(lite):
    dags = lite.get("dags", owners="examples")["dags"]

    assert {dag["dag_id"]: dag["is_paused"] for dag in dags} == {
        "count_stock": False,
        "greeting": False,
        "heartbeat": True,
        "reorder": False,
        "weather_etl": False,
        "word_counts": False,
    }


@pytest.mark.parametrize(
    ("dag_id", "conf", "task_id", "line"),
    [
        ("weather_etl", {}, "report", "The warmest station is valley, at 15.2 °C"),
        ("word_counts", {}, "publish", "The commonest word is 'the', 5 times"),
        ("word_counts", {"threshold": 27}, "wait_for_more", "Too few words so far"),
        ("greeting", {"name": "$(Ada)", "language": "Italian"}, "say", "Ciao, $(Ada)! This is"),
    ],
)
def test_an_example_runs(lite, dag_id, conf, task_id, line):
    run = lite.trigger(dag_id, conf=conf)

    assert lite.finish(run) == "success"
    eventually(lambda: line in lite.log(run, task_id))


def test_counting_stock_starts_the_reorder(lite):
    lite.trigger("count_stock")

    run = first_run(lite, "reorder")
    assert lite.finish(run) == "success"
    eventually(lambda: "Ordering: hinges, washers" in lite.log(run, "order"))


def test_the_heartbeat_runs_once_it_is_switched_on(lite):
    lite.send("PATCH", "dags/heartbeat", {"is_paused": False})
    try:
        run = first_run(lite, "heartbeat")
        assert lite.finish(run) == "success"
        eventually(lambda: "on try 2" in lite.log(run, "ping", try_number=2))
    finally:
        lite.send("PATCH", "dags/heartbeat", {"is_paused": True})


def first_run(lite, dag_id):
    runs = eventually(lambda: lite.get(f"dags/{dag_id}/dagRuns")["dag_runs"])
    return f"dags/{dag_id}/dagRuns/{runs[0]['dag_run_id']}"
