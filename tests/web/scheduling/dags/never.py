from airflow.sdk import DAG

dag = DAG("never", schedule="0 0 31 2 *")
