"""Lets the benchmark have functions called in this process, and says when each returned."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from xmlrpc.server import SimpleXMLRPCServer


def serve(call, count_tasks):
    """`call(name)` gives a run's id and result. `count_tasks(id)` reads the engine's records."""

    def timed_call(name):
        run_id, result = call(name)
        return time.time(), run_id, result

    def run(name, runs):
        with ThreadPoolExecutor(runs) as pool:
            calls = list(pool.map(timed_call, [name] * runs))
        return [(end, count_tasks(run_id), result) for end, run_id, result in calls]

    with SimpleXMLRPCServer(("127.0.0.1", int(sys.argv[1])), logRequests=False) as server:
        server.register_function(lambda: True, "is_up")
        server.register_function(run)
        server.serve_forever()
