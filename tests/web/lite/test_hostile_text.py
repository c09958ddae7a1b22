"""Text that a page or a terminal would obey is only shown, in a real browser and on a terminal."""

import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, log_in, visit, watched_page
from tests.support.lite import DEXAFLOW, running_lite, write_files
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

MARKUP = "\"'><img src=x onerror=alert(1)>"
CONTROLS = "\x1b]0;title\x07 \x1b[2J \x9b2J \r[/bold]"
TEXT = f"{MARKUP} 語 {CONTROLS}"
DAG = f"""
    from airflow.sdk import DAG, Asset, Param, Variable, task

    TEXT = {TEXT!r}

    with DAG(
        "hostile",
        dag_display_name="name" + TEXT,
        description="description" + TEXT,
        tags=["tag" + TEXT],
        default_args=dict(owner="owner" + TEXT),
        params=dict(text=Param("param" + TEXT)),
    ):
        @task(map_index_template="index" + TEXT, outlets=[Asset("asset" + TEXT, "s3://hostile")])
        def echo(_, ti):
            print("printed" + TEXT)
            ti.xcom_push("key" + TEXT, "value" + TEXT)
            Variable.set("variable" + TEXT, TEXT)

        @task(task_display_name="task" + TEXT)
        def fail():
            raise ValueError("error" + TEXT)

        echo.expand(_=[0]) >> fail()
"""
FILE = "dags/hostile\x1b[2J.py"
BROKEN = f"dags/file{MARKUP}.py"
RUN = "/dags/hostile/runs/first"
PAGES = [
    ("/dags", "name"),
    ("/dags", "tag"),
    ("/dag_runs", "run"),
    ("/task_instances", "index"),
    ("/xcoms", "key"),
    ("/assets", "asset"),
    ("/variables", "variable"),
    ("/pools", "pool"),
    ("/dags/hostile/details", "description"),
    ("/dags/hostile/tasks", "task"),
    (f"{RUN}/details", "conf"),
    (f"{RUN}/tasks/echo/mapped/0", "printed"),
    (f"{RUN}/tasks/echo/mapped/0/xcom", "value"),
    (f"{RUN}/tasks/fail", "error"),
]
COMMANDS = [
    ("dags", "show", "hostile"),
    ("runs", "list", "hostile"),
    ("runs", "status", "hostile", "first"),
    ("runs", "status", "hostile", "first", "--output", "json"),
    ("runs", "logs", "hostile", "first", "fail"),
    ("variables", "list"),
    ("pools", "list"),
    ("run", FILE),
    ("run", BROKEN),
]


@pytest.fixture(scope="module")
def lite(tmp_path_factory):
    root = tmp_path_factory.mktemp("hostile") / "repo"
    broken = f"from airflow.sdk import DAG\nraise ValueError({'import' + TEXT + 'last' + MARKUP!r})"
    write_files(root, {FILE: DAG, BROKEN: broken})
    environ = {"AIRFLOW__SCHEDULER__ALLOWED_RUN_ID_PATTERN": ".*"}
    with running_lite(root, root.with_name("home"), environ=environ) as lite:
        eventually(lambda: lite.dag_ids() and lite.import_errors())
        lite.send("POST", "pools", {"name": f"pool{TEXT}", "slots": 1})
        for run_id in ("first", f"run{TEXT}".replace("/", "")):
            body = {"conf": {"text": f"conf{MARKUP}"}, "note": f"note{TEXT}"}
            assert lite.finish(lite.trigger("hostile", dag_run_id=run_id, **body)) == "failed"
        yield lite


def test_a_browser_shows_it_as_text(lite):
    """Markup that took effect would ask the server for `x`, which fails the test."""
    with chromium() as browser, watched_page(browser, lite.url) as page:
        dialogs = []
        page.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
        log_in(page, lite.password)
        page.get_by_role("button", name="Dag Import Error").click()
        page.get_by_text(f"file{MARKUP}").first.click()
        expect(page.get_by_text(f"ValueError: import{MARKUP}")).to_be_visible()
        page.keyboard.press("Escape")

        for path, word in PAGES:
            visit(page, path, re.compile(word + r"\W{3,4}<img"))

        page.get_by_role("link", name="Editor").click()
        editor = page.frame_locator("iframe")
        editor.get_by_title(BROKEN, exact=True).click()
        expect(editor.locator(".line-message")).to_contain_text(f"last{MARKUP}")
        assert not dialogs


@pytest.mark.parametrize("command", COMMANDS, ids=lambda it: ascii(" ".join(it)[:40]))
def test_a_terminal_is_sent_none_of_its_controls(lite, command):
    shown = on_a_terminal(lite, *command)

    assert "<img" in shown
    assert_harmless(shown)


def test_nor_is_that_of_lite_itself(lite):
    assert "<img" in lite.output
    assert_harmless(lite.output)


def assert_harmless(shown):
    assert not re.search("\x1b]0|\x1b\\[2J|[\x07\x9b]|\r\\[/bold]|MarkupError", shown), shown


def on_a_terminal(lite, *arguments):
    screen, keyboard = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), keyboard)
    environ = lite.environ | {"TERM": "xterm-256color", "COLUMNS": "200"}
    with subprocess.Popen([*DEXAFLOW, *arguments], cwd=lite.root, env=environ, **streams):
        os.close(keyboard)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while data := os.read(screen, 65536):
                shown += data
    os.close(screen)
    return shown.decode()
