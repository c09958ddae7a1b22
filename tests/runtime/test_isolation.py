"""A task cannot tell that it was forked."""

import asyncio
import os
import random
import socket
import sys

import numpy
import pytest

from dexaflow.model.overrides import Isolation, Overrides
from tests.runtime.rig import until

pytestmark = [
    pytest.mark.asyncio(loop_scope="module"),
    pytest.mark.skipif(sys.platform != "linux", reason="Templates are for Linux."),
]

# This tells imports apart, in a way that the checks for a pure import do not know.
IMPORT_ID = "import _thread; IMPORT = _thread.get_native_id()"


async def imports_for(project, times=3):
    return len(set(await project.values("which", times)))


def which(project, top=""):
    project.tasks("def which(): return IMPORT", top=f"{IMPORT_ID}\n{top}")


async def test_tasks_share_one_import_and_each_has_its_own_process(project):
    project.tasks("def both(): return [IMPORT, os.getpid(), os.getpgid(0)]", top=IMPORT_ID)
    ended = await asyncio.gather(*(project.run("both") for _ in range(6)))
    imports, pids, groups = zip(*(each.value for each in ended), strict=True)
    assert len(set(imports)) == 1
    assert len(set(pids)) == 6
    assert groups == pids == tuple(each.pid for each in ended)


async def test_what_a_task_changes_is_gone_for_the_next(project):
    project.tasks(
        """
        def meddle():
            seen = [list(SEEN), os.environ.get("LEFT"), os.getcwd()]
            seen += [os.umask(0o077), "mark" in sys.modules]
            SEEN.append(1)
            os.environ["LEFT"] = "over"
            os.chdir("/")
            sys.modules["mark"] = sys
            return seen
        """,
        top="SEEN = []",
    )
    first, *others = await project.values("meddle", 3)
    assert first[:3] == [[], None, str(project.root)]
    assert others == [first, first]


async def test_a_task_has_only_its_three_descriptors_and_nothing_of_the_dummy_tasks(project):
    project.tasks("""
        def look():
            import signal, threading
            context = {k: v for k, v in os.environ.items() if k.startswith("AIRFLOW_CTX_")}
            default = signal.getsignal(signal.SIGCHLD) == signal.SIG_DFL
            return [sorted(os.listdir("/proc/self/fd")), threading.active_count(), default, context]
    """)
    for descriptors, threads, is_default, context in await project.values("look", 2):
        assert (descriptors, threads, is_default) == (["0", "1", "2", "3"], 1, True)
        assert "warm_up" not in str(context)
        assert context["AIRFLOW_CTX_TASK_ID"] == "look"


async def test_unseeded_generators_differ_between_tasks(project):
    project.tasks(
        "def draw(): return [IMPORT, random.random(), numpy.random.random()]",
        top=f"import random, numpy.random\n{IMPORT_ID}",
    )
    imports, plain, from_numpy = zip(*await project.values("draw", 3), strict=True)
    assert (len(set(imports)), len(set(plain)), len(set(from_numpy))) == (1, 3, 3)


async def test_generators_that_the_file_seeded_start_alike(project):
    project.tasks(
        "def draw(): return [IMPORT, random.random(), own.random(), numpy.random.random()]",
        top="import random, numpy.random\nrandom.seed(1); random.random(); own = random.Random(2)\n"
        f"numpy.random.seed(3)\n{IMPORT_ID}",
    )
    first, second = await project.values("draw", 2)
    plain = random.Random(1)
    plain.random()
    expected = [plain.random(), random.Random(2).random(), numpy.random.RandomState(3).random()]
    assert first == second == [first[0], *expected]


async def test_a_librarys_own_unseeded_generator_is_seeded_afresh(project):
    project.write("site-packages/faking.py", "import random; generator = random.Random()")
    project.tasks(
        "def draw(): return [IMPORT, faking.generator.random()]",
        top=f"sys.path.append('site-packages'); import faking\n{IMPORT_ID}",
    )
    imports, drawn = zip(*await project.values("draw", 3), strict=True)
    assert (len(set(imports)), len(set(drawn))) == (1, 3)


