"""Drives a throw-away Lite with Airflow's own `airflowctl`: `python -m scripts.airflowctl`.

It pins libraries that we use too, so it gets an environment of its own from uv.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from uv import find_uv_bin

from tests.support.lite import running_lite, write_files

PACKAGE = "apache-airflow-ctl==0.1.5"
FILES = {
    "dags/hello.py": """
        from airflow.sdk import dag, task

        @dag(schedule=None, tags=["demo"])
        def hello():
            task(lambda: "hi there", task_id="greet")()

        hello()
    """,
    "variables.json": json.dumps({"imported": "yes"}),
    "connections.json": json.dumps({"imported": {"conn_type": "http", "host": "crm.example"}}),
    "pools.json": json.dumps([{"name": "imported", "slots": 7}]),
}
# Each with something that its output must hold.
COMMANDS = {
    "version --remote": "3.",
    "dags list": "hello",
    "dags get-details hello": "demo",
    "dags list-version hello": "version_number",
    "dags list-import-errors": "",
    "dags pause hello": "hello",
    "dags unpause hello": "hello",
    "dags trigger hello --dag-run-id second": "second",
    "dagrun list --dag-id hello": "first",
    "dagrun get hello first": "success",
    "xcom get hello first greet return_value": "hi there",
    "variables create --key made --value one": "one",
    "variables import variables.json": "imported",
    "variables list": "imported",
    "variables delete made": "made",
    "connections import connections.json": "",
    "connections get imported": "crm.example",
    "pools import pools.json": "",
    "pools get imported": "7",
    "providers list": "apache-airflow-providers-standard",
    "plugins list": "dexaflow",
    "jobs list": "SchedulerJob",
    "config get core parallelism": "32",
    "assets list": "",
}


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "workspace")
        write_files(root, FILES)
        with running_lite(root, Path(scratch, "home")) as lite:
            lite.finish(lite.trigger("hello", dag_run_id="first"))
            token = lite.api.headers["Authorization"].removeprefix("Bearer ")
            environ = os.environ | {"AIRFLOW_HOME": scratch, "AIRFLOW_CLI_TOKEN": token}
            commands = {f"auth login --api-url {lite.url} --skip-keyring": "successful"} | COMMANDS
            worked = [_works(command, text, root, environ) for command, text in commands.items()]
    return 0 if all(worked) else 1


def _works(command: str, expected: str, folder: Path, environ: dict[str, str]) -> bool:
    words = [find_uv_bin(), "tool", "run", "--from", PACKAGE, "airflowctl", *shlex.split(command)]
    result = subprocess.run(words, cwd=folder, env=environ, capture_output=True, text=True)
    works = result.returncode == 0 and expected in result.stdout
    print("✓" if works else "✗", command, flush=True)
    if not works:
        print(result.stdout, result.stderr)
    return works


if __name__ == "__main__":
    sys.exit(main())
