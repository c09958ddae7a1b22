"""The program of `tasks test` and `render`. It takes a Dag file, and a pipe with a `TaskTest`."""

import os
import sys
from pathlib import Path

from msgspec import msgpack

from dexaflow.model.errors import UserError
from dexaflow.model.exit_codes import INTERRUPTED
from dexaflow.model.garbage import collect_less, collector_paused
from dexaflow.model.task_test import TaskTest
from dexaflow.runtime.sdk_patches import import_airflow
from dexaflow.testing import active_project


def main(file: Path, descriptor: int) -> int | str:
    with collector_paused():
        # First, since Airflow's import runs the project's policies and backends.
        active_project.activate(file)
        import_airflow()
        from dexaflow.testing.task_outcome import show_outcome

        collect_less()
    with os.fdopen(descriptor, "rb") as handover:
        given = handover.read()
    try:
        # With nothing, the command has failed, and says why itself.
        return show_outcome(file, msgpack.decode(given, type=TaskTest)) if given else 1
    except UserError as error:
        return str(error)
    except KeyboardInterrupt:
        return INTERRUPTED


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2])))
