"""The benchmark's command line, and its list of measures."""

import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from benchmarks import authoring, deploying, footprint, reading, scheduling
from benchmarks.figures import Figure, comparison
from benchmarks.systems import SYSTEMS, DexaflowServer, Interpreter, Server, System
from benchmarks.workloads import Workload, fan_out, map_scaling

DAGS = Path(__file__).parent / "dags"

# They are taken in this order: `idle` on a server that has done nothing yet, and `deferred` last,
# because its tasks go on waiting.
ON_A_SERVER: dict[str, Callable[[Server, int], Iterable[Figure]]] = {
    "idle": footprint.idle,
    "etl": Workload("Three-task ETL", "etl", 3),
    "chain": Workload("Chain of 30", "chain", 30),
    "fan_out": fan_out(200),
    "layers": Workload("150 Bash and Python tasks in 10 layers", "layers", 150),
    "many_runs": Workload("40 ETL runs at once", "etl", 3, runs=40),
    "impure": Workload("Chain of 10 whose import is not pure", "impure", 10),
    "large_xcom": Workload("Three tasks that pass 10 MB", "large_xcom", 3),
    "talkative": Workload("50,000 lines of log", "talkative", 2),
    "reused_chain": Workload("Chain of 30, `isolation: run`", "reused_chain", 30),
    "reused_fan_out": Workload("200 mapped tasks, `isolation: run`", "reused_fan_out", 200),
    "reads": reading.reads,
    "import_error": authoring.import_error,
    "map_scaling": map_scaling,
    "deferred": footprint.deferred,
}
WITHOUT_A_SERVER: dict[str, Callable[[Interpreter, int], Iterable[Figure]]] = {
    "dag_test": authoring.dag_test,
}
ON_THEIR_OWN_SERVER: dict[str, Callable[[System, int], Iterable[Figure]]] = {
    "due_run": scheduling.due_run,
    "asset_consumer": scheduling.asset_consumer,
    "catch_up": scheduling.catch_up,
    "idle_schedules": scheduling.idle_schedules,
}
ON_A_CLUSTER: dict[str, Callable[[DexaflowServer, int], Iterable[Figure]]] = {
    "deploy": deploying.deploy,
    "take_over": deploying.take_over,
}
NOT_ON_A_CLUSTER = {"import_error", *WITHOUT_A_SERVER}
MEASURES = ["start", *ON_A_SERVER, *WITHOUT_A_SERVER, *ON_THEIR_OWN_SERVER, *ON_A_CLUSTER]
ONLY_WHEN_NAMED = {"map_scaling", "deferred"}  # Airflow needs hours for these.

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def main(
    measures: Annotated[list[str] | None, typer.Argument(help=", ".join(MEASURES))] = None,
    system: Annotated[list[str] | None, typer.Option(help=" or ".join(SYSTEMS))] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Timed runs after one warm-up.")] = 3,
) -> None:
    """Measure Dexaflow and Airflow, one after the other, and print the ratios."""
    chosen = _known(measures or [], MEASURES) or set(MEASURES) - ONLY_WHEN_NAMED
    results: dict[str, list[Figure]] = {}
    for name in _known(system or [], SYSTEMS) or SYSTEMS:
        results[name] = []
        for figure in _measure(SYSTEMS[name], chosen, repeats):
            print(f"{name}: {figure.title}: {figure}", file=sys.stderr)
            results[name].append(figure)
    Console(width=160).print(comparison(results))


def _known(names: Sequence[str], choices: Collection[str]) -> Sequence[str]:
    for name in names:
        if name not in choices:
            raise typer.BadParameter(f"{name!r} is not one of {', '.join(choices)}.")
    return names


def _measure(system: System, chosen: Collection[str], repeats: int) -> Iterator[Figure]:
    if isinstance(system, DexaflowServer):
        chosen = set(chosen) - NOT_ON_A_CLUSTER
        for name in [name for name in ON_A_CLUSTER if name in chosen]:
            yield from ON_A_CLUSTER[name](system, repeats)
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        scratch = Path(folder)
        dags = shutil.copytree(DAGS, scratch / "project" / "dags")
        if any(name == "start" or name in ON_A_SERVER for name in chosen):
            with system.serve(dags, scratch) as server:
                yield from _measure_server(server, chosen, repeats)
        for name, measure in WITHOUT_A_SERVER.items():
            if name in chosen:
                yield from measure(system.interpreter(dags, scratch), repeats)
    for name, measure_alone in ON_THEIR_OWN_SERVER.items():
        if name in chosen:
            yield from measure_alone(system, repeats)


def _measure_server(server: Server, chosen: Collection[str], repeats: int) -> Iterator[Figure]:
    if "start" in chosen:
        yield Figure("Start to a triggerable Dag", "s", [authoring.seconds_to_first_dag(server)])
    # Each file holds one Dag, of the same name.
    dag_ids = {path.stem for path in DAGS.glob("*.py")}
    server.api.wait_for("every Dag", lambda: dag_ids <= {dag.dag_id for dag in server.api.dags()})
    for name, measure in ON_A_SERVER.items():
        if name in chosen:
            yield from measure(server, repeats)


if __name__ == "__main__":
    # So that being told to stop also stops the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    app()
