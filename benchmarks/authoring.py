"""What someone who writes Dags waits for."""

import subprocess
import time
from collections.abc import Iterator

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
    def seconds() -> float:
        start = time.monotonic()
        result = subprocess.run(
            [interpreter.python, "etl.py"],
            cwd=interpreter.dags,
            env=interpreter.environ,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise RuntimeError(f"`python etl.py` failed:\n{result.stdout}{result.stderr}")
        return time.monotonic() - start

    yield timed("`python etl.py`, with `dag.test()`", seconds, repeats)
