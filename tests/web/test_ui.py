"""Airflow's UI in a real browser, on Dags with maps, groups, loops and retries."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, log_in, watched_page
from tests.support.lite import running_lite
from tests.web.ui_actions import ACTIONS, Ui

DAG = "/dags/showcase"
RUN = f"{DAG}/runs/first"
TASK = f"{RUN}/tasks"

# Each path, and something that its page shows only once the API has answered.
PAGES = {
    "/dags": "Show <b>case</b>",
    "/dag_runs": "Manual",
    "/task_instances": "doubling.double",
    "/events": "trigger_dag_run",
    "/xcoms": "a/b",
    "/deadlines": "late",
    "/required_actions": "Ship it?",
    "/dag_bundles": "showcase",
    f"{DAG}/tasks": "BashOperator",
    f"{DAG}/details": "Maps, groups, loops and retries",
    f"{DAG}/code": "every page of the UI",
    f"{DAG}/tasks/square/task_instances": "n2",
    RUN: "checks.flaky",
    f"{TASK}/numbers": "making <script>alert(1)</script> naïve",
    f"{TASK}/cluster.work/rendered_templates": "bash_command",
    f"{TASK}/total/xcom": "datetime.timedelta",
    f"{TASK}/checks.flaky?try_number=1": "the first try always fails",
    f"{TASK}/square/mapped": "n1",
    f"{TASK}/square/mapped/2": "Returned value was: 4",
    f"{TASK}/group/doubling/iterations": "at 2",
    "/dags/waiting/runs/first/callbacks": "builtins.dict",
}
TABS = {
    "/assets": "1 Dag",
    "/assets/1": "Triggered Dag Run",
    "/assets/1/asset-state-store": "cursor",
    "/dag_bundles/showcase": "broken.py",
    "/settings": "Default graph direction",
    f"{DAG}/runs": "Manual",
    f"{DAG}/calendar": "Total Runs",
    f"{DAG}/events": "trigger_dag_run",
    f"{DAG}/versions": "Version",
    f"{DAG}/tasks/numbers": "Failed Task",
    f"{DAG}/tasks/group/checks": "Task Group",
    f"{RUN}/details": "Last Scheduling Decision",
    f"{RUN}/events": "trigger_dag_run",
    f"{RUN}/code": "every page of the UI",
    "/dags/consumer/runs": "Asset Triggered",
    f"{TASK}/total/details": "default_pool",
    f"{TASK}/total/events": "running",
    f"{TASK}/total/asset_events": "report",
    f"{TASK}/total/task-state-store": "j-17",
    f"{TASK}/group/checks": "checks.first",
    "/dags/daily/backfills": "No Backfills found",
}
# Right after it has deleted one of these, the UI asks for it once more.
DELETED = (
    "/api/v2/assets/1/state-store/",
    "/api/v2/dags/showcase/dagRuns/first/taskInstances/total/state-store/",
    *("/api/v2/dags/failing", "/ui/grid/runs/failing", "/ui/grid/structure/failing"),
)


@pytest.fixture(scope="module")
def showcase(tmp_path_factory):
    root = tmp_path_factory.mktemp("ui") / "showcase"
    shutil.copytree(Path(__file__).with_name("showcase"), root)
    with running_lite(root, root.with_name("home")) as lite:
        lite.trigger("waiting", dag_run_id="first")
        assert lite.finish(lite.trigger("failing", dag_run_id="first")) == "failed"
        assert lite.finish(lite.trigger("showcase", dag_run_id="first")) == "success"
        yield lite


@pytest.fixture
def ui(showcase):
    # The console repeats each 404.
    gone = ["404 (Not Found)", *(f"404 GET {showcase.url}{path}" for path in DELETED)]
    with chromium() as browser, watched_page(browser, showcase.url, expected=gone) as page:
        log_in(page, showcase.password)
        expect(page.get_by_text("Dag Import Error")).to_be_visible()
        yield Ui(page, showcase)


def test_the_pages_show_their_data(ui):
    for path, text in PAGES.items():
        ui.visit(path, text)

    ui.visit(RUN, "checks.flaky")
    with ui.page.expect_response(re.compile("/ui/gantt/")):
        ui.press("Show Gantt")
    ui.press("Show Graph")
    expect(ui.page.get_by_test_id("rf__node-doubling")).to_be_visible()


@pytest.mark.slow
def test_every_tab_shows_its_data(ui):
    for path, text in TABS.items():
        ui.visit(path, text)

    ui.visit("/dags/failing/runs/first/plugin/callback-logs", "Callback Logs")
    expect(ui.page.frame_locator("iframe").get_by_text("telling the owner")).to_be_visible()


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_every_action_takes_effect(ui):
    for action in ACTIONS:
        action(ui)
