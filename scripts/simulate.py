"""Runs the simulation for a range of seeds, and prints the history of one that fails.

python -m scripts.simulate 0 100000
python -m scripts.simulate 4711
"""

import argparse
import gc
import logging
import sys
import time
import traceback

from tests.simulation.database import Database
from tests.simulation.world import simulate


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int, nargs="?", help="the first seed not to run")
    parser.add_argument("--keep-going", action="store_true", help="one line for each failure")
    arguments = parser.parse_args()
    logging.disable()
    database, began = Database(), time.process_time()
    gc.freeze()
    gc.set_threshold(50_000)
    passed = failed = 0
    try:
        for seed in range(arguments.first, arguments.end or arguments.first + 1):
            try:
                simulate(database, seed)
                passed += 1
            except Exception as error:
                failed += 1
                if not arguments.keep_going:
                    traceback.print_exception(error, file=sys.stdout)
                    break
                print(f"seed {seed}: {error!r}", flush=True)
    except KeyboardInterrupt:
        pass
    each = (time.process_time() - began) / max(passed + failed, 1)
    print(f"{passed:,} seeds passed and {failed:,} failed, at {each * 1000:.0f} ms of CPU each.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
