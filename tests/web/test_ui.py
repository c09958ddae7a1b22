"""Airflow's UI in a real browser, on Dags with maps, groups, loops and retries."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, log_in, visit, watched_page
from tests.support.lite import running_lite
from tests.support.waiting import eventually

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
def page(showcase):
    with chromium() as browser, watched_page(browser, showcase.url) as page:
        log_in(page, showcase.password)
        expect(page.get_by_text("Dag Import Error")).to_be_visible()
        yield page


def press(within, name):
    within.get_by_role("button", name=re.compile(name)).first.click()


def changes(lite):
    events = lite.get("eventLogs", owner_pattern="admin", limit=100)["event_logs"]
    return [event["event"] for event in events]


def test_the_pages_show_their_data(page):
    for path, text in PAGES.items():
        visit(page, path, text)

    visit(page, RUN, "checks.flaky")
    with page.expect_response(re.compile("/ui/gantt/")):
        press(page, "Show Gantt")
    press(page, "Show Graph")
    expect(page.get_by_test_id("rf__node-doubling")).to_be_visible()


def test_the_buttons_take_effect(page, showcase):
    header, dialog = page.get_by_test_id("header-card"), page.get_by_role("dialog")
    failing = "dags/failing/dagRuns/first"

    def done(event, *, times=1):
        eventually(lambda: changes(showcase).count(event) >= times)
        expect(dialog).to_be_hidden()

    visit(page, "/dags/waiting/runs/first/tasks/ask/required_actions", "Ship it?")
    page.get_by_test_id("hitl-option-Ship").click()
    done("update_hitl_detail")

    visit(page, f"{TASK}/total/xcom", "a/b")
    press(page, "Add XCom")
    dialog.get_by_role("textbox").first.fill("typed")
    press(dialog, "Save")
    done("create_xcom_entry")

    visit(page, "/dags/failing/runs/first/tasks/divide", "ZeroDivisionError")
    press(header, "to clear")
    expect(dialog.get_by_text("after").first).to_be_visible()
    press(dialog, "Confirm")
    done("post_clear_task_instances")
    eventually(lambda: showcase.get(f"{failing}/taskInstances/divide")["try_number"] == 2)
    assert showcase.finish(failing) == "failed"
    press(header, "Mark Task Instance as")
    page.get_by_role("menuitem", name="Success").click()
    press(dialog, "Confirm")
    done("patch_task_instance")
    assert showcase.finish(failing) == "success"

    visit(page, "/dags/failing/runs/first", "Triggering User")
    page.get_by_test_id("mark-run-as-button").first.click()
    page.get_by_test_id("mark-run-as-failed").click()
    page.get_by_test_id("mark-run-as-confirm").click()
    done("patch_dag_run")
    press(header, "to clear")
    press(dialog, "Confirm")
    done("clear_dag_run")
    assert showcase.finish(failing) == "failed"

    visit(page, DAG, "Last Dag Run")
    page.get_by_test_id("trigger-dag-button").first.click()
    dialog.locator("[name=element_size]").fill("2")
    page.get_by_test_id("trigger-dag-submit").click()
    done("trigger_dag_run", times=4)
    assert showcase.get("dags/showcase/dagRuns", order_by="-id")["dag_runs"][0]["conf"] == {
        "size": 2
    }

    visit(page, "/dags/failing", "Last Dag Run")
    press(header, "Favorite Dag")
    done("favorite_dag")
    press(header, "Reparse Dag")
    done("reparse_dag_file")
    page.get_by_test_id("toggle-pause").first.click()
    done("patch_dag")
