import json
from pathlib import Path
from urllib.parse import quote

from tests.support.waiting import eventually


def successes(lite, dag_id, count=1):
    def enough():
        runs = lite.get(f"dags/{dag_id}/dagRuns", state="success", order_by="run_after")["dag_runs"]
        return len(runs) >= count and runs

    return eventually(enough)


def told(lite, dag_id, task_id="tell"):
    run_id = quote(successes(lite, dag_id)[0]["dag_run_id"], safe="")
    path = f"dags/{dag_id}/dagRuns/{run_id}/taskInstances/{task_id}/xcomEntries/return_value"
    return lite.get(path, stringify=False)["value"]


def output_of(lite, *arguments, code=0):
    result = lite.command(*arguments)
    assert result.returncode == code, result.stderr
    return result.stdout + result.stderr


def test_a_consumer_reads_what_its_producer_said_of_assets_and_aliases(lite):
    assert lite.finish(lite.trigger("load_orders")) == "success"
    assert told(lite, "report") == {
        "extra": {"rows": 3},
        "source": "load_orders",
        "inlet": {"rows": 3},
        "alias": ["s3://exports/today"],
        "cursor": 7,
    }


def test_materialising_an_asset_runs_the_one_after_it(lite):
    [customers] = lite.get("assets", name_pattern="customers")["assets"]
    lite.send("POST", f"assets/{customers['id']}/materialize", {})
    assert told(lite, "segments", "segments") == "customers"


def test_a_watcher_starts_a_run_each_time_that_it_fires(lite):
    for count in (1, 2):
        Path(lite.environ["FLAG"]).touch()
        successes(lite, "on_inbox", count)
    assert told(lite, "on_inbox") == {"from_trigger": True, "payload": True}


def test_backfilled_hours_roll_up_into_a_day(lite):
    dates = ("--from", "2025-01-05T01:00", "--to", "2025-01-05T03:00")
    assert "3 success" in output_of(lite, "backfill", "create", "hourly_clicks", *dates, "--drain")
    assert told(lite, "daily_clicks") == ["2025-01-05", 3]


def test_a_users_timetable_runs_while_others_hang(lite):
    names = [run["dag_run_id"] for run in successes(lite, "workdays", 3)]
    assert names == ["scheduled_Fri_03", "scheduled_Mon_06", "scheduled_Tue_07"]
    run = lite.get(lite.trigger("workdays", logical_date="2025-02-05T12:00:00Z"))
    assert (run["dag_run_id"], run["data_interval_start"]) == (
        "manual_Wed_05",
        "2025-02-05T00:00:00Z",
    )
    dates = ("--from", "2024-12-27", "--to", "2024-12-30")
    listed = output_of(lite, "backfill", "create", "workdays", *dates, "--dry-run")
    assert listed.startswith("2024-12-27T00:00:00Z\n2024-12-30T00:00:00Z\n2 would run")


def test_a_timetable_that_throws_shows_the_users_line(lite):
    [warning] = eventually(lambda: lite.get("dagWarnings", dag_id="throws")["dag_warnings"])
    assert 'raise LookupError("no calendar")' in warning["message"]


def test_a_cron_expression_that_never_fires_is_an_import_error(lite):
    [error] = eventually(lite.import_errors).values()
    assert "'0 0 31 2 *' can never fire" in error


def test_a_failed_run_reaches_the_webhook(lite, webhook):
    assert lite.finish(lite.trigger("fragile", dag_run_id="doomed")) == "failed"
    [(path, _, body)] = eventually(lambda: webhook.posts)
    assert (path, body["run_id"], body["failed_tasks"]) == ("/page", "doomed", ["tell"])


def test_next_runs_are_shown_in_the_dags_zone_and_in_utc(lite):
    shown = output_of(lite, "dags", "next-runs", "berlin", "-n", 3)
    assert "Europe/Berlin" in shown and "It is paused" in shown
    assert shown.count("06:30:00 CE") == 3


def test_a_backfill_is_steered_from_the_command_line(lite):
    create = ("backfill", "create", "backfilled", "--from", "2025-01-01", "--to", "2025-01-04")
    made = lite.command(*create, "-o", "json")
    assert "the Dag is paused" in made.stderr
    backfill_id = json.loads(made.stdout)["id"]
    assert "is not finished" in output_of(lite, *create, code=1)
    for action, state in (("pause", "paused"), ("resume", "running"), ("cancel", "cancelled")):
        output_of(lite, "backfill", action, backfill_id)
        assert state in output_of(lite, "backfill", "list", "backfilled")
    again = (*create, "--drain", "--reprocess", "failed", "--conf", '{"fail": true}')
    assert "3 failed" in output_of(lite, *again, code=2)


def test_pools_are_kept_from_the_command_line(lite):
    output_of(lite, "pools", "set", "[red]lake", 4, "--description", "Readers")
    output_of(lite, "pools", "set", "[red]lake", -1)
    [row] = (line for line in output_of(lite, "pools", "list").splitlines() if "lake" in line)
    assert row.split() == ["[red]lake", "no", "limit", "0", "0", "Readers"]
    output_of(lite, "pools", "delete", "[red]lake")
    assert "[red]lake" in output_of(lite, "pools", "get", "[red]lake", code=1)
