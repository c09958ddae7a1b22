"""The Dag loads, and has the shape that we mean."""


def test_every_file_loads(dag_bag):
    assert dag_bag.import_errors == {}
    assert dag_bag.dag_ids == ["orders"]


def test_publishing_comes_last_and_is_retried(dag_bag):
    [last] = dag_bag.get_dag("orders").leaves

    assert (last.task_id, last.retries) == ("publish", 2)
