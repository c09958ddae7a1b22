"""One try of a task, from its start to its last report."""

import os
import pwd
import sys
from pathlib import Path

import pytest

from dexaflow.model.overrides import Overrides, TaskDefaults, TaskOverrides
from dexaflow.model.protocol import Read, Write
from dexaflow.model.sdk.reads import GetXComListItem
from dexaflow.model.sdk.writes import RetryTask, SucceedTask
from dexaflow.model.states import TaskState
from tests.runtime.rig import is_alive, until

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_the_return_value_shares_a_frame_with_the_success(project, plane):
    project.tasks("def quick(): return 1")

    async def shares_a_frame():
        seen = await project.run("quick")
        frames = [
            [
                type(m.body).__name__
                for m in frame
                if isinstance(m, Write) and m.caller_id == seen.id
            ]
            for frame in plane.frames
        ]
        return any({"SetXCom", "SucceedTask"} <= set(frame) for frame in frames)

    # A busy machine may pause a task between the two for longer than the agent holds a write.
    assert any([await shares_a_frame() for _ in range(10)])


async def test_a_task_reads_its_own_writes(project):
    project.tasks("""
        def echo(ti):
            pulled = []
            for number in range(100):
                ti.xcom_push("key", number)
                pulled.append(ti.xcom_pull(key="key"))
            Variable.set("v", "new")
            return [pulled, Variable.get("v")]
    """)
    assert (await project.run("echo")).value == [list(range(100)), "new"]


@pytest.mark.parametrize(
    ("size", "what"), [(1_000_001, "The XCom 'return_value'"), (70_000_000, "A value")]
)
async def test_an_xcom_past_the_limit_fails_its_task_by_name(project, size, what):
    project.tasks(f"def big(ti): ti.xcom_push('return_value', 'x' * {size})")
    seen = await project.run("big")
    assert seen.exited.result.state is TaskState.FAILED
    assert what in seen.text
    assert "DEXAFLOW_MAX_XCOM_BYTES" in seen.text
    assert seen.xcoms == {}


MAPPED = """
    from airflow.sdk import DAG, task
    with DAG("d"):
        numbers = task(lambda: [(n, str(n)) for n in range({width})], task_id="numbers")()
        pair = task(lambda a, b: [a, b], task_id="pair").expand(a=numbers, b=numbers.map(len))
"""


async def test_a_refused_push_fails_its_task(project):
    project.write("dag.py", MAPPED.format(width=101))
    seen = await project.run("numbers")
    assert seen.exited.result.state is TaskState.FAILED
    assert "too many to map over" in seen.text


async def test_a_mapped_task_is_sent_only_its_own_items(project, plane):
    project.write("dag.py", MAPPED.format(width=10))
    await project.run("numbers")
    seen = await project.run("pair", map_index=73)
    assert seen.value[0]["__data__"] == [7, "7"]
    assert seen.value[1] == 2
    asked = [m for frame in plane.frames for m in frame if isinstance(m, Read)]
    assert {type(m.request) for m in asked if m.caller_id == seen.id} == {GetXComListItem}


async def test_an_unknown_request_is_refused_by_name(project):
    project.tasks("""
        def ask():
            import pydantic
            from airflow.sdk.execution_time.task_runner import SUPERVISOR_COMMS
            SUPERVISOR_COMMS.send(pydantic.create_model("New", type=(str, "GetWeather"))())
    """)
    assert "cannot answer the request GetWeather" in (await project.run("ask")).text


async def test_a_failure_takes_effect_at_the_exit_after_its_callbacks(project):
    project.tasks("""
        @task(on_retry_callback=lambda context: Variable.set("called", "yes"))
        def fail(): raise ValueError
    """)
    seen = await project.run("fail", should_retry=True)
    assert isinstance(seen.exited.result, RetryTask)
    assert [type(body).__name__ for body in seen.bodies[-2:]] == ["PutVariable", "Exited"]


@pytest.mark.parametrize(
    ("code", "failure"),
    [
        ("os._exit(0)", "exited before the task had ended"),
        ("os._exit(7)", "exited with code 7"),
        ("os.kill(os.getpid(), 9)", "killed by SIGKILL"),
        ("import ctypes; ctypes.string_at(0)", "killed by SIGSEGV"),
        ("os.write(0, b'\\0\\0\\0\\1\\xc1'); Variable.set('a', 'b')", "exited with code 1"),
    ],
)
async def test_an_exit_without_a_result_is_a_failure(project, code, failure):
    project.tasks(f"def die(): {code}")
    seen = await project.run("die")
    assert (seen.succeeded, seen.exited.result) == (False, None)
    assert failure in seen.exited.failure
    assert failure not in seen.text, "the engine logs it, once"


@pytest.mark.parametrize("apart", ["env={}", "stdin=subprocess.DEVNULL"])
async def test_the_programs_of_a_killed_task_end_before_it_is_reported(project, apart):
    project.tasks(f"""
        def die():
            import subprocess
            print(subprocess.Popen(["sleep", "600"], start_new_session=True, {apart}).pid)
            os.kill(os.getpid(), 9)
    """)
    assert not is_alive(int((await project.run("die")).output[0]))


async def test_stopping_a_task_calls_on_kill(project, plane):
    project.write(
        "dag.py",
        """
        from airflow.providers.standard.operators.bash import BashOperator
        from airflow.sdk import DAG
        command = "trap 'echo termed' TERM; echo pid=$$; sleep 600 & wait"
        with DAG("d"):
            BashOperator(task_id="t", bash_command=command)
        """,
    )
    seen = project.start("t")
    await until(lambda: any(line.startswith("pid=") for line in seen.output))
    plane.stop(seen)
    await seen.end()
    assert "termed" in seen.output
    assert not seen.succeeded


