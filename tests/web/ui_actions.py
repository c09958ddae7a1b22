"""Each action of Airflow's UI, done as a person does it, with a check that it took effect."""

import re

from playwright.sync_api import expect

from tests.support.browser import visit
from tests.support.waiting import eventually

SHOWCASE = "/dags/showcase/runs/first"


class Ui:
    def __init__(self, page, lite):
        self.page, self.lite = page, lite
        # With no GPU, drawing them takes most of the time.
        page.add_style_tag(content="* { animation: none !important; transition: none !important }")
        self.header = page.get_by_test_id("header-card")
        self.dialog = page.get_by_role("dialog").or_(page.get_by_role("alertdialog")).last

    def visit(self, path, text):
        visit(self.page, path, text)

    def see(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def row(self, text):
        return self.page.get_by_role("row").filter(has_text=text).first

    def tick(self, *texts):
        for text in texts:
            self.row(text).locator("label").first.click()

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=re.compile(name)).first.click()

    def choose(self, name):
        self.page.get_by_role("menuitem", name=re.compile(name)).first.click()

    def confirm(self, name="Confirm"):
        self.dialog.get_by_role("button", name=re.compile(name)).last.click()
        expect(self.page.locator("[aria-modal=true]:visible")).to_have_count(0)

    def write(self, *texts):
        for index, text in enumerate(texts):
            self.dialog.get_by_role("textbox").nth(index).fill(text)

    def holds(self, path, field, value, **query):
        eventually(lambda: self.lite.get(path, **query)[field] == value)

    def has_done(self, event, times=1):
        self.holds("eventLogs", "total_entries", times, event=event)


def answer_a_question(ui):
    ui.visit("/dags/waiting/runs/first/tasks/ask/required_actions", "Ship it?")
    ui.page.get_by_test_id("hitl-option-Ship").click()
    ui.holds("dags/waiting/dagRuns/first/taskInstances/ask", "state", "success")


def mend_a_task(ui):
    run = "dags/failing/dagRuns/first"
    ui.visit("/dags/failing/runs/first/tasks/divide", "ZeroDivisionError")
    ui.press("to clear", ui.header)
    expect(ui.dialog.get_by_text("after").first).to_be_visible()
    ui.confirm()
    ui.holds(f"{run}/taskInstances/divide", "try_number", 2)
    ui.holds(run, "state", "failed")
    ui.press("Mark Task Instance as", ui.header)
    ui.choose("Success")
    ui.confirm()
    ui.holds(run, "state", "success")
    ui.press("Add a note")
    ui.write("looked at")
    ui.confirm()
    ui.holds(f"{run}/taskInstances/divide", "note", "looked at")


def mend_a_run(ui):
    run = "dags/failing/dagRuns/first"
    ui.visit("/dags/failing/runs/first", "Triggering User")
    ui.press("Mark Dag Run as", ui.header)
    ui.choose("Failed")
    ui.confirm()
    ui.holds(run, "state", "failed")
    ui.press("to clear", ui.header)
    ui.confirm()
    ui.holds(f"{run}/taskInstances/divide", "try_number", 3)
    ui.press(r"Add a note\.\.\.")
    ui.write("known")
    ui.confirm()
    ui.holds(run, "note", "known")


def mend_a_group(ui):
    flaky = "dags/showcase/dagRuns/first/taskInstances/checks.flaky"
    ui.visit(f"{SHOWCASE}/tasks/group/checks", "checks.flaky")
    ui.press("Mark Task Group as", ui.header)
    ui.choose("Failed")
    ui.confirm()
    ui.holds(flaky, "state", "failed")
    ui.press("to clear", ui.header)
    expect(ui.dialog.get_by_text("checks.flaky").first).to_be_visible()
    ui.confirm()
    ui.holds(flaky, "try_number", 3)
    ui.holds("dags/showcase/dagRuns/first", "state", "success")


