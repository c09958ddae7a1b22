"""What someone who writes Dags waits for."""

import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, timed
from benchmarks.systems import Interpreter, Server

POLL_SECONDS = 0.02


def seconds_to_first_dag(server: Server) -> float:
    server.api.wait_for("the first Dag", server.api.dags, every=POLL_SECONDS)
    return time.monotonic() - server.launched_at


def import_error(server: Server, repeats: int) -> Iterator[Figure]:
    api, path = server.api, server.dags / "etl.py"
    source = path.read_text()

    def seconds() -> float:
        start = time.monotonic()
        path.write_text(f"{source}\nimport a_module_that_is_not_there\n")
        api.wait_for("the import error", api.import_errors, every=POLL_SECONDS)
        elapsed = time.monotonic() - start
        path.write_text(source)
        api.wait_for("the import error to clear", lambda: not api.import_errors())
        return elapsed

    yield timed("Save to import error in the API", seconds, repeats)


def dag_test(interpreter: Interpreter, repeats: int) -> Iterator[Figure]:
    def python(*arguments: str) -> None:
        result = subprocess.run(
            [interpreter.python, *arguments],
            cwd=interpreter.dags,
            env=interpreter.environ,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise RuntimeError(f"{arguments[0]} failed:\n{result.stdout}{result.stderr}")

    def seconds() -> float:
        start = time.monotonic()
        python("etl.py")
        return time.monotonic() - start

    yield timed("`python etl.py`, with `dag.test()`", seconds, repeats)
    # Away from this package, whose modules would shadow others.
    script = shutil.copy(Path(__file__).with_name("further_tests.py"), interpreter.dags.parent)
    saved = interpreter.dags.parent / "further.json"
    python(str(script), str(3 * repeats), str(saved))
    further = json.loads(saved.read_text())
    yield Figure("Each further `dag.test()` in one process", "ms", [1000 * s for s in further])
