"""A Dag file becomes plain data, or one clear message."""

import zipfile
from datetime import timedelta

import pytest

from dexaflow.model.overrides import Overrides, TaskDefaults, TaskOverrides
from dexaflow.model.spec import CallbackKind, Concat, Literals, Output, Product, Zip

pytestmark = pytest.mark.asyncio(loop_scope="module")

HEAD = """from airflow.sdk import *
from airflow.providers.standard.operators.empty import EmptyOperator
"""


async def parsed(project, text):
    project.write("dag.py", HEAD + text)
    return await project.parse()


async def test_a_dag_is_described_with_its_maps_groups_and_labels(project):
    project.write(
        "dag.py",
        """
        from airflow.providers.standard.operators.empty import EmptyOperator
        from airflow.sdk import DAG, Label, Param, task, task_group

        @task
        def work(x=None, y=None): pass

        @task_group
        def each(x): work(x)

        params = {"n": Param(1, type="integer")}
        with DAG("d", params=params, tags=["b", "a"], on_failure_callback=print):
            a, b = work.override(task_id="a")(), work.override(task_id="b", email="a@example.com")()
            work.override(task_id="m").expand(x=a.zip(b.map(str), fillvalue=0), y=[1, 2])
            each.expand(x=a.concat(b))
            a >> Label("then") >> EmptyOperator(task_id="end", params={"own": 2})
        """,
    )
    [dag] = (await project.parse()).dags
    spec, tasks = dag.spec, {task.task_id: task for task in dag.spec.tasks}
    outputs = (Output("a"), Output("b"))
    assert tasks["m"].expansion == Product((Zip(outputs, longest=True), Literals(2)))
    assert spec.groups[0].expansion == Product((Concat(outputs),))
    assert (tasks["each.work"].group_id, tasks["end"].is_empty) == ("each", True)
    assert tasks["b"].callbacks == {CallbackKind.FAILURE, CallbackKind.RETRY}
    assert (spec.params["n"].schema, list(tasks["end"].params)) == ({"type": "integer"}, ["own"])
    assert (spec.tags, spec.callbacks) == (("a", "b"), {CallbackKind.FAILURE})
    assert [(e.upstream, e.downstream, e.label) for e in spec.edge_labels] == [("a", "end", "then")]


async def test_the_digest_ignores_the_clock_addresses_and_order_but_not_a_change(project):
    text = """
import datetime, random
names = random.sample("abcdef", 6)
things = [object() for _ in range(random.randrange(1, 999))]
arguments = {{"on_failure_callback": lambda c: 0, "thing": things[-1]}}
now = datetime.datetime.now().replace(microsecond=random.randrange(1, 10**6))
with DAG("d", start_date=now, default_args=arguments):
    [EmptyOperator(task_id=name, retries={retries}) for name in names]
    fields = {{"template_fields": names}} | dict.fromkeys(names)
    type("Shuffled", (EmptyOperator,), fields)(task_id="t")
"""
    digests = [(await parsed(project, text.format(retries=n))).dags[0].digest for n in (1, 1, 1, 2)]
    assert digests[0] == digests[1] == digests[2] != digests[3]


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("def broken(:", 3, "SyntaxError"),
        ("import helper", 3, "ZeroDivisionError"),
        ("DAG('no spaces')", 3, "ValueError"),
        ("import no_such_library", 3, "'no_such_library'. If it is a library, add it to"),
        ("import airflow.providers.nowhere", 3, "add it to `dependencies`"),
        ("import sys\nsys.exit(3)", 4, "called sys.exit(3)"),
        ("import os\nos._exit(0)", None, "exited with code 0"),
        ("import ctypes\nctypes.string_at(0)", 4, "killed by SIGSEGV"),
        ("Variable.get('missing')", 3, "VARIABLE_NOT_FOUND"),
        (
            "with DAG('d'):\n    a = EmptyOperator(task_id='a')\n"
            "    a >> EmptyOperator(task_id='b') >> a",
            None,
            "Cycle",
        ),
        (
            "with DAG('d'):\n    EmptyOperator(task_id='a', pool_slots=10**30)",
            None,
            "cannot be used",
        ),
    ],
)
async def test_a_bad_file_gives_only_the_users_own_lines(project, text, line, message):
    project.write("helper.py", "1 / 0")
    result = await parsed(project, text)
    assert message in result.error
    assert (result.dags, result.error_line, result.source) == ((), line, HEAD + text)
    assert "site-packages" not in result.error
    assert "dexaflow/" not in result.error
    assert line is None or f'File "dag.py", line {line}' in result.error


async def test_a_lambda_among_the_arguments_makes_no_new_version(project):
    text = """
import random
shifted = [lambda: 0 for _ in range(random.randrange(1, 999))]
with DAG("d"):
    task(lambda key: key(1), task_id="call")(lambda x: x)
"""
    digests = set()
    for _ in range(10):
        digests.add((await parsed(project, text)).dags[0].digest)
        assert (await project.run("call")).xcoms == {"return_value": 1}
    assert len(digests) == 1


