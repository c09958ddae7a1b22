"""The promises under faults, with real processes that are really killed."""

import asyncio
import os
import signal
import stat
import sys
from contextlib import asynccontextmanager

import psutil
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from dexaflow.executors.local import LocalExecutor
from dexaflow.runtime.agent.address import Address
from tests.runtime.rig import Plane, Project, is_alive, running, until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Templates are for Linux.")

TASKS = """
    def quick(): return [os.getpid(), os.getppid()]

    def wait():
        import subprocess, time
        away = subprocess.Popen(["sleep", "600"], start_new_session=True, env={})
        print(os.getpid(), os.getppid(), away.pid, "ready")
        while not os.path.exists("go"):
            time.sleep(0.01)
        away.kill()
        for number in range(20_000):
            print(number)
        open("printed", "w").close()
        return Variable.get("v")
"""


@pytest.fixture
def plane():
    plane = Plane()
    plane.variables["v"] = "answered"
    return plane


@pytest.fixture
def project(plane, tmp_path):
    project = Project(plane, tmp_path / "project", tmp_path / "airflow")
    project.tasks(TASKS)
    return project


def address(folder):
    return Address.read(folder / "agent.json")


async def waiting(project):
    """A task in mid-run, and its own pid, its template's and that of a child in another session."""
    seen = project.start("wait")
    await seen.printed("ready")
    return seen, [int(pid) for pid in seen.output[0].split()[:3]]


@asynccontextmanager
async def crashing(plane, folder, **options):
    """At the end of the block the control plane is gone, without having stopped anything."""
    executor = LocalExecutor(folder, 4, outlives_control_plane=True, **options)
    await executor.start(plane)
    await until(lambda: plane.send)
    yield
    executor._supervision.cancel()
    await executor._gateway.close()


async def test_a_dead_agents_processes_are_dead_before_it_is_reported_and_replaced(
    plane, project, tmp_path
):
    async with running(plane, tmp_path):
        _, pids = await waiting(project)
        alive_when_reported = []
        plane.on_lost = lambda: alive_when_reported.extend(filter(is_alive, pids))
        first = address(tmp_path)
        os.kill(first.pid, signal.SIGKILL)
        await until(lambda: len(plane.hellos) == 2)
        assert (plane.lost_agents, alive_when_reported) == ([first.agent_id], [])
        assert (await project.run("quick")).succeeded


@linux_only
async def test_killed_templates_are_replaced_and_their_tasks_go_on(plane, project, tmp_path):
    async with running(plane, tmp_path):
        seen, (_, template, _) = await waiting(project)
        for pid in (psutil.Process(template).ppid(), template):
            os.kill(pid, signal.SIGKILL)
        await until(lambda: not psutil.pid_exists(template))
        assert (await project.run("quick")).value[1] != template
        project.write("go", "")
        assert (await seen.end()).value == "answered"
        assert plane.lost_agents == []


async def test_a_task_outlives_a_restart_and_its_result_and_log_count(plane, project, tmp_path):
    async with crashing(plane, tmp_path):
        seen, _ = await waiting(project)
    project.write("go", "")
    await until((project.root / "printed").exists)
    async with running(plane, tmp_path, outlives_control_plane=True):
        assert (await seen.end()).value == "answered"
        before, after = plane.hellos
        assert (after.agent_id, after.executions) == (before.agent_id, {seen.id})
        assert seen.output[1:20_001] == list(map(str, range(20_000)))
        assert plane.lost_agents == []
    assert not is_alive(seen.pid)


async def test_what_was_not_answered_is_repeated_after_a_hang_up(plane, project, tmp_path):
    async with running(plane, tmp_path):
        received, frames = plane.received, []

        def deaf_at_times(agent_id, messages):
            frames.append(messages)
            if len(frames) % 3 == 1 and len(plane.hellos) < 4:
                plane.hang_up()
            else:
                received(agent_id, messages)

        project.write("go", "")
        plane.received = deaf_at_times
        seen = await project.run("wait")
        assert seen.value == "answered"
        assert seen.output[1:20_001] == list(map(str, range(20_000)))
        assert len(plane.hellos) > 1


async def test_an_agent_ends_its_tasks_when_its_lease_runs_out(plane, project, tmp_path):
    async with crashing(plane, tmp_path, lease=3):
        _, pids = await waiting(project)
    first = address(tmp_path)
    await until(lambda: not any(map(is_alive, [*pids, first.pid])))
    async with running(plane, tmp_path):
        assert plane.lost_agents == [first.agent_id]


async def test_a_tethered_agent_is_out_of_reach_of_the_terminal_and_dies_with_its_owner(
    plane, project, tmp_path
):
    async with running(plane, tmp_path) as executor:
        _, pids = await waiting(project)
        assert os.getsid(pids[0]) == address(tmp_path).pid != os.getsid(0)
        # This is all that the death of the control plane does to the agent.
        executor._agent.process.stdin.close()
        executor._agent.process.stdin = None
        await until(lambda: not any(map(is_alive, pids)))


async def test_without_forks_each_task_gets_a_spawned_interpreter(plane, project, tmp_path):
    async with running(plane, tmp_path, fork=False):
        ended = await asyncio.gather(project.run("quick"), project.run("quick"))
        assert {seen.value[1] for seen in ended} == {address(tmp_path).pid}
        assert ended[0].pid != ended[1].pid


async def test_only_its_own_agent_can_connect(plane, tmp_path):
    async with running(plane, tmp_path):
        assert stat.S_IMODE((tmp_path / "agent.json").stat().st_mode) == 0o600
        headers = {"Authorization": "Bearer wrong"}
        with pytest.raises(InvalidStatus, match="401"):
            await connect(address(tmp_path).url, additional_headers=headers, proxy=None)