def edit_xcoms(ui):
    xcoms = "dags/showcase/dagRuns/first/taskInstances/total/xcomEntries"
    ui.visit(f"{SHOWCASE}/tasks/total/xcom", "a/b")
    ui.press("Add XCom")
    ui.write("typed")
    ui.confirm("Save")
    ui.press("Edit XCom", ui.row("typed"))
    ui.confirm("Save")
    ui.has_done("update_xcom_entry")
    ui.press("Delete XCom", ui.row("a/b"))
    ui.confirm("Delete")
    ui.holds(xcoms, "total_entries", 0, xcom_key="a/b")


def edit_stored_state(ui):
    pages = {
        f"{SHOWCASE}/tasks/total/task-state-store": (
            "job",
            "dags/showcase/dagRuns/first/taskInstances/total/state-store",
        ),
        "/assets/1/asset-state-store": ("cursor", "assets/1/state-store"),
    }
    for page, (key, entries) in pages.items():
        ui.visit(page, re.compile(f"^{key}$"))
        ui.press("Add .* State Store")
        ui.write("typed")
        ui.dialog.locator(".monaco-editor").click()
        ui.page.keyboard.insert_text("5")
        ui.confirm("Save")
        ui.holds(f"{entries}/typed", "value", 5)
        ui.press("Edit", ui.row("typed"))
        ui.dialog.locator(".monaco-editor").click()
        ui.page.keyboard.insert_text("6")
        ui.confirm("Save")
        ui.holds(f"{entries}/typed", "value", 56)
        ui.press("Delete", ui.row("typed"))
        ui.confirm("Delete")
        ui.holds(entries, "total_entries", 1)
        ui.press("Clear All")
        ui.confirm("Clear All")
        ui.holds(entries, "total_entries", 0)


def make_asset_events(ui):
    ui.visit("/assets/1", "Create Event")
    ui.press("Create Event")
    ui.confirm("Create Event")
    ui.has_done("create_asset_event")
    ui.press("Create Event")
    ui.dialog.get_by_text("Materialize", exact=True).click()
    ui.confirm("Trigger|Create Event")
    ui.holds("dags/showcase/dagRuns", "total_entries", 1, run_type="asset_materialization")


def trigger_with_a_param(ui):
    ui.visit("/dags/showcase/tasks", "BashOperator")
    ui.page.get_by_test_id("trigger-dag-button").first.click()
    ui.dialog.locator("[name=element_size]").fill("2")
    ui.confirm("Trigger")
    ui.holds("dags/showcase/dagRuns", "total_entries", 1, conf_contains='"size": 2')


def steer_a_backfill(ui):
    """The Dag stays paused, so that the backfill lasts."""
    ui.visit("/dags/daily/tasks", "TriggerDagRunOperator")
    ui.page.get_by_test_id("trigger-dag-button").first.click()
    ui.dialog.get_by_text("Backfill", exact=True).click()
    for index, day in enumerate(("01", "03")):
        field = ui.page.get_by_test_id("datetime-input").filter(visible=True).nth(index)
        field.click()
        date = ui.page.get_by_placeholder("YYYY/MM/DD").filter(visible=True)
        date.fill(f"2025/01/{day}")
        field.click()
        expect(date).to_have_count(0)
    ui.see("3 runs will be triggered")
    ui.dialog.get_by_text("Keep paused").click()
    ui.confirm("Run Backfill")
    ui.see("Backfill in progress")
    ui.visit("/dags/daily/backfills", "Missing Runs")
    for button, is_paused in (("Pause backfill", True), ("Unpause backfill", False)):
        ui.press(button)
        ui.holds("backfills/1", "is_paused", is_paused)
    ui.press("Cancel backfill")
    eventually(lambda: ui.lite.get("backfills/1")["completed_at"])
    ui.visit("/dags/daily/backfills/1", "2025-01-02")