IMPURE = {
    "import uuid; uuid.uuid4()": "drew a random value",
    "import random; random.random()": "drew a random value",
    "import random; own = random.Random()": "drew a random value",
    "import secrets; secrets.token_hex()": "drew a random value",
    "import numpy.random; numpy.random.default_rng()": "drew a random value",
    "import numpy.random; numpy.random.rand()": "drew a random value",
    "open('ledger', 'a').close()": "wrote a file",
    "os.makedirs('made', exist_ok=True)": "changed a file",
    "HANDLE = open('dag.py')": "left a file",
    "import mmap; SHARED = mmap.mmap(-1, 10)": "left a file",
    "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()": (
        "left a thread"
    ),
    "os.system('true')": "started or signalled a process",
    "import sqlite3; sqlite3.connect(':memory:').close()": "opened a database",
    "os.getpid()": "asked for its process id",
    "from airflow.sdk import get_parsing_context; get_parsing_context()": "called get_parsing",
}


@pytest.mark.parametrize("top", IMPURE)
async def test_an_import_that_a_task_could_tell_from_its_own_is_repeated(project, top):
    which(project, top)
    first, second = await project.run("which"), await project.run("which")
    assert first.value != second.value
    assert f"imports this file anew, because it {IMPURE[top]}" in first.text


