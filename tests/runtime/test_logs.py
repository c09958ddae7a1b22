"""All that a task writes reaches its log, in order and without its secrets."""

import pytest

from dexaflow.model.logs import STDERR, STDOUT
from dexaflow.model.protocol import LogAck
from tests.runtime.rig import raw_lines, until

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_prints_logging_subprocesses_and_c_code_keep_their_order(project):
    project.tasks("""
        def talk():
            import ctypes, logging, structlog
            for _ in range(20):
                print("print")
                logging.getLogger("own").warning("logging %s", 1)
                os.system("echo out; echo err >&2")
                print("stderr", file=sys.stderr)
                ctypes.CDLL(None).puts(b"c")
                structlog.get_logger("own").info("structlog")
            print("unfinished", end="")
    """)
    seen = await project.run("talk")
    lines = [line for line in seen.lines if line.logger in (STDOUT, STDERR, "own")]
    cycle = ["print", "logging 1", "out", "err", "stderr", "c", "structlog"]
    assert [line.event for line in lines] == [*cycle * 20, "unfinished"]
    assert {line.get("filename") for line in raw_lines(seen) if line["logger"] == "own"} == {
        "dag.py"
    }
    assert [(line.logger, line.level) for line in (lines[0], lines[1], lines[4])] == [
        (STDOUT, "info"),
        ("own", "warning"),
        (STDERR, "error"),
    ]


async def test_a_failure_has_its_traceback_as_the_ui_wants_it(project):
    project.tasks("""
        def fail():
            try:
                {}["why"]
            except KeyError as error:
                raise ValueError("bad \\udcff") from error
    """)
    [line] = [line for line in (await project.run("fail")).lines if line.error_detail]
    assert [error.exc_type for error in line.error_detail] == ["ValueError", "KeyError"]
    assert line.error_detail[0].frames[-1].name == "fail"


async def test_long_lines_and_invalid_bytes_lose_nothing_else(project):
    project.tasks("""
        def shout():
            import logging
            os.write(1, b"a\\xff\\x00\\x1e{b\\n")
            print("é" * 3_000_000)
            logging.getLogger("own").info("x" * 3_000_000, extra={"odd": {(1, 2): object()}})
            print("last")
    """)
    text = "".join((await project.run("shout")).output)
    assert text.startswith("a\ufffd{b" + "é" * 3_000_000 + "x" * 3_000_000 + "last")


async def test_secrets_are_masked_in_every_kind_of_output(project, plane):
    plane.variables.update(api_key="from-a-variable", region="not-a-secret")
    plane.connections["db"] = {
        "conn_type": "generic",
        "password": 'pass"word\\1',
        "extra": '{"token": "in-the-extra"}',
    }
    project.tasks(
        """
        def leak():
            import structlog, subprocess
            from airflow.sdk import Connection
            from airflow.sdk.log import mask_secret
            connection = Connection.get("db")
            mask_secret("first-line\\nsecond-line")
            print(AT_IMPORT, Variable.get("region"), connection.extra_dejson["token"])
            subprocess.run(["printf", "%s second-line\\n", connection.password])
            structlog.get_logger("own").info("call", password="never-registered")
            raise ValueError(connection.password)
        """,
        top="AT_IMPORT = Variable.get('api_key'); print(AT_IMPORT)",
    )
    for _ in range(2):
        seen = await project.run("leak")
        assert seen.output[:3] == ["***", "*** not-a-secret ***", "*** ***"]
        assert [line["password"] for line in raw_lines(seen) if "password" in line] == ["***"]
        assert [line.error_detail[0].exc_value for line in seen.lines if line.error_detail] == [
            "***"
        ]


async def test_a_short_tasks_output_arrives_no_later_than_its_success(project):
    project.tasks("def quick(): print('the answer')")
    assert b"the answer" in (await project.run("quick")).log_at_success


async def test_a_success_waits_for_the_output_that_has_not_been_sent_yet(project, plane):
    project.tasks("""
        def talk():
            for n in range(700): print(n, "x" * 1000)
            open("said", "w").close()
    """)
    plane.acknowledges_logs = False
    try:
        seen = project.start("talk")
        await until((project.root / "said").exists)
        await project.parse()
    finally:
        plane.acknowledges_logs = True
        plane.send([LogAck(seen.id, len(seen.log))])

    assert b'"699 x' in (await seen.end()).log_at_success


async def test_a_flood_waits_for_the_scheduler_and_all_of_it_arrives(project, plane):
    project.tasks("def flood():\n    for n in range(60_000): print(n)")
    plane.acknowledges_logs = False
    seen = project.start("flood")
    await until(lambda: len(seen.log) >= 512 * 1024)
    await project.parse()
    assert len(seen.log) < 1024 * 1024
    assert not seen.succeeded
    plane.acknowledges_logs = True
    plane.send([LogAck(seen.id, len(seen.log))])
    await seen.end()
    assert [line.event for line in seen.lines if line.logger == STDOUT] == list(
        map(str, range(60_000))
    )


async def test_a_leftover_child_does_not_hold_the_end_of_its_task(project):
    project.tasks("""
        def leave():
            import subprocess
            subprocess.Popen(["yes", "y" * 1000], start_new_session=True)
    """)
    assert (await project.run("leave")).succeeded


async def test_a_password_is_masked_also_as_a_uri_spells_it(project, plane):
    plane.connections["quoted"] = {"conn_type": "x", "login": "me", "password": "pass@word"}
    project.tasks("""
        def address():
            from airflow.sdk import Connection
            print(Connection.get("quoted").get_uri())
    """)
    assert "x://me:***@" in (await project.run("address")).text
