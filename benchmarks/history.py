"""Whether a long history, or a long log, makes anything slow."""

import json
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from math import ceil
from pathlib import Path
from uuid import UUID

from benchmarks.ageing import add_history
from benchmarks.figures import Figure, timed
from benchmarks.sizes import SMALL
from benchmarks.stages import EVERYDAY, REPORT, project
from benchmarks.systems import Server, System
from benchmarks.workloads import CHAIN, wait_until_ended
from dexaflow.model.run import RunKey
from tests.support.browser import chromium, log_in, watched_page

HUNDRED_DAGS = REPORT.with_name("sales.py")
FILES, HOURS, LOG_MEGABYTES = (1, 20, 70) if SMALL else (10, 1000, 1000)
REQUESTS = 3 if SMALL else 40
# Each with a piece of a request that it makes only once it has been drawn.
PAGES = {
    "home page": ("/", "historical_metrics_data"),
    "Dag list": ("/dags", "recent_task_instance_state_counts"),
    "grid": ("/dags/sales_0_7", "ti_summaries"),
    "list of all runs": ("/dag_runs", "cursor="),
    "list of all task instances": ("/task_instances", "cursor="),
    "list of all failed task instances": ("/task_instances?task_state=failed", "cursor="),
    "list of all XComs": ("/xcoms", "return_value"),
}

_NDJSON = "application/x-ndjson"
_QUIET_MILLISECONDS = 2000


@dataclass(frozen=True)
class _Served:
    server: Server
    scratch: Path

    @property
    def database_url(self) -> str:
        given = self.server.command.environ.get("DEXAFLOW_DATABASE_URL")
        return given or f"sqlite:///{next(self.scratch.glob('**/store.db'))}"

    def chain(self, where: str, repeats: int) -> Figure:
        return timed(f"{CHAIN.title} {where}", partial(CHAIN.seconds, self.server), repeats)

    def milliseconds(self, path: str, accept: str = "*/*") -> float:
        """To the last byte, on a new connection."""
        headers = {"Accept": accept}
        start = time.perf_counter()
        with self.server.api.http.stream("GET", path, headers=headers) as response:
            for _ in response.raise_for_status().iter_raw():
                pass
        return 1000 * (time.perf_counter() - start)


def history(system: System, repeats: int) -> Iterator[Figure]:
    """1,000 Dags, a million runs, five million task instances and a million XComs."""
    with _serving(system, files=0) as empty:
        yield empty.chain("on an empty store", repeats)
    with _serving(system, FILES) as served:
        api = served.server.api
        model = wait_until_ended(api, api.trigger("sales_0_0"))
        add_history(served.database_url, RunKey(model.dag_id, model.run_id), "sales_", HOURS)
        among = f"among {api.count('/dags/~/dagRuns') - 1:,} runs"
        yield served.chain(among, repeats)
        for page, paths in _requests_of_pages(served.server).items():
            worst, path = max((_p95(served, path), path) for path in paths)
            print(f"The {page} makes {len(paths)} requests. Slowest: {path:.200}", file=sys.stderr)
            yield Figure(f"The {page} {among}: its slowest request, p95", "ms", [worst])


def long_log(system: System, repeats: int) -> Iterator[Figure]:
    with _serving(system, files=0) as served:
        api = served.server.api
        run = wait_until_ended(api, api.trigger("chain"))
        task = api.task_instances(run)[0]
        [segment] = served.scratch.glob(f"**/{UUID(task.id).hex}.*.ndjson")
        _lengthen(segment)
        log = f"/api/v2/dags/chain/dagRuns/{run.run_id}/taskInstances/{task.task_id}/logs/1"
        title, pid = f"A log of {LOG_MEGABYTES:,} MB", served.server.pids[0]
        yield Figure(f"{title}: the server's peak memory before", "MB", [_peak_megabytes(pid)])
        tail = partial(served.milliseconds, log, _NDJSON)
        yield timed(f"{title}: its tail", tail, REQUESTS, unit="ms")
        whole = served.milliseconds(f"{log}?full_content=true", _NDJSON)
        yield Figure(f"{title}: all of it", "s", [whole / 1000])
        yield Figure(f"{title}: the server's peak memory after", "MB", [_peak_megabytes(pid)])


@contextmanager
def _serving(system: System, files: int) -> Iterator[_Served]:
    with project([EVERYDAY / "chain.py"]) as (dags, scratch):
        for number in range(files):
            shutil.copy(HUNDRED_DAGS, dags / f"sales_{number}.py")
        with system.serve(dags, scratch) as server:
            api = server.api
            api.wait_for("every Dag", lambda: api.count("/dags") > 100 * files)
            for dag_id in ("chain", "sales_0_0")[: 1 + files]:
                api.unpause(dag_id)
            yield _Served(server, scratch)


def _requests_of_pages(server: Server) -> dict[str, set[str]]:
    """What the UI itself asks for, in a browser."""
    login, asked = server.api.login, []
    with chromium() as browser, watched_page(browser, login.url) as page:
        log_in(page, login.password, then="/settings")
        page.on("response", lambda response: asked.append(response.url.removeprefix(login.url)))
        found = {}
        for name, (path, late) in PAGES.items():
            page.goto("about:blank")
            asked.clear()
            with page.expect_response(re.compile(late)):
                page.goto(path)
            page.wait_for_timeout(_QUIET_MILLISECONDS)
            found[name] = {it for it in asked if it.startswith(("/api/", "/ui/"))}
    return found


def _p95(served: _Served, path: str) -> float:
    samples = sorted(served.milliseconds(path) for _ in range(REQUESTS))
    return samples[ceil(0.95 * REQUESTS) - 1]


def _lengthen(log: Path) -> None:
    entry = {"timestamp": "2026-03-01T06:30:00Z", "level": "info", "event": "Loaded a row."}
    line = json.dumps(entry).encode().ljust(99) + b"\n"
    with log.open("ab") as file:
        file.writelines(line * 10_000 for _ in range(LOG_MEGABYTES))


def _peak_megabytes(pid: int) -> float:
    """Linux only."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1000
