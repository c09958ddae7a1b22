"""Dags that the cluster's policy turns away."""

from airflow.sdk import DAG

skipped = DAG("skipped_by_policy")
refused = DAG("refused_by_policy")
welcome = DAG("beside_them")