async def test_a_dag_with_too_many_tasks_is_refused_by_name(project):
    text = """
import dexaflow.runtime.describe.dag
dexaflow.runtime.describe.dag.MOST_TASKS = 2
with DAG("d"):
    [EmptyOperator(task_id=name) for name in "abc"]
"""
    assert "'d' has 3 tasks, and the limit is 2" in (await parsed(project, text)).error


async def test_an_import_that_hangs_is_ended_and_shown_where(project):
    project.configure({"AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "1.5"})
    result = await parsed(project, "import re\nre.match('(a*)*b', 'a' * 99)")
    assert "took longer than 1.5 s" in result.error
    assert result.error_line == 4


async def test_a_task_of_another_language_is_refused_by_name_and_other_dags_load(project):
    result = await parsed(
        project,
        "with DAG('good'): pass\nwith DAG('bad'):\n    @task.stub\n    def go(): ...\n    go()",
    )
    assert [dag.spec.dag_id for dag in result.dags] == ["good"]
    assert "'go' is a stub for another language" in result.error


async def test_what_the_import_read_is_reported(project, plane):
    plane.variables["name"] = "from_variable"
    files = {str(project.write(name, "")) for name in ("helper.py", "data.txt")}
    result = await parsed(
        project,
        "import contextlib, helper\nopen('data.txt').close()\n"
        "with DAG(Variable.get('name')): pass\n"
        "with contextlib.suppress(Exception): Connection.get('c')",
    )
    assert result.dags[0].spec.dag_id == "from_variable"
    assert files <= result.reads.files
    assert (result.reads.variables, result.reads.connections) == ({"name"}, {"c"})


async def test_task_overrides_beat_the_file_which_beats_the_defaults(project):
    defaults = TaskDefaults(retries=2, execution_timeout_seconds=60)
    own = {"forced": TaskOverrides(retries=9), "typo": TaskOverrides()}
    project.configure(overrides=Overrides(dag_id="d", owner="data", defaults=defaults, tasks=own))
    [dag] = (
        await parsed(
            project,
            """
with DAG("d"):
    EmptyOperator(task_id="unsaid")
    EmptyOperator(task_id="said", retries=0)
    EmptyOperator(task_id="forced", retries=1)
    task(lambda x: x, task_id="mapped_unsaid").expand(x=[1])
    task(lambda x: x, task_id="mapped_said", retries=0).expand(x=[1])
""",
        )
    ).dags
    assert [task.retries for task in dag.spec.tasks] == [2, 0, 9, 2, 0]
    assert {task.execution_timeout for task in dag.spec.tasks} == {timedelta(minutes=1)}
    assert dag.spec.owners == ("data",)
    assert "'typo'" in dag.warnings[0]


async def test_a_dag_that_was_renamed_away_from_its_yaml_has_a_warning(project):
    project.configure(overrides=Overrides(dag_id="before"))
    [dag] = (await parsed(project, "with DAG('after'): pass")).dags
    assert dag.warnings == ("dexaflow.yaml does not apply to this Dag: its dag_id is 'before'.",)


async def test_an_id_that_is_a_string_enum_counts_as_its_value(project):
    text = "with DAG('d'): EmptyOperator(task_id=TriggerRule.ALWAYS) >> EmptyOperator(task_id='b')"
    first, second = (await parsed(project, text)).dags[0].spec.tasks
    assert (first.task_id, second.upstream) == ("always", ("always",))


async def test_arguments_without_effect_load_and_warn_once(project):
    text = (
        "with DAG('d'):\n    [EmptyOperator(task_id=n, queue='gpu', executor='Any') for n in 'ab']"
    )
    [dag] = (await parsed(project, text)).dags
    assert [warning.split()[0] for warning in dag.warnings] == ["executor=", "queue="]


async def test_a_file_as_windows_saves_it_and_an_archive_both_load(project):
    source = b"\xef\xbb\xbffrom airflow.sdk import DAG\r\nwith DAG('d'): pass\r\n"
    (project.root / "dag.py").write_bytes(source)
    with zipfile.ZipFile(project.root / "packed.zip", "w") as archive:
        archive.writestr(
            "inner.py", "import packed_name\nfrom airflow.sdk import DAG\nd = DAG(packed_name.NAME)"
        )
        archive.writestr("packed_name.py", "NAME = 'packed'")
        archive.writestr(
            "rows.py", "from airflow.sdk import asset\n@asset(schedule=None)\ndef rows(): 1"
        )
    assert (await project.parse()).dags[0].spec.dag_id == "d"
    packed = await project.parse("packed.zip")
    assert [dag.spec.dag_id for dag in packed.dags] == ["packed", "rows"]
