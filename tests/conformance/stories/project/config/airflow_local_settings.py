"""Cluster policies."""

from airflow.exceptions import AirflowClusterPolicySkipDag, AirflowClusterPolicyViolation


def dag_policy(dag):
    if dag.dag_id == "skipped_by_policy":
        raise AirflowClusterPolicySkipDag("Not on this cluster.")
    if dag.dag_id == "refused_by_policy":
        raise AirflowClusterPolicyViolation("It needs an owner.")
    dag.tags.add("checked")


def task_policy(task):
    if task.dag_id == "policies":
        task.retries = 2


def task_instance_mutation_hook(task_instance):
    if task_instance.task_id == "heavy":
        task_instance.queue = "big"
        task_instance.pool_slots = 2
