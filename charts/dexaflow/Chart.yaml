apiVersion: v2
name: dexaflow
description: Runs Apache Airflow 3 Dags in warm pods, with milliseconds between tasks.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
