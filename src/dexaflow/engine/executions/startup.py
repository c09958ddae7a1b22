"""What a process is told of the work that it is to do."""

from msgspec import structs

from dexaflow.engine.graph import Relation
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.engine.tasks import loops, results
from dexaflow.model.instructions import Input
from dexaflow.model.protocol import CallbackWork
from dexaflow.model.run import Callback, TaskInstance, TaskKey
from dexaflow.model.sdk.startup import (
    BundleInfo,
    DagRunResult,
    StartupDetails,
    TryContext,
    TryIdentity,
)

_MOST_INPUTS = 8


def startup_details(world: World, run: LiveRun, instance: TaskInstance) -> StartupDetails:
    column, origin, resumption = run.column_of(instance), run.origin, instance.resumption
    is_poking_again = instance.reschedule_count and not resumption and not instance.state.finished
    context = TryContext(
        dag_run=_run_result(world, run),
        max_tries=instance.max_tries,
        should_retry=results.has_tries_left(instance),
        loop=loops.context(run, column),
        expanded_ti_count=len(column.instances) - column.removed if column.node.expansion else None,
        task_reschedule_count=instance.reschedule_count,
        first_task_reschedule_start_date=instance.first_poke_at,
        next_method=resumption.method if resumption else None,
        next_kwargs=resumption.kwargs if resumption else None,
        xcom_keys_to_clear=world.history.xcom_keys(instance.id) if is_poking_again else None,
        start_date=instance.start_date if resumption else None,
    )
    return StartupDetails(
        ti=TryIdentity.of(instance),
        ti_context=context,
        dag_rel_path=origin.file,
        bundle_info=BundleInfo(origin.project, origin.bundle),
        start_date=context.start_date or world.now,
    )


def likely_inputs(run: LiveRun, instance: TaskInstance) -> tuple[Input, ...]:
    """The upstream tasks that have one value each. A task with many of them is rather a join."""
    node = run.graph.nodes[instance.task_id]
    if len(node.upstream) > _MOST_INPUTS or not node.spec.template_fields:
        return ()
    sources = node.inputs_as(Relation.SOURCE)
    return tuple(
        Input(parent.task_id, upstream.id, parent in sources)
        for parent in node.upstream
        if not parent.expansion and (upstream := run.instance_at(TaskKey(parent.task_id)))
    )


def callback_work(world: World, run: LiveRun, callback: Callback) -> CallbackWork:
    instance = run.instance_at(callback.task) if callback.task else None
    startup = startup_details(world, run, instance) if instance else None
    if startup and callback.try_id:
        # By now a retry has put the next try in the place of the one that failed.
        failed = structs.replace(startup.ti, id=callback.try_id, try_number=callback.try_number)
        startup = structs.replace(startup, ti=failed)
    return CallbackWork(
        kind=callback.kind,
        file=run.origin.file,
        run=_run_result(world, run),
        reason=callback.reason,
        startup=startup,
        of_task=callback.try_id is not None,
        deadline=run.missed_deadlines.get(callback.id),
        queued_at=run.record.queued_at,
        version_number=run.graph.version.number,
        triggered_by=run.record.triggered_by,
        bundle=run.origin.bundle,
    )


def _run_result(world: World, run: LiveRun) -> DagRunResult:
    result = DagRunResult.of(run.record)
    events = world.hooks.consumed_asset_events(run.record)
    return structs.replace(result, consumed_asset_events=events) if events else result
