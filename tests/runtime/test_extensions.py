"""Callbacks, emails, plugins, policies and backends: users' code around a task."""

import email
from uuid import uuid4

import pytest
from aiosmtpd.controller import Controller
from msgspec import json

from dexaflow.model.protocol import CallbackWork
from dexaflow.model.run import Deadline
from dexaflow.model.settings import Settings
from dexaflow.model.spec import CallbackKind
from tests.runtime.rig import NOW, Plane, Project, running, until
from tests.support.ports import free_port

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def callback(project, kind, task_id="work", *, of_task=False, deadline=None):
    startup = project.startup(task_id)
    work = CallbackWork(
        kind, "dag.py", startup.ti_context.dag_run, "a reason", startup, of_task, deadline, NOW
    )
    return await project.submit(work).end()


async def test_a_dags_callbacks_all_run_and_have_a_log(project):
    project.tasks(
        """
        def work(): pass
        def _tell(context):
            print("printed", context["reason"], context["ti"].task_id, context["ds"])
            logging.getLogger("own").info("logged")
        """,
        top="import logging",
        dag="on_failure_callback=[lambda context: 1 / 0, _tell]",
    )
    seen = await callback(project, CallbackKind.FAILURE)
    assert seen.output[:3] == ["Callback failed", "printed a reason work 2026-03-01", "logged"]
    assert seen.exited.failure


async def test_a_callback_is_stopped_at_its_limit(tmp_path, airflow_home):
    plane = Plane(Settings(max_callback_seconds=1))
    async with running(plane, tmp_path / "agent"):
        project = Project(plane, tmp_path / "project", airflow_home)
        hang = "on_failure_callback=lambda context: time.sleep(600)"
        project.tasks("def work(): pass", top="import time", dag=hang)
        seen = await callback(project, CallbackKind.FAILURE)
    assert "has run for 1 s, which is DEXAFLOW_MAX_CALLBACK_SECONDS" in seen.exited.failure


@pytest.mark.parametrize(
    "alert",
    [
        "SyncCallback(_plain, {'word': 'late'})",
        "AsyncCallback(_awaited, {'word': 'late'})",
        "SyncCallback(Notifier, {'word': 'late'})",
    ],
)
async def test_a_missed_deadline_calls_its_function_or_notifier(project, alert):
    project.tasks(
        """
        def work(): pass
        def _plain(word, context): print(word, context["dag_run"]["dag_run_id"])
        async def _awaited(word, **extra): _plain(word, extra["context"])
        class Notifier(BaseNotifier):
            def __init__(self, word, **extra):
                super().__init__(**extra)
                self.word = word
            def notify(self, context): _plain(self.word, context)
        """,
        top="from datetime import timedelta\nfrom airflow.sdk import *",
        dag=f"deadline=DeadlineAlert(DeadlineReference.DAGRUN_QUEUED_AT, timedelta(1), {alert})",
    )
    missed = Deadline(id=uuid4(), dag_id="d", run_id="run", alert=0, due_at=NOW, created_at=NOW)
    seen = await callback(project, CallbackKind.DEADLINE, deadline=missed)
    assert (seen.output, seen.exited.failure) == (["late run"], None)


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content)))
        return "250 OK"


@pytest.fixture
def inbox(plane):
    server = Controller(Inbox(), hostname="127.0.0.1", port=free_port())
    server.start()
    extra = json.encode({"disable_tls": True, "disable_ssl": True}).decode()
    address = {"host": "127.0.0.1", "port": server.port}
    plane.connections["smtp_default"] = {"conn_type": "smtp", "extra": extra, **address}
    yield server.handler
    server.stop()


async def test_emails_go_out_on_failure_on_retry_and_for_a_dead_task(project, inbox):
    project.tasks("""
        @task(email="team@example.com", on_failure_callback=lambda context: print("called back"))
        def work(): raise ValueError("out of range")
    """)
    await project.run("work", should_retry=True)
    await project.run("work")
    dead = await callback(project, CallbackKind.FAILURE, of_task=True)
    assert "called back" in dead.output
    await until(lambda: len(inbox) == 3)
    assert {to for recipients, _ in inbox for to in recipients} == {"team@example.com"}
    bodies = [message.get_payload(0).get_payload(decode=True) for _, message in inbox]
    assert [b"out of range" in body for body in bodies] == [True, True, False]
    assert b"a reason" in bodies[2]


