"""Writes plans out as ordinary Dag files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tests.conformance.generated.plan import GROUP_ID, Expansion, Kind, Plan, TaskPlan

# Every task imports its whole file, and every file costs a process to parse.
DAGS_IN_A_FILE = 8

PREAMBLE = """\
from datetime import timedelta

from airflow.sdk import DAG, task, task_group
from airflow.sdk.exceptions import AirflowSkipException


def perform(acts, returns, item=None, ti=None):
    act = acts[max(ti.map_index, 0)]
    if act == "skip":
        raise AirflowSkipException
    if act == "fail" or (act == "fail_once" and ti.try_number == 1):
        raise RuntimeError("planned")
    return returns if item is None else item
"""
DECORATORS = {Kind.BRANCH: "task.branch", Kind.SHORT_CIRCUIT: "task.short_circuit"}


def source_of(*plans: Plan) -> str:
    return "\n\n".join([PREAMBLE, *("\n".join(_dag_lines(plan)) + "\n" for plan in plans)])


def write_dag_files(folder: Path, plans: Sequence[Plan]) -> dict[str, Path]:
    """Write the plans into `folder`, and say which file holds each Dag id."""
    files = {}
    for start in range(0, len(plans), DAGS_IN_A_FILE):
        batch = plans[start : start + DAGS_IN_A_FILE]
        path = folder / f"{batch[0].dag_id}.py"
        path.write_text(source_of(*batch))
        files |= {plan.dag_id: path for plan in batch}
    return files


def _dag_lines(plan: Plan) -> Iterator[str]:
    yield f"with DAG({plan.dag_id!r}, default_args={{'retry_delay': timedelta(0)}}) as dag:"
    members = [task for task in plan.tasks if task.in_group]
    for task in plan.tasks:
        if not task.in_group:
            yield f"    {task.task_id} = {_declaration(task)}"
        elif task is members[0]:
            yield from _group_lines(members)
    for task in plan.tasks:
        if task.upstream:
            upstream = ", ".join(map(_reference, task.upstream))
            yield f"    [{upstream}] >> {_reference(task.task_id)}"


def _group_lines(members: Sequence[TaskPlan]) -> Iterator[str]:
    head, *followers = members
    yield "    @task_group"
    yield f"    def {GROUP_ID}(item):"
    yield f"        {_operator(head)}({_arguments(head)}, item=item)"
    for task in followers:
        yield f"        {_operator(task)}({_arguments(task)})"
    yield f"    {GROUP_ID}.expand(item={_items(head.expansion)})"


def _declaration(task: TaskPlan) -> str:
    if task.expansion:
        items = _items(task.expansion)
        return f"{_operator(task)}.partial({_arguments(task)}).expand(item={items})"
    role = {
        Kind.SETUP: ".as_setup()",
        Kind.TEARDOWN: f".as_teardown(on_failure_fail_dagrun={task.on_failure_fail_dagrun})",
    }
    return f"{_operator(task)}({_arguments(task)}){role.get(task.kind, '')}"


def _operator(task: TaskPlan) -> str:
    options = [f"task_id={task.task_id.removeprefix(f'{GROUP_ID}.')!r}"]
    if task.trigger_rule != "all_success" and task.kind is not Kind.TEARDOWN:
        options.append(f"trigger_rule={task.trigger_rule!r}")
    if task.retries:
        options.append(f"retries={task.retries}")
    return f"{DECORATORS.get(task.kind, 'task')}({', '.join(options)})(perform)"


def _arguments(task: TaskPlan) -> str:
    return f"acts={[act.value for act in task.acts]}, returns={task.returns}"


def _items(expansion: Expansion) -> str:
    return expansion.source or str(list(range(expansion.length)))


def _reference(task_id: str) -> str:
    return f"dag.get_task({task_id!r})"
