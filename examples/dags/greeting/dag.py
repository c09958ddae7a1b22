"""### Greeting

Classic operators. The params become the form that the Trigger button opens.
"""

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Param

HELLO = {"English": "Hello", "Italian": "Ciao", "Swahili": "Habari"}


def compose_greeting(params):
    return f"{HELLO[params['language']]}, {params['name']}!"


with DAG(
    "greeting",
    schedule=None,
    description="Classic operators, templates and params.",
    params={
        "name": Param("world", type="string", minLength=1, title="Whom to greet"),
        "language": Param("English", enum=list(HELLO), title="Language"),
    },
    default_args={"owner": "examples"},
    tags=["operators", "params"],
    doc_md=__doc__,
):
    compose = PythonOperator(task_id="compose", python_callable=compose_greeting)
    # Through the environment, so that the shell never takes a name for a command.
    say = BashOperator(
        task_id="say",
        bash_command='echo "$GREETING This is run {{ run_id }}."',
        env={"GREETING": "{{ ti.xcom_pull('compose') }}"},
        append_env=True,
    )
    compose >> say >> EmptyOperator(task_id="done")
