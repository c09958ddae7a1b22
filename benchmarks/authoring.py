"""What someone who writes Dags waits for."""

import json
import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, timed
from benchmarks.stages import EVERYDAY, project
from benchmarks.systems import Server, System

POLL_SECONDS = 0.02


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


def dag_test(system: System, repeats: int) -> Iterator[Figure]:
    with project([EVERYDAY / "etl.py"]) as (dags, scratch):
        python = system.python(dags, scratch)
        yield timed("`python etl.py`, with `dag.test()`", partial(python, "etl.py"), repeats)
        # Away from this package, whose modules would shadow others.
        script = shutil.copy(Path(__file__).with_name("further_tests.py"), scratch)
        saved = scratch / "further.json"
        python(str(script), str(3 * repeats), str(saved))
        further = json.loads(saved.read_text())
    yield Figure("Each further `dag.test()` in one process", "ms", [1000 * s for s in further])
