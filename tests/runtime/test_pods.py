"""The pod that a task asks for, in its Dag file and in its project's YAML."""

import json
import subprocess
import sys
from uuid import uuid4

import pytest

from dexaflow.model.overrides import Overrides, Quantities, Resources, TaskDefaults, TaskOverrides
from dexaflow.model.pod_templates import for_agent

pytestmark = pytest.mark.asyncio(loop_scope="module")

HEAD = """from airflow.sdk import DAG, task
work = task(lambda x=0: x, task_id="work")
with DAG("d"):
"""


async def parsed(project, *lines, **overrides):
    project.configure(image="an-image", overrides=Overrides(**overrides))
    project.write("dag.py", HEAD + "".join(f"    {line}\n" for line in lines))
    return await project.parse()


def pods_in(file):
    assert file.error is None
    return {it.task_id: it.pod and json.loads(it.pod.template) for it in file.dags[0].spec.tasks}


async def test_the_dag_file_can_ask_in_each_of_airflows_ways(project):
    project.write("pod.yaml", "spec: {containers: [{name: base, image: dummy, tty: true}]}")
    file = await parsed(
        project,
        "work.override(task_id='plain', executor_config={'other': 1})()",
        "work.override(task_id='sized', resources={'cpus': 2, 'ram': 900, 'disk': 5})()",
        "work.override(executor_config={'pod_template_file': 'pod.yaml'}).expand(x=[1])",
    )
    requests = {"cpu": "2", "memory": "900M", "ephemeral-storage": "5M"}
    assert pods_in(file) == {
        "plain": None,
        "sized": for_agent(resources={"requests": requests}),
        "work": for_agent(tty=True),
    }


async def test_a_tasks_yaml_beats_the_dag_file_which_beats_the_defaults(project):
    def limited(memory):
        return Resources(limits=Quantities(memory=memory))

    override = for_agent(resources={"limits": {"memory": "2Gi"}})
    file = await parsed(
        project,
        "work.override(task_id='default')()",
        f"work.override(task_id='file', executor_config={{'pod_override': {override}}})()",
        f"work.override(task_id='yaml', executor_config={{'pod_override': {override}}})()",
        defaults=TaskDefaults(resources=limited("1Gi")),
        tasks={"yaml": TaskOverrides(resources=limited("3Gi"))},
    )
    assert pods_in(file) == {
        task_id: for_agent(resources={"limits": {"memory": memory}})
        for task_id, memory in {"default": "1Gi", "file": "2Gi", "yaml": "3Gi"}.items()
    }


@pytest.mark.parametrize(
    ("config", "told"),
    [
        ({"pod_override": for_agent(image="other")}, "cannot set the image"),
        ({"pod_override": {"metadata": {"namespace": "other"}}}, "cannot set the namespace"),
        ({"pod_override": "big"}, "must be a V1Pod, not str"),
        ({"pod_template_file": "absent.yaml"}, "absent.yaml"),
    ],
)
async def test_what_no_pod_can_have_is_an_error_of_the_file(project, config, told):
    error = (await parsed(project, f"work.override(executor_config={config})()")).error
    assert "Task 'work' cannot have its pod." in error
    assert told in error


async def test_an_image_with_another_sdk_than_the_servers_asks_for_a_rebuild():
    arguments = f"--id {uuid4()} --url ws://unused.invalid --slots 1 --lease 1 --sdk 99.0"
    command = [sys.executable, "-m", "dexaflow.runtime.agent.in_pod", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "the server has 99.0" in done.stderr
    assert "deploy --all --rebuild" in done.stderr
