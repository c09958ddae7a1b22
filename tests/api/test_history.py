"""The pages that people keep open cost the same however long the history is."""

from datetime import timedelta

import sqlalchemy as sa

from dexaflow.api import queries
from dexaflow.model.dag import Version
from dexaflow.model.data import XCom
from dexaflow.model.states import RunState, TaskState
from tests.api.story import RUN, TASKS
from tests.support.records import NOW, run_of, try_of

SINCE = "2026-02-01T00:00:00Z"
REQUESTS = (
    "/dags/~/dagRuns/~/hitlDetails?state=deferred&state=awaiting_input&response_received=false",
    "/dags/sales/dagRuns/~/hitlDetails?order_by=dag_id&order_by=run_after",
    "/dags/~/dagRuns?limit=0&state=running&state=queued",
    "/ui/dags/~/dagRuns/~/deadlines?order_by=-deadline_time&missed=true",
    "/ui/dashboard/dag_stats",
    f"/ui/dashboard/historical_metrics_data?start_date={SINCE}",
    "/ui/dags?dag_runs_limit=14&order_by=-last_run_start_date",
    "/ui/dags?has_pending_actions=true",
    "/ui/dags/sales/latest_run",
    "/dags/sales/details",
    f"/dags/sales/dagRuns?run_after_gte={SINCE}&state=failed",
    f"/dags/sales/dagRuns/~/taskInstances?run_after_gte={SINCE}&state=failed&order_by=-run_after",
    "/ui/grid/runs/sales?limit=10&order_by=-run_after",
    "/ui/grid/structure/sales?limit=10&order_by=-run_after",
    "/ui/grid/ti_summaries/sales?run_ids=full",
    "/ui/gantt/sales/full",
    "/eventLogs?dag_id=sales&run_id=full",
    "/dags/~/dagRuns/~/taskInstances?state=failed&cursor=&order_by=-id",
    "/dags/~/dagRuns/~/taskInstances?limit=5",
    "/dags/~/dagRuns/~/taskInstances/~/xcomEntries?limit=5&exclude_internal_keys=true",
    RUN,
    f"{TASKS}?cursor=&order_by=-id",
    f"{TASKS}/list/tries",
    f"{TASKS}/list/xcomEntries",
)


def add_history(store, days):
    with store.transaction() as tx:
        (version,) = (version for version in tx.all(Version) if version.dag_id == "sales")
        for day in days:
            date = NOW - timedelta(days=100 + day)
            run = run_of(
                version, f"old_{day}", state=RunState.SUCCESS, run_after=date, logical_date=date
            )
            tries = [try_of(run, name, state=TaskState.SUCCESS) for name in "abc"]
            tx.save(run, *tries, XCom(try_id=tries[0].id, key="k", value=b"\x01", at=date))


def test_no_request_of_the_home_page_the_dag_list_or_the_grid_reads_old_runs(busy, monkeypatch):
    monkeypatch.setattr(queries, "_COUNTED_AHEAD", 10)
    steps = []

    @sa.event.listens_for(busy.rig.store._engine, "checkout")
    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 10)

    def work(path):
        steps.clear()
        assert busy.status("GET", path) == 200
        return len(steps)

    add_history(busy.rig.store, range(20))
    before = {path: work(path) for path in REQUESTS}
    add_history(busy.rig.store, range(20, 420))

    assert [path for path in REQUESTS if work(path) > before[path] + 20] == []


def test_paging_by_a_total_that_is_cut_short_still_reaches_the_end(busy, monkeypatch):
    everything = "/dags/~/dagRuns/~/taskInstances"
    whole = busy.column(everything, "id")
    monkeypatch.setattr(queries, "_COUNTED_AHEAD", 2)

    page = busy.get(everything, limit=3)
    assert (page["total_entries"], page["total_entries_limit"]) == (5, 5)
    found = []
    while len(found) < page["total_entries"]:
        page = busy.get(everything, limit=3, offset=len(found))
        found += [each["id"] for each in page["task_instances"]]

    assert found == whole
