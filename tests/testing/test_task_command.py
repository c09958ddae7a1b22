"""`dexaflow tasks test` and `render`, against a run that Lite has made."""

import json
import subprocess
from urllib.parse import unquote

import pytest

from tests.support.files import write_files
from tests.support.lite import DEXAFLOW, running_lite

DAG = """
    from datetime import date
    from pathlib import Path

    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import DAG, task

    with DAG('sums', params={"divisor": 1}):

        @task
        def days():
            return [date(2025, 3, 1), date(2025, 3, 9)]

        @task
        def number(day):
            return day.day

        @task
        def share(numbers, params, run_id):
            total = sum(numbers)
            return [total / params["divisor"], run_id]

        numbers = number.expand(day=days())
        share(numbers)
        numbers >> BashOperator(
            task_id="say",
            cwd=str(Path(__file__).parents[1]),
            bash_command="touch ran-{{ ds }}-{{ ti.xcom_pull('number') | sum }}",
        )
    """
HOLES = """
    from airflow.sdk import DAG, task, task_group
    from airflow.sdk.exceptions import AirflowSkipException

    with DAG("holes"):

        @task
        def make(number):
            if number == 2:
                raise AirflowSkipException
            return number

        @task(trigger_rule="none_failed")
        def use(value):
            return f"got {value}"

        task_group(group_id="each")(lambda number: use(make(number))).expand(number=[1, 2])
    """
READER = """
    import airflow

    def only_names_the_dag(ti):
        return ti.xcom_pull(dag_id="sums")
    """


@pytest.fixture(scope="module")
def lite(tmp_path_factory):
    files = {"dags/sums.py": DAG, "dags/reader.py": READER, "dags/holes.py": HOLES}
    root = write_files(tmp_path_factory.mktemp("repo"), files)
    with running_lite(root, tmp_path_factory.mktemp("home")) as lite:
        yield lite


def finished_run(lite, day, divisor):
    run = lite.trigger("sums", logical_date=f"{day}T00:00:00Z", conf={"divisor": divisor})
    lite.finish(run)
    return unquote(run.rpartition("/")[2])


def test_a_task_runs_on_a_past_runs_values_and_records_nothing(lite):
    run_id = finished_run(lite, "2025-01-01", 4)
    before = lite.get("dags/sums/dagRuns/~/taskInstances")

    done = lite.command("tasks", "test", "sums", "share", "--run", run_id, "--output", "json")

    assert done.returncode == 0, done.stdout + done.stderr
    assert f"share returned [2.5, '{run_id}']" in done.stderr
    [result] = json.loads(done.stdout)
    assert (result["state"], result["return_value"]) == ("success", [2.5, run_id])
    assert lite.get("dags/sums/dagRuns/~/taskInstances") == before


def test_the_debugger_stops_where_the_task_failed(lite):
    run_id = finished_run(lite, "2025-01-02", 0)
    command = [*DEXAFLOW, "tasks", "test", "sums", "share", "--run", run_id, "--pdb"]

    done = subprocess.run(
        command, cwd=lite.root, env=lite.environ, input="p total\n", capture_output=True, text=True
    )

    assert (done.returncode, "(Pdb) 10" in done.stdout) == (2, True), done.stdout + done.stderr


def test_rendering_shows_the_fields_and_runs_nothing(lite):
    run_id = finished_run(lite, "2025-01-03", 1)
    (trace := lite.root / "ran-2025-01-03-10").unlink()

    done = lite.command("tasks", "render", "sums", "say", "--run", run_id)

    assert "# say: bash_command\ntouch ran-2025-01-03-10\n" in done.stdout, (
        done.stdout + done.stderr
    )
    assert "new_state" not in done.stdout and not trace.exists()


def test_a_task_that_is_not_there_is_named(lite):
    done = lite.command("tasks", "test", "sums", "shares")

    assert (done.returncode, done.stderr) == (
        1,
        "Dag 'sums' has no task 'shares'. Did you mean \"share\"?\n",
    )


def test_secrets_are_masked_in_all_that_a_task_says(user, tmp_path):
    dag = """
        import logging, sys
        from airflow.sdk import DAG, Connection, task

        with DAG("talks") as dag:

            @task
            def talk(task):
                password = Connection.get("db").password
                print("printed", password)
                print("complained", password, file=sys.stderr)
                logging.getLogger("mine").warning("logged %s", password)
                task.log.info("noted %s", password)
                print("address", Connection.get("db").get_uri())
                return password

            talk()

        if __name__ == "__main__":
            dag.test()
        """
    write_files(
        tmp_path, {"dags/talks.py": dag, ".env": "AIRFLOW_CONN_DB=http://me:hunter%4022@db"}
    )

    for output in (
        user.dexaflow("tasks", "test", "talks", "talk", cwd=tmp_path),
        user.python("dags/talks.py", cwd=tmp_path),
    ):
        assert "hunter" not in output
        assert all(f"{it} ***" in output for it in ("printed", "complained", "logged", "noted"))


def test_the_projects_policies_and_backends_hold(user, tmp_path):
    files = {
        "airflow.cfg": "[secrets]\nbackend = include.vault.Vault",
        "config/airflow_local_settings.py": "def task_policy(task): task.owner = 'policy'",
        "include/vault.py": """
            from airflow.secrets import BaseSecretsBackend

            class Vault(BaseSecretsBackend):
                def get_variable(self, key, team_name=None): return "vault"
            """,
        "dags/asks.py": """
            from airflow.sdk import DAG, Variable, task

            with DAG("asks"):
                task(task_id="ask")(lambda task: [task.owner, Variable.get("k")])()
            """,
    }

    output = user.dexaflow("tasks", "test", "asks", "ask", cwd=write_files(tmp_path, files))

    assert "ask returned ['policy', 'vault']" in output


def test_an_instance_whose_upstream_was_skipped_gets_no_other_instances_value(lite):
    run = lite.trigger("holes")
    lite.finish(run)
    run_id = unquote(run.rpartition("/")[2])

    done = lite.command("tasks", "test", "holes", "each.use", "--run", run_id, "--output", "json")

    assert [each["return_value"] for each in json.loads(done.stdout)] == ["got 1", "got None"]


def test_one_tests_secret_is_not_masked_in_the_next(user, tmp_path):
    tests = """
        from airflow.sdk import DAG, Connection, task

        def says(function):
            with DAG("says") as dag:
                task(task_id="say")(function)()
            dag.test()

        def test_first(airflow_connections, capsys):
            airflow_connections["db"] = "postgres://me:postgres@db"
            says(lambda: print("with", Connection.get("db").password))
            assert "with ***" in capsys.readouterr().out

        def test_second(capsys):
            says(lambda: print("to postgres"))
            assert "to postgres" in capsys.readouterr().out
        """
    assert "2 passed" in user.pytest(cwd=write_files(tmp_path, {"test_says.py": tests}))