@pytest.mark.parametrize("setup", ["pass", "signal.signal(signal.SIGTERM, signal.SIG_IGN)"])
async def test_a_stopped_task_ends_even_if_it_ignores_sigterm(project, plane, setup):
    project.tasks(
        f"def stay():\n    import signal, time\n    {setup}; print('ready'); time.sleep(600)"
    )
    seen = project.start("stay")
    await seen.printed("ready")
    plane.stop(seen)
    assert (await seen.end()).exited.failure == "A test has stopped it."
    assert not is_alive(seen.pid)


async def test_a_task_can_be_stopped_before_it_has_a_process_and_while_it_imports(project, plane):
    project.tasks("def never(): pass", top="import time; print('importing'); time.sleep(600)")
    importing, waiting = project.start("never"), project.start("never")
    await importing.printed("importing")
    for seen in (waiting, importing):
        plane.stop(seen)
        assert (await seen.end()).exited.failure == "A test has stopped it."


async def test_a_task_that_swallows_its_timeout_is_ended(project):
    project.tasks(
        """
        @task(execution_timeout=datetime.timedelta(seconds=0.05))
        def deaf():
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            time.sleep(600)
        """,
        top="import datetime, signal, time",
    )
    assert "ignored its execution_timeout" in (await project.run("deaf")).exited.failure


async def test_a_task_that_has_left_its_file_is_removed(project):
    project.tasks("def other(): pass")
    assert (await project.run("gone")).exited.result.state is TaskState.REMOVED


async def test_a_file_that_no_longer_imports_fails_the_task_with_the_reason(project):
    project.tasks("def work(): pass", top="import missing_module")
    seen = await project.run("work")
    assert seen.exited.failure
    assert "No module named 'missing_module'" in seen.output[0]


async def test_overrides_count_in_the_tasks_process(project):
    own = TaskOverrides(retries=5, env={"REGION": "north"})
    project.configure(overrides=Overrides(defaults=TaskDefaults(retries=2), tasks={"a": own}))
    body = "(task): return [task.retries, os.environ.get('REGION')]"
    project.tasks(f"def a{body}\ndef b{body}")
    assert [(await project.run(name)).value for name in "ab"] == [[5, "north"], [2, None]]


async def test_code_that_queries_airflows_database_is_refused_by_name(project):
    project.tasks("""
        def query():
            from airflow.utils.session import create_session
            with create_session():
                pass
    """)
    assert "queries Airflow's metadata database" in (await project.run("query")).text


async def test_postponed_imports_are_the_real_ones_for_a_task(project):
    project.tasks("""
        def use():
            import libcst, sqlalchemy
            from airflow.models import Connection
            from airflow.sdk.definitions._internal.decorators import remove_task_decorator
            kinds = [type(libcst).__name__, type(sqlalchemy.select).__name__]
            kinds.append(Connection.__tablename__)
            return [*kinds, remove_task_decorator("@task\\ndef f(): pass", "@task")]
    """)
    assert (await project.run("use")).value == ["module", "function", "connection", "def f(): pass"]


async def test_run_as_user_is_honoured_or_fails_the_task(project):
    project.tasks("""
        @task(run_as_user="nobody")
        def who(): return [os.getuid(), os.environ["USER"]]
        @task(run_as_user="no-such-user")
        def unknown(): pass
    """)
    seen = await project.run("who")
    if os.geteuid() == 0:
        assert seen.value == [pwd.getpwnam("nobody").pw_uid, "nobody"]
    else:
        assert "only root can change its user" in seen.text
    seen = await project.run("unknown")
    assert not seen.first(SucceedTask)
    assert "no such user" in seen.text


async def test_a_task_in_another_interpreter_can_make_requests_and_log(project, plane):
    plane.variables["password"] = "very-secret"
    project.tasks(f"""
        @task.external_python(python={sys.executable!r}, expect_airflow=False)
        def outside():
            import logging
            from airflow.sdk import Variable
            logging.getLogger("own").warning("got %s", Variable.get("password"))
            return len(Variable.get("password"))
    """)
    seen = await project.run("outside")
    assert seen.value == 11
    assert "got ***" in seen.output


async def test_airflows_home_is_the_project_and_nothing_is_left_there(project):
    project.write("include/query.sql", "select 1")
    project.tasks(f"""
        def read():
            from airflow.configuration import AIRFLOW_HOME
            return [AIRFLOW_HOME, open(os.environ["AIRFLOW_HOME"] + "/include/query.sql").read()]

        @task.external_python(python={sys.executable!r}, expect_airflow=False)
        def outside():
            import airflow
            print("imported it")
    """)
    assert (await project.run("read")).value == [str(project.root), "select 1"]
    assert "imported it" in (await project.run("outside")).output
    assert {file.name for file in project.root.iterdir()} == {"dag.py", "include"}


async def test_a_virtualenv_is_of_the_tasks_python_though_the_system_has_none(project):
    project.configure(os.environ | {"PATH": str(Path(sys.executable).parent)})
    project.tasks("""
        @task.virtualenv(system_site_packages=False, expect_airflow=False)
        def version():
            import sys
            return sys.version
    """)
    assert (await project.run("version")).value == sys.version
