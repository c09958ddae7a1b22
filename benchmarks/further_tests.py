"""Run beside etl.py, by either system's Python. Saves the seconds of each further `dag.test()`."""

import json
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path.cwd()))
from etl import dag


def seconds() -> float:
    start = time.monotonic()
    assert dag.test().state == "success"
    return time.monotonic() - start


seconds()
Path(sys.argv[2]).write_text(json.dumps([seconds() for _ in range(int(sys.argv[1]))]))