PLUGIN = """
    from airflow.sdk.plugins_manager import AirflowPlugin
    from airflow.listeners import hookimpl

    BULK = b"x" * 8_000_000  # Enough for the plugins to get a template of their own.

    def shout(text): return text.upper() + "{mark}"

    class Listener:
        @hookimpl
        def on_task_instance_success(self, previous_state, task_instance):
            print("heard", task_instance.task_id)
        @hookimpl
        def on_dag_run_success(self, dag_run, msg):
            print("heard", dag_run.run_id, dag_run.queued_at.year)

    class Plugin(AirflowPlugin):
        name, macros, listeners = "own", [shout], [Listener()]
"""


async def test_a_plugins_macros_and_listeners_work_and_an_edit_counts_at_once(project):
    project.tasks(
        "def work(task, **c): return task.render_template('{{ macros.own.shout(ds) }}', c)"
    )
    for mark in "!?":
        project.write("plugins/own.py", PLUGIN.format(mark=mark))
        seen = await project.run("work")
        assert seen.value == f"2026-03-01{mark}"
        assert "heard work" in seen.output
    assert (await project.parse()).dags[0].spec.callbacks == {CallbackKind.SUCCESS}
    assert (await callback(project, CallbackKind.SUCCESS)).output == ["heard run 2026"]


async def test_an_extra_link_is_described_and_pushed(project):
    project.write(
        "dag.py",
        """
        from airflow.sdk import DAG, BaseOperator, BaseOperatorLink
        class Docs(BaseOperatorLink):
            name = "Docs"
            def get_link(self, operator, *, ti_key): return f"https://example.com/{ti_key.task_id}"
        class Linked(BaseOperator):
            operator_extra_links = (Docs(),)
            def execute(self, context): pass
        with DAG("d"): Linked(task_id="work")
        """,
    )
    key = (await project.parse()).dags[0].spec.tasks[0].extra_links["Docs"]
    assert (await project.run("work")).xcoms == {key: "https://example.com/work"}


LOCAL_SETTINGS = """
    import pathlib
    from airflow.exceptions import AirflowClusterPolicyViolation

    def task_policy(task):
        with open(pathlib.Path(__file__).with_name("ledger"), "a") as ledger:
            ledger.write(f"{{task.dag_id}} ")
        if task.task_id == "banned":
            raise AirflowClusterPolicyViolation("No task may be called that.")
        task.retries = {retries}

    def task_instance_mutation_hook(task_instance):
        task_instance.pool = "chosen"
"""


async def test_cluster_policies_apply_to_the_users_dags_alone_and_can_be_edited(project):
    project.write("config/airflow_local_settings.py", LOCAL_SETTINGS.format(retries=4))
    project.tasks("def work(task): return task.retries")
    [task] = (await project.parse()).dags[0].spec.tasks
    assert (task.retries, task.pool, (await project.run("work")).value) == (4, "chosen", 4)
    await project.run("work")
    assert (project.root / "config/ledger").read_text().split() == ["d"] * 3
    project.write("config/airflow_local_settings.py", LOCAL_SETTINGS.format(retries=5))
    assert (await project.run("work")).value == 5
    project.tasks("def banned(): pass")
    assert "No task may be called that." in (await project.parse()).error


async def test_custom_backends_serve_tasks_and_never_hear_of_the_dummy_ones(project):
    project.write(
        "backends.py",
        """
        from airflow.sdk.bases.secrets_backend import BaseSecretsBackend
        from airflow.sdk.bases.xcom import BaseXCom

        class Reversed(BaseXCom):
            calls = []
            @staticmethod
            def serialize_value(value, **where):
                Reversed.calls.append(value)
                return value[::-1]
            @staticmethod
            def deserialize_value(result): return result.value[::-1]

        class Vault(BaseSecretsBackend):
            def get_variable(self, key, team_name=None): return f"vault's {key}"
        """,
    )
    project.configure(
        {
            "AIRFLOW__CORE__XCOM_BACKEND": "backends.Reversed",
            "AIRFLOW__SECRETS__BACKEND": "backends.Vault",
        }
    )
    project.tasks("""
        def push():
            import backends
            assert backends.Reversed.calls == []
            return Variable.get("v")
        def pull(ti): print(ti.xcom_pull("push"))
    """)
    assert (await project.run("push")).value == "v s'tluav"
    assert (await project.run("pull")).output[0] == "vault's v"


async def test_an_airflow_that_cannot_be_imported_is_reported_with_the_reason(project):
    project.configure({"AIRFLOW__CORE__XCOM_BACKEND": "nowhere.Backend"})
    project.tasks("def work(): pass")
    assert "nowhere.Backend" in (await project.parse()).error
    project.configure(python=str(project.root / "no-python"))
    assert "no-python could start" in (await project.run("work")).exited.failure
