"""XComs on their way into a task and out of it."""

import pytest
from msgspec import Raw, msgpack

from dexaflow.model.protocol import Argument, TaskWork

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_an_argument_that_came_with_the_start_answers_only_the_first_matching_read(project):
    project.tasks(
        """
        def reader(ti):
            def pull(**options):
                return ti.xcom_pull("source", map_indexes=-1, **options)

            return [pull(key="other"), pull(run_id="earlier"), pull(), pull()]
        """
    )
    project.plane.xcoms["run", "source", "return_value"] = msgpack.encode("stored")
    sent = Argument("source", None, Raw(msgpack.encode("sent")))

    # On a busy machine the task may come to ask so late that it gets the stored value.
    for _ in range(50):
        seen = await project.submit(TaskWork(project.startup("reader"), [sent])).end()
        if seen.value != [None, None, "stored", "stored"]:
            break
    assert seen.value == [None, None, "sent", "stored"]


async def test_the_start_of_a_large_field_is_rendered_as_the_sdk_renders_all_of_it(project):
    project.tasks(
        """
        def compare():
            from airflow.sdk.execution_time import task_runner
            from airflow.sdk.log import mask_secret

            ours = task_runner._serialize_template_field
            theirs = inspect.getclosurevars(ours).nonlocals["render"]
            mask_secret("s" * 500)
            values = {
                "rows": ([{"id": n, "text": "x" * 50} for n in range(5000)],),
                "numbers": list(range(50_000)),
                "unsorted": {f"key {n}": [n] for n in range(9000, 0, -1)},
                "other keys": {n: "x" for n in range(9000)},
                "one string": ["x" * 100_000, 1],
                "masked": ["s" * 500] * 2000,
                "hidden": [{"password": "p" * 3000}] * 500,
                "short": ("a", {"b": 1}),
            }
            return [name for name, it in values.items() if ours(it, "f") != theirs(it, "f")]
        """,
        top="import inspect",
    )
    assert (await project.run("compare")).value == []


async def test_a_scalar_of_a_class_of_its_own_still_goes_through_the_sdk(project):
    project.tasks(
        """
        def mixed():
            return [1, "a", 1.5, True, Level.LOW, (2,)]
        """,
        top="import enum\nclass Level(enum.IntEnum):\n    LOW = 7",
    )
    *scalars, pair = (await project.run("mixed")).value
    assert scalars == [1, "a", 1.5, True, 7]
    assert pair["__classname__"] == "builtins.tuple"
