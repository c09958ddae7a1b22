"""Holds the API against a real Airflow's: `python -m scripts.api_oracle`.

It records Airflow's answers to the scenario that the tests replay. Then it moves into a Lite from
that Airflow, and checks that the Lite runs the intervals that Airflow has not, and no others.
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scripts.oracle.rest import RestDriver
from scripts.oracle.server import running_airflow
from tests.operating.compared import scenario
from tests.support.lite import Lite, running_lite
from tests.support.waiting import eventually

CATCHING_UP = ("at_midnight", "by_cron_interval", "by_delta_interval")
PATIENCE_SECONDS = 1200


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "repo")
        dags = shutil.copytree(scenario.DAGS, root / "dags")
        with running_airflow(dags, scenario.ENVIRON | {"LAST_DAY": "3"}) as airflow:
            wait = partial(airflow.api.wait_for, "the scenario", every=2)
            answers = scenario.answers_of(airflow.api.http, wait)
            lines = (f"{json.dumps(key)}: {json.dumps(it)}" for key, it in answers.items())
            scenario.ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
            _run_three_days(airflow.api)
            environ = scenario.ENVIRON | {"LAST_DAY": "5"}
            with running_lite(root, Path(scratch, "home"), environ=environ) as lite:
                faults = list(_faults_of_moving_in(airflow.api, lite))
    print(*faults or ["✓ The history is copied, and no interval has run again."], sep="\n")
    return 1 if faults else 0


def _run_three_days(api: RestDriver) -> None:
    """The first is then cleaned away, and so cannot be copied."""
    counts = dict.fromkeys(CATCHING_UP, 3) | {"latest_only": 1}
    for dag_id in counts:
        api.unpause(dag_id)
    api.wait_for(
        "the schedules", lambda: all(len(api.runs(it, "success")) == counts[it] for it in counts)
    )
    for dag_id in CATCHING_UP:
        first = api.runs(dag_id, "success")[0]
        api.http.delete(f"/api/v2/dags/{dag_id}/dagRuns/{first.run_id}").raise_for_status()


def _faults_of_moving_in(airflow: RestDriver, lite: Lite) -> Iterator[str]:
    login = airflow.login
    command = ("import", "airflow", login.url, "-u", login.username, f"--password={login.password}")
    eventually(lambda: len(lite.dag_ids()) == scenario.DAG_COUNT, PATIENCE_SECONDS)
    for _ in range(2):
        moved = lite.command(*command)
        print(moved.stdout)
        if moved.returncode:
            yield f"The import failed: {moved.stderr}"
    for dag_id in (*CATCHING_UP, "latest_only", "orders"):
        theirs = _starts(airflow.get(f"/dags/{dag_id}/dagRuns"))
        new = {f"2024-01-0{day}T00:00:00Z" for day in (4, 5) if dag_id in CATCHING_UP}
        ours = _settled_starts(lite, dag_id, len(theirs) + len(new))
        print(
            f"{dag_id}: Airflow has {sorted(theirs)}, and Lite ran {sorted(ours.keys() - theirs)}"
        )
        if ours.keys() != theirs.keys() | new or not theirs.items() <= ours.items():
            yield f"{dag_id} began these runs on Airflow: {theirs}. In Lite it has: {ours}."
    xcom = f"{scenario.TASKS}/count/xcomEntries/return_value"
    if lite.get(xcom[1:], map_index=1)["value"] != airflow.get(xcom, map_index="1")["value"]:
        yield "An XCom differs."


def _settled_starts(lite: Lite, dag_id: str, least: int) -> dict[str, str]:
    runs = f"dags/{dag_id}/dagRuns"
    eventually(lambda: lite.get(runs, state="success")["total_entries"] >= least, PATIENCE_SECONDS)
    return _starts(lite.get(runs))


def _starts(page: dict[str, list[dict[str, str]]]) -> dict[str, str]:
    """When each logical date began to run."""
    return {run["logical_date"]: run["start_date"] for run in page["dag_runs"]}


if __name__ == "__main__":
    sys.exit(main())
