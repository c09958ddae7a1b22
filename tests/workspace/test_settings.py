import os
import subprocess
import sys

import pytest

from dexaflow.model.settings import Settings
from dexaflow.workspace import InvalidFilesError, find_project, load_settings
from dexaflow.workspace.airflow_options import CONTROL_PLANE_OPTIONS, airflow_defaults
from tests.support.files import DAG


def test_the_defaults_are_airflows():
    environ = {option.variable: airflow_defaults()[option] for option in CONTROL_PLANE_OPTIONS}
    assert load_settings([], environ).settings == Settings(max_map_length=1024)


def test_the_environment_beats_the_file(write):
    root = write({"airflow.cfg": "\ufeff[core]\r\nparallelism = 4\r\nmax_map_length = 1024\r\n"})
    environ = {"AIRFLOW__CORE__PARALLELISM": "8", "DEXAFLOW_MAX_XCOM_BYTES": "10"}
    loaded = load_settings([root], environ)
    assert loaded.settings == Settings(parallelism=8, max_map_length=1024, max_xcom_bytes=10)
    assert loaded.environ["AIRFLOW__CORE__PARALLELISM"] == "8"
    assert loaded.environ["AIRFLOW__CORE__MAX_MAP_LENGTH"] == "1024"


def test_a_command_in_the_environment_beats_a_value_in_the_file(write):
    root = write({"airflow.cfg": "[secrets]\nbackend_kwargs = {}\n[mine]\nrate = 5%%"})
    environ = {"AIRFLOW__SECRETS__BACKEND_KWARGS_CMD": "cat kwargs"}
    assert load_settings([root], environ).environ == environ | {"AIRFLOW__MINE__RATE": "5%"}


def test_settings_without_effect_are_named_and_withheld():
    environ = {
        "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN_CMD": "cat url",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }
    loaded = load_settings([], environ)
    assert loaded.ignored == ("[core] executor", "[database] sql_alchemy_conn_cmd")
    assert loaded.environ == {}


def test_all_bad_values_are_named_with_their_source(write):
    root = write({"airflow.cfg": "[core]\nparallelism = many\ndefault_timezone = Mars/Olympus"})
    with pytest.raises(InvalidFilesError) as caught:
        load_settings([root], {"AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "maybe"})
    zone, number, flag = str(caught.value).split("\n")
    assert zone.startswith('airflow.cfg: [core] default_timezone cannot be "Mars/Olympus"')
    assert number.endswith('parallelism cannot be "many". Expected a whole number.')
    assert flag.startswith('AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE cannot be "maybe"')


def test_a_run_id_pattern_must_compile():
    with pytest.raises(InvalidFilesError, match="Expected a regular expression"):
        load_settings([], {"AIRFLOW__SCHEDULER__ALLOWED_RUN_ID_PATTERN": "^[a-z"})


def test_of_a_generated_file_only_the_changes_count(root):
    generate = (
        "from airflow.configuration import write_default_airflow_configuration_if_needed as w; w()"
    )
    environ = os.environ | {"AIRFLOW_HOME": str(root)}
    subprocess.run([sys.executable, "-c", generate], env=environ, check=True)
    file = root / "airflow.cfg"
    text = file.read_text().replace("\nparallelism = 32", "\nparallelism = 3")
    file.write_text(text.replace("\nexecutor = LocalExecutor", "\nexecutor = CeleryExecutor"))
    loaded = load_settings([root], {})
    assert loaded.settings == Settings(parallelism=3)
    assert loaded.ignored == ("[core] executor",)


def test_tasks_get_dotenv_under_the_real_environment_and_none_of_our_secrets(write, monkeypatch):
    monkeypatch.setenv("REGION", "real")
    monkeypatch.setenv("DEXAFLOW_SECRET_KEY", "secret")
    dotenv = (
        "\ufeffREGION=file\r\nexport A='b c'\r\nDEXAFLOW_TOKEN=t\r\nAIRFLOW__CORE__PARALLELISM=2"
    )
    project = find_project(write({"dags/a.py": DAG, ".env": dotenv}))
    assert (project.environ["REGION"], project.environ["A"]) == ("real", "b c")
    assert not {"DEXAFLOW_SECRET_KEY", "DEXAFLOW_TOKEN"} & project.environ.keys()
    assert project.settings.parallelism == 2


def test_a_broken_dotenv_line_is_named_but_not_shown(write):
    with pytest.raises(InvalidFilesError, match=r"\.env:2: ") as caught:
        find_project(write({"dag.py": DAG, ".env": "A=1\nB='hunter2\n"}))
    assert "hunter2" not in str(caught.value)
