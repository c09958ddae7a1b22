from airflow.sdk import DAG

raise RuntimeError(f"this file never makes its {DAG.__name__}")
