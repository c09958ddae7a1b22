from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest

from dexaflow.model.states import SchedulingState
from dexaflow.model.timetable import CronTriggerTimetable
from tests.scheduler.automation.world import DAILY, World
from tests.support.api import serving

BACKFILL = {
    "dag_id": "sales",
    "from_date": "2025-01-01T00:00:00Z",
    "to_date": "2025-01-03T00:00:00Z",
}


@pytest.fixture
def api(store, tmp_path):
    with serving(store, tmp_path, rig=World) as api:
        api.rig.add(timetable=DAILY)
        yield api


def test_a_backfill_lists_all_its_dates_and_how_far_it_is(api):
    made = api.send("POST", "/backfills", BACKFILL | {"max_active_runs": 1, "run_backwards": True})
    api.rig.finish(api.rig.working()[0])
    dates = api.get(f"/backfills/{made['id']}/dag_runs")["backfill_dag_runs"]
    assert [(it["logical_date"][:10], it["dag_run_state"]) for it in dates] == [
        ("2025-01-03", "success"),
        ("2025-01-02", "running"),
        ("2025-01-01", None),
    ]
    assert api.get("/backfills/1/progress")["dates"] == {"success": 1, "running": 1, "waiting": 1}
    assert api.column("/ui/backfills", "id", active=True) == [1]
    assert api.status("POST", "/backfills", BACKFILL) == 409

    assert api.send("PUT", "/backfills/1/pause")["is_paused"]
    assert not api.send("PUT", "/backfills/1/unpause")["is_paused"]
    assert api.send("PUT", "/backfills/1/cancel")["completed_at"]
    assert api.column("/backfills", "id", dag_id="sales") == [1]
    assert api.column("/ui/backfills", "id", duration_lt=1) == [1]
    assert api.column("/backfills/1/dag_runs", "exception_reason")[-1] == "cancelled"
    left = api.send("POST", "/backfills/dry_run", BACKFILL)["backfills"]
    assert [it["logical_date"] for it in left] == ["2025-01-01T00:00:00Z"]

    api.send("DELETE", f"/dags/sales/dagRuns/{quote(dates[0]['dag_run_id'])}")
    assert api.get("/backfills/1/progress")["dates"] == {"removed": 1, "running": 1, "skipped": 1}


def test_a_backfill_that_cannot_be_made_says_why(api):
    api.rig.add("often", timetable=CronTriggerTimetable(("* * * * *",)))
    for change, status, words in [
        ({"dag_id": "other"}, 404, "other"),
        ({"to_date": "2024-01-01T00:00:00"}, 422, "is after the last"),
        ({"from_date": "0001-01-01T00:00:00+05:00"}, 422, "from_date"),
        ({"dag_id": "often", "from_date": "2020-01-01T00:00:00Z"}, 422, "more than 50,000 runs"),
    ]:
        response = api.request("POST", "/backfills", BACKFILL | change)
        assert (response.status_code, words in response.text) == (status, True)


def test_the_calendar_counts_past_runs(api):
    api.rig.add(timetable=CronTriggerTimetable(("30 1,2 * * *",)))
    api.send("POST", "/backfills", BACKFILL | {"to_date": "2025-01-02T00:00:00Z"})
    january = {
        "logical_date_gte": "2025-01-01T00:00:00Z",
        "logical_date_lt": "2025-02-01T00:00:00Z",
    }
    assert api.get("/ui/calendar/sales", **january)["dag_runs"] == [
        {"date": "2025-01-01T00:00:00Z", "state": "running", "is_backfill": True, "count": 2}
    ]
    assert api.column("/ui/calendar/sales", "date", granularity="hourly", **january) == [
        "2025-01-01T01:00:00Z",
        "2025-01-01T02:00:00Z",
    ]


def test_the_calendar_and_the_next_runs_show_what_is_planned(api):
    api.rig.add("paused", timetable=DAILY, state=SchedulingState.PAUSED)
    day = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=10)
    bounds = {"logical_date_gt": day, "logical_date_lte": day + timedelta(days=3)}
    assert api.column("/ui/calendar/paused", "state", **bounds) == ["planned"] * 3
    coming = api.get("/dags/paused/nextRuns", limit=2)
    first, second = (datetime.fromisoformat(run["run_after"]) for run in coming["runs"])
    assert (second - first, coming["is_paused"]) == (timedelta(days=1), True)
