"""The program of `tasks test` and `render`. Its argument is a descriptor of its `TaskTest`."""

import os
import sys

from msgspec import msgpack

from dexaflow.model.errors import UserError
from dexaflow.model.garbage import collect_less
from dexaflow.model.task_test import TaskTest


def main(descriptor: int) -> int | str:
    collect_less()
    from dexaflow.testing.task_outcome import show_outcome

    collect_less()
    with os.fdopen(descriptor, "rb") as handover:
        given = handover.read()
    try:
        # With nothing, the command has failed, and says why itself.
        return show_outcome(msgpack.decode(given, type=TaskTest)) if given else 1
    except UserError as error:
        return str(error)
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
