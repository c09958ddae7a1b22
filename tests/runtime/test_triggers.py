"""Triggers share one process, and each has its own log, requests and end."""

import asyncio
import os
import signal

import pytest

from dexaflow.model.protocol import TriggerFired, TriggerWork
from dexaflow.model.states import TaskState
from tests.runtime.rig import until

pytestmark = pytest.mark.asyncio(loop_scope="module")

TRIGGERS = """
    import asyncio, os
    from airflow.sdk import Variable
    from airflow.triggers.base import BaseTrigger, TaskFailedEvent, TriggerEvent

    class Scripted(BaseTrigger):
        def __init__(self, act):
            super().__init__()
            self.act = act

        def serialize(self): return "scripted.Scripted", {"act": self.act}
        async def on_kill(self): print("called off")
        async def cleanup(self): print("cleaned up")

        async def run(self):
            print("acting", self.act)
            if self.act == "wait":
                while not os.path.exists("go"):
                    await asyncio.sleep(0.01)
            if self.act == "raise":
                raise ValueError("broken")
            if self.act == "fail":
                yield TaskFailedEvent(xcoms={"why": "no file"})
            elif self.act != "end":
                asked = [Variable.get("v"), await Variable.aget("v")]
                asked.append(await asyncio.to_thread(Variable.get, "v"))
                self.log.info("logged %s", self.act)
                yield TriggerEvent(asked)
                yield TriggerEvent("again")
"""


@pytest.fixture
def start(project, plane):
    project.write("scripted.py", TRIGGERS)
    plane.variables["v"] = "value"

    def start(act, *, classpath="scripted.Scripted", watcher=False):
        startup = None if watcher else project.startup("waits")
        return project.submit(TriggerWork(classpath, {"act": act}, startup))

    return start


def events(seen):
    return [body for body in seen.bodies if isinstance(body, TriggerFired)]


async def test_triggers_share_a_process_and_each_has_its_log_and_answers(start):
    ended = await asyncio.gather(start("a").end(), start("b").end())
    assert ended[0].pid == ended[1].pid
    for act, seen in zip("ab", ended, strict=True):
        assert events(seen) == [TriggerFired(["value"] * 3)]
        own = [line.event for line in seen.lines if line.logger != "airflow.triggerer"]
        assert own == [f"acting {act}", f"logged {act}", "cleaned up"]


async def test_a_watcher_fires_for_each_event(start):
    assert len(events(await start("a", watcher=True).end())) == 2


async def test_an_event_can_end_its_task_with_xcoms(start):
    seen = await start("fail").end()
    assert (events(seen)[0].ends_task_as, seen.xcoms) == (TaskState.FAILED, {"why": "no file"})


@pytest.mark.parametrize(
    ("act", "classpath", "failure"),
    [
        ("raise", "scripted.Scripted", "ValueError: broken"),
        ("end", "scripted.Scripted", "without yielding an event"),
        ("a", "nowhere.Trigger", "No module named 'nowhere'"),
        ("a", "builtins.dict", "not a subclass of BaseTrigger"),
    ],
)
async def test_a_broken_trigger_ends_with_its_reason(start, act, classpath, failure):
    seen = await start(act, classpath=classpath).end()
    assert failure in seen.exited.failure
    assert not events(seen)


@pytest.mark.parametrize("calls_off", [True, False])
async def test_on_kill_runs_for_a_stopped_trigger_unless_it_timed_out(start, plane, calls_off):
    seen = start("wait")
    await seen.printed("acting")
    plane.stop(seen, calls_off=calls_off)
    await seen.end()
    assert ("called off" in seen.output) is calls_off
    assert "cleaned up" in seen.output


async def test_a_trigger_whose_process_dies_runs_again_in_another(start, project):
    seen = start("wait")
    await seen.printed("acting")
    await until(lambda: seen.bodies)
    os.kill(seen.pid, signal.SIGKILL)
    project.write("go", "")
    assert len(events(await seen.end())) == 1


async def test_an_edited_trigger_counts_for_the_next_deferral(start, project):
    await start("a").end()
    project.write("scripted.py", TRIGGERS.replace("acting", "edited"))
    assert "edited a" in (await start("a").end()).output


async def test_a_task_that_starts_from_a_templated_trigger_renders_it_and_defers(start, project):
    project.write(
        "dag.py",
        """
        from airflow.sdk import DAG, BaseOperator
        from airflow.triggers.base import StartTriggerArgs
        class Early(BaseOperator):
            template_fields, act, start_from_trigger = ("act",), None, True
            start_trigger_args = StartTriggerArgs(
                "scripted.Scripted", "resume", {"act": "{{ ds }}"}
            )
        with DAG("d"): Early(task_id="early")
        """,
    )
    assert (await project.parse()).dags[0].spec.tasks[0].start_trigger is None
    deferral = (await project.run("early")).exited.result
    assert (deferral.trigger_kwargs, deferral.next_method) == ({"act": "2026-03-01"}, "resume")
