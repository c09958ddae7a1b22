"""The oracle's command line."""

import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from scripts.oracle.recorder import record
from scripts.oracle.rest import Dag
from scripts.oracle.server import Airflow, running_airflow
from scripts.oracle.suites import Setting, prepare
from tests.conformance import examples, recordings, stories
from tests.conformance.outcomes import Outcome
from tests.conformance.recordings import Recording, Suite

# None of these changes a result. They keep a small machine's time for the tasks.
SETTINGS = {
    "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
    "AIRFLOW__CORE__PARALLELISM": "6",
    "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "86400",
    "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "600",
    "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "600",
    "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.5",
    "AIRFLOW__SCHEDULER__TRIGGER_TIMEOUT_CHECK_INTERVAL": "2",
    "AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "False",
}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)

DagIds = Annotated[list[str] | None, typer.Argument(help="Only these Dags.")]


@app.command("record")
def record_suite(suite: Suite, dag_ids: DagIds = None) -> None:
    """Run a suite's Dags on Airflow and save how they ended."""
    saved = recordings.load(suite) if dag_ids else {}
    for recording in _run(suite, dag_ids or []):
        saved[recording.dag_id] = recording
        recordings.save(suite, saved.values())
        print(f"{recording.dag_id}: {recording.state}", flush=True)


@app.command()
def check(suite: Suite, dag_ids: DagIds = None) -> None:
    """Run a suite's Dags again, and fail if Airflow departs from the recordings."""
    saved = recordings.load(suite)
    departures = 0
    for again in _run(suite, dag_ids or []):
        try:
            saved[again.dag_id].assert_matches(again.state, again.outcomes)
            print(f"{again.dag_id}: as recorded", flush=True)
        except AssertionError as difference:
            departures += 1
            print(difference, flush=True)
    raise typer.Exit(1 if departures else 0)


@app.command("stories")
def record_stories(names: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Play the stories, or only these, on Airflow, and save their notes."""
    with (
        tempfile.TemporaryDirectory(prefix="stories-") as scratch,
        stories.environ_for(Path(scratch)) as environ,
    ):
        environ |= {
            "AIRFLOW__CORE__PLUGINS_FOLDER": str(stories.PROJECT / "plugins"),
            "PYTHONPATH": f"{stories.PROJECT / 'config'}:{stories.PROJECT / 'plugins'}",
            "AIRFLOW__CORE__PARALLELISM": "8",
            "AIRFLOW__API__REGEXP_QUERY_TIMEOUT": "5",
        }
        dags = stories.PROJECT / "dags"
        with running_airflow(dags, SETTINGS | environ, parse_first=True) as airflow:
            for name, notes in stories.play(airflow.api.http, Path(scratch), names, every=3):
                stories.save(name, notes)
                print(f"{name}: {notes.get(stories.BROKE_OFF, 'recorded')}", flush=True)


@app.command()
def serve(
    suite: Annotated[Suite, typer.Argument()] = Suite.WRITTEN,
    dags: Annotated[
        Path | None,
        typer.Option(exists=True, resolve_path=True, help="Serve this folder of Dags instead."),
    ] = None,
) -> None:
    """Keep an Airflow up, to be queried, until Ctrl-C."""
    with _airflow_on(suite, [], dags) as (airflow, _), suppress(KeyboardInterrupt):
        login = airflow.api.login
        print(f"Airflow:  {login.url}\nLogin:    {login.username} / {login.password}")
        print(f"Database: {airflow.database_url}\nLogs:     {airflow.home}", flush=True)
        signal.pause()


@contextmanager
def _airflow_on(
    suite: Suite, dag_ids: Sequence[str], dags: Path | None = None
) -> Iterator[tuple[Airflow, Setting]]:
    with tempfile.TemporaryDirectory(prefix="dags-") as scratch:
        setting = prepare(suite, Path(scratch), dag_ids)
        with running_airflow(
            dags or setting.dags, {**SETTINGS, **setting.environ}, parse_first=True
        ) as airflow:
            yield airflow, setting


def _run(suite: Suite, dag_ids: Sequence[str]) -> Iterator[Recording]:
    with _airflow_on(suite, dag_ids) as (airflow, setting):
        dags = _parsed_dags(airflow)
        if unknown := set(dag_ids) - {dag.dag_id for dag in dags}:
            raise typer.BadParameter(f"The {suite} suite has no Dag {', '.join(sorted(unknown))}.")
        cases = [
            (dag, trigger)
            for dag in dags
            if (not dag_ids or dag.dag_id in dag_ids) and (trigger := setting.trigger_of(dag))
        ]
        for recording in record(airflow, cases):
            yield _trimmed(suite, recording)


def _parsed_dags(airflow: Airflow) -> list[Dag]:
    if errors := airflow.api.import_errors():
        raise SystemExit("\n".join(f"{error.filename}:\n{error.stack_trace}" for error in errors))
    return airflow.api.dags()


def _trimmed(suite: Suite, recording: Recording) -> Recording:
    match suite:
        case Suite.WRITTEN:
            return recording
        case Suite.GENERATED:
            return replace(recording, file=None)
        case Suite.EXAMPLES:
            # Their XComs hold dates, paths and random numbers.
            states = {name: Outcome(outcome.state) for name, outcome in recording.tasks.items()}
            return replace(recording, tags=examples.TAGS.get(recording.dag_id, []), tasks=states)


if __name__ == "__main__":
    # So that being told to stop also stops Airflow and PostgreSQL.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    app()