def change_task_instances_in_bulk(ui):
    tasks = "dags/failing/dagRuns/bulk/taskInstances"
    ui.lite.finish(ui.lite.trigger("failing", dag_run_id="bulk"))
    ui.visit("/dags/failing/runs/bulk", "Triggering User")
    ui.tick("divide", "after")
    ui.press("Clear Task Instances")
    ui.confirm()
    ui.holds(f"{tasks}/divide", "try_number", 2)
    ui.holds("dags/failing/dagRuns/bulk", "state", "failed")
    ui.tick("divide", "after")
    ui.press("Mark Task Instances as")
    ui.choose("Success")
    ui.confirm()
    ui.holds(tasks, "total_entries", 2, state="success")
    ui.lite.finish("dags/failing/dagRuns/bulk")
    ui.press("Delete Task Instance", ui.row("after"))
    ui.confirm("Delete")
    ui.holds(tasks, "total_entries", 1)
    ui.tick("divide")
    ui.press("Delete Task Instances")
    ui.confirm()
    ui.holds(tasks, "total_entries", 0)


def change_runs_in_bulk(ui):
    runs, names = "dags/failing/dagRuns", ("many_1", "many_2", "many_3")
    for name in names:
        ui.lite.finish(ui.lite.trigger("failing", dag_run_id=name))
    ui.visit("/dags/failing/runs", "many_3")
    ui.tick(*names)
    ui.press("Clear Dag Runs")
    ui.confirm()
    ui.holds(f"{runs}/many_3/taskInstances/divide", "try_number", 2)
    ui.holds(runs, "total_entries", 3, run_id_pattern="many", state="failed")
    ui.tick(*names)
    ui.press("Mark Dag Runs as")
    ui.choose("Success")
    ui.confirm()
    ui.holds(runs, "total_entries", 3, run_id_pattern="many", state="success")
    ui.press("Delete Dag Run", ui.row("many_3"))
    ui.confirm("Delete")
    ui.tick(*names[:2])
    ui.press("Delete Dag Runs")
    ui.confirm()
    ui.holds(runs, "total_entries", 0, run_id_pattern="many")


def pause_dags_in_bulk(ui):
    ui.visit("/dags", "consumer")
    ui.press("Show table view")
    for button, count in (("bulk-pause-drain-dags", 2), ("bulk-unpause-dags", 0)):
        ui.tick("consumer", "failing")
        ui.page.get_by_test_id(button).click()
        ui.confirm("Confirm|ause")
        ui.holds("dags", "total_entries", count, dag_id_pattern="consumer|failing", paused=True)


def drain_a_dag(ui):
    ui.visit("/dags/waiting/tasks", "HITLOperator")
    for button, state in (("banner-cancel-drain", "active"), ("banner-pause-now", "paused")):
        ui.page.get_by_test_id("toggle-pause").first.click()
        ui.page.get_by_test_id("drain-dag").click()
        ui.holds("dags/waiting", "scheduling_state", "draining")
        ui.page.get_by_test_id("draining-badge").first.click()
        ui.page.get_by_test_id(button).click()
        ui.holds("dags/waiting", "scheduling_state", state)


def keep_and_delete_a_dag(ui):
    ui.visit("/dags/failing/tasks", "divide")
    for button, is_favorite in (("Favorite Dag", True), ("Unfavorite Dag", False)):
        ui.press(button, ui.header)
        ui.holds("dags/failing/details", "is_favorite", is_favorite)
    ui.press("Reparse Dag", ui.header)
    ui.has_done("reparse_dag_file")
    ui.press("Delete Dag", ui.header)
    ui.confirm("Delete")
    ui.holds("dags/~/dagRuns", "total_entries", 0, dag_id_pattern="failing")


def make_a_token_and_log_out(ui):
    ui.press("User")
    ui.choose("Generate Token")
    ui.press("Generate", ui.dialog)
    ui.see("Your token has been generated")
    ui.confirm("Close")
    ui.press("User")
    ui.choose("Logout")
    ui.press("Confirm", ui.dialog)
    expect(ui.page.locator("[name=password]")).to_be_visible()


# Each leaves what the next one needs.
ACTIONS = (
    answer_a_question,
    mend_a_task,
    mend_a_run,
    mend_a_group,
    edit_xcoms,
    edit_stored_state,
    make_asset_events,
    trigger_with_a_param,
    steer_a_backfill,
    change_task_instances_in_bulk,
    change_runs_in_bulk,
    pause_dags_in_bulk,
    drain_a_dag,
    keep_and_delete_a_dag,
    make_a_token_and_log_out,
)
