"""Airflow's own generated client, which checks each answer against its models."""

import airflow_client.client as airflow
import pytest

from tests.support.waiting import eventually


@pytest.fixture
def client(lite):
    token = lite.api.headers["Authorization"].removeprefix("Bearer ")
    with airflow.ApiClient(airflow.Configuration(host=lite.url, access_token=token)) as client:
        yield client


def test_it_runs_a_dag_and_reads_what_happened(client):
    dags, runs = airflow.DAGApi(client), airflow.DagRunApi(client)
    instances = airflow.TaskInstanceApi(client)
    assert [dag.dag_id for dag in dags.get_dags(tags=["shop"]).dags] == ["orders"]
    assert dags.get_dag_details("orders").description == "Counts orders."
    assert airflow.TaskApi(client).get_tasks("orders").total_entries == 2

    run = runs.trigger_dag_run("orders", airflow.TriggerDAGRunPostBody(logical_date=None))
    key = ("orders", run.dag_run_id)
    eventually(lambda: runs.get_dag_run(*key).state == "success")
    assert instances.get_task_instances(*key).total_entries == 3
    xcom = airflow.XComApi(client).get_xcom_entry("orders", "count", key[1], "return_value", 1)
    assert xcom.to_dict()["value"] == 20
    log = instances.get_log_without_preload_content(*key, "extract", 1)
    assert b"reading [bold]orders" in log.read()

    clear = airflow.ClearTaskInstancesBody(dag_run_id=key[1], only_failed=False, dry_run=True)
    assert instances.post_clear_task_instances("orders", clear).total_entries == 3
    runs.delete_dag_run(*key)
    with pytest.raises(airflow.exceptions.NotFoundException):
        runs.get_dag_run(*key)


def test_it_keeps_variables_connections_and_pools(client):
    variables, pools = airflow.VariableApi(client), airflow.PoolApi(client)
    connections = airflow.ConnectionApi(client)
    variables.post_variable(airflow.VariableBody(key="official", value="yes"))
    assert variables.get_variable("official").value == "yes"
    body = airflow.ConnectionBody(connection_id="official", conn_type="http", password="hidden")
    assert connections.post_connection(body).password == "***"
    pools.post_pool(airflow.PoolBody(name="official", slots=2))
    assert pools.get_pool("official").open_slots == 2
    for delete in (variables.delete_variable, connections.delete_connection, pools.delete_pool):
        delete("official")


def test_it_reads_about_the_server(client):
    assert airflow.MonitorApi(client).get_health().scheduler.status == "healthy"
    assert airflow.VersionApi(client).get_version().version.startswith("3.")
    assert airflow.ProviderApi(client).get_providers().providers
    assert "shop" in [plugin.name for plugin in airflow.PluginApi(client).get_plugins().plugins]
    assert airflow.JobApi(client).get_jobs().jobs
    assert airflow.ConfigApi(client).get_config(section="core").sections[0].options