async def test_an_import_that_uses_the_network_is_repeated(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        which(project, f"import socket; socket.create_connection({server.getsockname()}).close()")
        assert await imports_for(project) == 3


async def test_an_import_that_queries_a_database_through_a_c_driver_is_repeated(project, postgres):
    which(project, f"import psycopg2; psycopg2.connect({postgres.create_database()!r}).close()")
    assert await imports_for(project, 2) == 2


async def test_an_impure_import_happens_once_for_each_task_and_knows_which(project):
    project.tasks(
        "def a(): pass\ndef b(): pass",
        top="from airflow.sdk import get_parsing_context\n"
        "with open('ledger', 'a') as file: file.write(get_parsing_context().task_id)",
    )
    await asyncio.gather(*(project.run(name) for name in "abab"))
    assert sorted((project.root / "ledger").read_text()) == list("aabb")


async def test_a_variable_that_the_import_read_can_change_in_mid_run(project, plane):
    project.tasks(
        "def get(): return [IMPORT, V]", top=f"V = Variable.get('v', 'none')\n{IMPORT_ID}"
    )
    before, same = await project.values("get", 2)
    plane.variables["v"] = "set"
    after = (await project.run("get")).value
    assert before == same
    assert (before[1], after[1]) == ("none", "set")


async def test_a_connection_that_the_import_read_can_change_in_mid_run(project, plane):
    project.tasks(
        "def get(): return HOST",
        top="from airflow.sdk import Connection; HOST = Connection.get('c').host",
    )
    for host in ("first", "second"):
        plane.connections["c"] = {"conn_type": "http", "host": host}
        assert (await project.run("get")).value == host


@pytest.mark.parametrize(
    ("top", "file", "text"),
    [
        ("from helper import VALUE", "helper.py", "VALUE = 2"),
        ("from pathlib import Path; VALUE = int(Path('data.txt').read_text())", "data.txt", "2"),
        ("VALUE = len(os.listdir('folder'))", "folder/second", ""),
        ("VALUE = 1 + os.path.exists('flag')", "flag", ""),
        (
            "try:\n    from late import VALUE\nexcept ImportError:\n    VALUE = 1",
            "late.py",
            "VALUE = 2",
        ),
    ],
)
async def test_a_file_that_the_import_looked_at_can_change_in_mid_run(project, top, file, text):
    for name, content in {"helper.py": "VALUE = 1", "data.txt": "1", "folder/first": ""}.items():
        project.write(name, content)
    project.tasks("def get(): return [IMPORT, VALUE]", top=f"{top}\n{IMPORT_ID}")
    before, same = await project.values("get", 2)
    project.write("unrelated.txt", "")
    assert before == same == (await project.run("get")).value
    project.write(file, text)
    assert (before[1], (await project.run("get")).value[1]) == (1, 2)


@pytest.mark.parametrize(("before", "imports"), [("", 1), ("os.environ['MODE'] = 'fast'", 3)])
async def test_a_library_that_a_file_begins_with_is_imported_once_for_all(project, before, imports):
    library = "import _thread, os; IMPORT = _thread.get_native_id(); BULK = b'x' * 8_000_000"
    folder = project.write("site-packages/heavy.py", library).parent
    project.configure(sys_path=(str(project.root),), environ={"PYTHONPATH": str(folder)})
    project.tasks("def which(): return heavy.IMPORT", top=f"{before}\nimport heavy\nos.getpid()")
    assert await imports_for(project) == imports


async def test_an_edit_to_the_dag_file_counts_for_the_next_task(project):
    for number in (1, 2):
        project.tasks(f"def get(): return {number}")
        assert (await project.run("get")).value == number


@pytest.mark.parametrize(("top", "imports"), [("", 1), ("import time; T = time.time()", 2)])
async def test_runs_share_an_import_only_if_it_cannot_have_read_the_clock(project, top, imports):
    which(project, top)
    seen = []
    for project.run_id in ("first", "second"):
        seen += await project.values("which", 2)
    assert len(set(seen)) == imports


async def test_each_task_has_the_output_and_the_exit_handlers_of_the_import(project):
    project.tasks(
        "def work(): print('work')",
        top="import atexit; print('top'); atexit.register(print, 'end')",
    )
    for _ in range(2):
        output = (await project.run("work")).output
        assert [line for line in output if "Done" not in line] == ["top", "work", "end"]


async def test_a_users_at_fork_handler_runs_in_each_task(project):
    project.tasks(
        "def get(): return PIDS[-1:] == [os.getpid()]",
        top="PIDS = []; os.register_at_fork(after_in_child=lambda: PIDS.append(os.getpid()))",
    )
    assert await project.values("get", 2) == [True, True]


@pytest.mark.parametrize("method", ["fork", "spawn"])
async def test_a_task_can_use_multiprocessing(project, method):
    project.tasks(f"""
        def pooled():
            import math, multiprocessing
            with multiprocessing.get_context({method!r}).Pool(2) as pool:
                return pool.map(math.factorial, [3, 4])
    """)
    assert (await project.run("pooled")).value == [6, 24]


async def test_a_task_can_terminate_a_process_that_it_has_just_forked(project):
    project.tasks("""
        def parent():
            import multiprocessing, time
            child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[600])
            child.start()
            child.terminate()
            child.join()
            return child.exitcode
    """)
    assert (await project.run("parent")).value == -15


async def test_isolation_run_reuses_a_process_within_a_run_and_no_further(project):
    project.configure(overrides=Overrides(isolation=Isolation.RUN))
    project.tasks(
        """
        def count():
            SEEN.append(os.environ.get("LEFT"))
            os.environ["LEFT"] = "over"
            return SEEN
        def spoil():
            seen = [os.environ.pop("PATH", None) is not None, os.popen("echo $KEPT").read()]
            os.environ["KEPT"] = "changed"
            return seen
        async def wait(): return await Variable.aget("v", default=1)
        def die(): os._exit(3)
        """,
        top="SEEN = []; os.environ['KEPT'] = 'as it was'",
    )
    assert await project.values("count", 2) == [[None], [None, None]]
    assert await project.values("spoil", 2) == [[True, "as it was\n"]] * 2
    assert await project.values("wait", 2) == [1, 1]
    assert "exited with code 3" in (await project.run("die")).exited.failure
    assert await project.values("count", 2) == [[None], [None, None]]
    project.run_id = "another"
    assert await project.values("count", 1) == [[None]]


async def test_a_reused_process_waits_for_the_commit_only_if_a_callback_follows(project, plane):
    project.configure(overrides=Overrides(isolation=Isolation.RUN))
    project.tasks("""
        def plain(): pass
        @task(on_success_callback=lambda context: print("called back"))
        def followed(): pass
    """)
    plane.acknowledges_writes = False
    try:
        followed = project.start("followed")
        await until(lambda: followed.succeeded)
        assert (await project.run("plain")).succeeded
        assert (await project.run("plain")).succeeded
        assert "called back" not in followed.text
    finally:
        plane.acknowledges_writes = True
        plane.send([plane.last_ack])
    assert "called back" in (await followed.end()).text


@pytest.mark.skipif(os.cpu_count() < 2, reason="It needs a second processor.")
async def test_many_short_tasks_of_one_run_use_more_than_one_processor(project):
    project.configure(overrides=Overrides(isolation=Isolation.RUN))
    project.tasks("def which(): return os.getpid()")
    await project.run("which")

    started = [project.start("which") for _ in range(30)]

    assert len({(await seen.end()).value for seen in started}) > 1


async def test_tasks_that_wait_for_each_other_all_get_a_process_after_short_ones(project):
    project.configure(overrides=Overrides(isolation=Isolation.RUN))
    project.tasks(
        """
        def short(): return 1
        def meet():
            Path(f"{os.getpid()}.here").touch()
            while len(list(Path().glob("*.here"))) < 6:
                time.sleep(0.01)
        """,
        top="import time; from pathlib import Path",
    )
    started = [project.start(name) for name in ["short"] * 30 + ["meet"] * 6]
    assert all([(await seen.end()).succeeded for seen in started])


async def test_a_reused_process_keeps_no_event_loop_logging_or_folder_of_an_earlier_task(project):
    project.configure(overrides=Overrides(isolation=Isolation.RUN))
    project.tasks(
        """
        def spoil():
            asyncio.run(asyncio.sleep(0))
            logging.basicConfig(force=True)
            logging.disable()
            os.chdir("/")
            return os.getpid()
        def look():
            logging.getLogger("mine").info("still heard")
            loop = asyncio.get_event_loop() if sys.version_info < (3, 14) else None
            return [os.getpid(), os.getcwd(), loop is None or not loop.is_closed()]
        """,
        top="import asyncio, logging, sys",
    )
    pid = (await project.run("spoil")).value
    seen = await project.run("look")

    assert seen.value == [pid, str(project.root), True]
    assert [line.level for line in seen.lines if line.event == "still heard"] == ["info"]


async def test_a_reused_process_renders_an_object_in_a_field_anew_for_each_task(project):
    project.configure(overrides=Overrides(isolation=Isolation.RUN))
    project.write(
        "dag.py",
        """
        from airflow.sdk import DAG, task

        class Place:
            template_fields = ("path",)
            path = "/out/{{ ti.map_index }}"

        with DAG("d"):
            where = task(task_id="where")(lambda place, n: place.path)
            where.partial(place=Place()).expand(n=[1, 2])
        """,
    )
    assert [(await project.run("where", index)).value for index in (0, 1)] == ["/out/0", "/out/1"]


async def test_a_reused_process_still_fails_a_task_whose_value_is_refused(project, plane):
    project.configure(overrides=Overrides(isolation=Isolation.RUN))
    project.tasks(f"""
        def large(): return "x" * {plane.settings.max_xcom_bytes + 1}
        def small(): return 1
    """)

    large, small = await project.run("large"), await project.run("small")

    assert (large.succeeded, "DEXAFLOW_MAX_XCOM_BYTES" in large.text) == (False, True)
    assert (small.value, small.pid) == (1, large.pid)


@pytest.mark.parametrize("isolation", Isolation)
async def test_a_task_can_wrap_its_standard_output_anew(project, isolation):
    project.configure(overrides=Overrides(isolation=isolation))
    project.tasks(
        """
        def wrap():
            sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8")
            print("wrapped")
        """,
        top="import io, sys",
    )
    for _ in range(2):
        seen = await project.run("wrap")
        assert (seen.succeeded, "wrapped" in seen.output) == (True, True), seen.text
