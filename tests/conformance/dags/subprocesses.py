"""Tasks whose work happens in a shell or in another interpreter."""

import sys

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import (
    ExternalPythonOperator,
    PythonVirtualenvOperator,
)
from airflow.sdk import DAG, task


def triple(number):
    return 3 * number


with DAG("bash", description='{"logical_date": "2025-03-09T06:30:00Z"}'):

    @task.bash
    def decorated(word):
        return f"echo {word} {{{{ ds }}}}"

    decorated(BashOperator(task_id="last_line", bash_command="echo one; echo two").output)
    BashOperator(task_id="fails", bash_command="exit 1")
    BashOperator(task_id="skips", bash_command="exit 99")
    BashOperator(task_id="own_skip_status", bash_command="exit 7", skip_on_exit_code=[7])
    BashOperator(task_id="env", bash_command="echo $DAY", env={"DAY": "{{ ds }}"}, append_env=True)
    BashOperator(task_id="script", bash_command="scripts/greet.sh", params={"name": "world"})
    BashOperator(
        task_id="context_variables",
        bash_command="echo $AIRFLOW_CTX_DAG_ID $AIRFLOW_CTX_TASK_ID $AIRFLOW_CTX_TRY_NUMBER",
    )


with DAG("external_python"):
    options = {"python": sys.executable, "expect_airflow": False}

    @task.branch_external_python(**options)
    def choose():
        return "left"

    @task.external_python(**options)
    def fails():
        raise ValueError

    classic = ExternalPythonOperator(
        task_id="classic", python_callable=triple, op_args=[2], **options
    )
    task.external_python(**options)(triple)(classic.output)
    choose() >> [EmptyOperator(task_id="left"), EmptyOperator(task_id="right")]
    fails()


with DAG("external_python_reads_a_variable", tags=["needs_processes"]):

    @task
    def write():
        from airflow.sdk import Variable

        Variable.set("for_the_subprocess", "reached")

    @task.external_python(python=sys.executable)
    def read():
        from airflow.sdk import Variable

        return Variable.get("for_the_subprocess")

    write() >> read()


with DAG("virtualenv"):
    options = {"system_site_packages": False, "expect_airflow": False}

    @task.virtualenv(**options)
    def is_isolated():
        from importlib.util import find_spec

        return find_spec("airflow") is None

    is_isolated()
    PythonVirtualenvOperator(task_id="classic", python_callable=triple, op_args=[2], **options)
