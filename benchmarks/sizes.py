"""How large the workloads are. `BENCHMARK_SMALL=1` shrinks them, to try the benchmark itself.

The peers' programs get a copy of this file. A Dag reads the variable itself, to stay one file.
"""

import os

SMALL = bool(os.environ.get("BENCHMARK_SMALL"))

CHAIN = 3 if SMALL else 30
MAP = 4 if SMALL else 200
DEPTH, WIDTH = (2, 2) if SMALL else (10, 15)
RUNS = 2 if SMALL else 40
TABLES = 2 if SMALL else 250
FILES = 5 if SMALL else 500
