"""Which programs get our `dag.test()`, and what the others pay."""

import json

import pytest

from tests.support.files import write_files

SCRIPT = """
    import os
    from airflow.models import Variable
    from airflow.sdk import dag, task
    from include.words import GREETING

    NAME = Variable.get("name", default_var="nobody")

    @dag(schedule=None)
    def greet():
        @task
        def say():
            print(GREETING, NAME)
            return os.getpid()

        say()

    if __name__ == "__main__":
        for use_executor in (False, True):
            run = greet().test(use_executor=use_executor)
            print("in this process:", run.get_task_instance("say").xcom_pull() == os.getpid())
    else:
        greet()
    """

# Airflow's own import is not what is being tested, and takes seconds.
PROBE = """
    import json, os, sys
    from unittest import mock
    from dexaflow.runtime.inline import import_hooks

    sys.orig_argv[1:] = json.loads(sys.argv[1])
    with mock.patch.object(sys.modules["dexaflow.runtime.inline"], "import_hooks") as patches:
        import dexaflow.testing.hook
    print(json.dumps([patches.replace_dag_test.called, os.environ.get("DEXAFLOW_TESTING")]))
    """


def test_a_dag_file_runs_as_a_script_from_anywhere(user, tmp_path):
    files = {"dags/greet.py": SCRIPT, "include/words.py": "GREETING = 'Hello'"}
    repo = write_files(tmp_path, files | {".env": "AIRFLOW_VAR_NAME=Ada"})

    output = user.python(repo / "dags/greet.py", cwd="/")

    assert output.count("Hello Ada") == 2
    assert output.count("task_id=say new_state=success") == 2
    assert output.index("in this process: True") < output.index("in this process: False")
    assert not (user.home / "airflow").exists()


@pytest.mark.parametrize(
    ("arguments", "environ", "is_ours", "switch"),
    [
        (["dags/orders.py"], {}, True, None),
        (["-u", "report.py", "airflow"], {}, True, None),
        (["/opt/venv/bin/airflow", "scheduler"], {}, False, "off"),
        (["-m", "airflow", "dags", "test"], {}, False, "off"),
        (["-m", "gunicorn", "airflow.api_fastapi.main:app"], {}, False, "off"),
        (["dags/orders.py"], {"DEXAFLOW_TESTING": "off"}, False, "off"),
        (["-c", "pass"], {"_AIRFLOW_PROCESS_CONTEXT": "client"}, False, None),
        (["-m", "dexaflow.runtime.worker"], {"DEXAFLOW_ORIGIN": "agent/"}, False, None),
    ],
)
def test_servers_and_workers_are_left_alone(user, tmp_path, arguments, environ, is_ours, switch):
    write_files(tmp_path, {"probe.py": PROBE})

    output = user.python("probe.py", json.dumps(arguments), cwd=tmp_path, **environ)

    assert json.loads(output) == [is_ours, switch]


def test_a_script_of_a_real_airflow_keeps_its_database(user, tmp_path):
    script = """
        import sqlite3
        from airflow import settings
        from airflow.models import Variable
        from airflow.models.team import Team

        for model in (Team, Variable):
            model.__table__.create(settings.engine)
        Variable.set("kept", "yes")
        print(sqlite3.connect("airflow.db").execute("select key from variable").fetchall())
        """
    write_files(tmp_path, {"script.py": script, "airflow.db": ""})

    assert "[('kept',)]" in user.python("script.py", cwd=tmp_path, AIRFLOW_HOME=str(tmp_path))


def test_a_pytest_run_with_no_dags_imports_only_the_plugin(user, tmp_path):
    test = """
        import sys

        def test_modules():
            assert sorted(n for n in sys.modules if n.startswith(("dexaflow", "airflow"))) == [
                "dexaflow", "dexaflow.testing", "dexaflow.testing.nearby", "dexaflow.testing.plugin"
            ]
        """
    user.pytest(cwd=write_files(tmp_path, {"test_other.py": test}))
