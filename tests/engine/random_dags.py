"""Random Dags that use everything that the engine decides on."""

from datetime import timedelta

from msgspec import structs

from dexaflow.model.spec import CallbackKind, GroupSpec, StartTrigger
from dexaflow.model.states import TriggerRule
from tests.support.engine_harness import dag, loop, over, task

POOLS = ("default_pool", "narrow")
CALLBACKS = frozenset({CallbackKind.SUCCESS, CallbackKind.FAILURE, CallbackKind.RETRY})


def random_dag(random):
    """Names repeat between calls, so that one Dag can stand as another's next version."""
    tasks, groups, outside = [], [], []
    for number in range(random.randint(1, 5)):
        part = random.choices([_single, _mapped_group, _loop, _setup], [6, 2, 2, 1])[0]
        outside.append(part(random, f"t{number}", outside, tasks, groups))
    return dag(
        *tasks,
        groups=tuple(groups),
        max_active_tasks=random.choice([1, 3, 16]),
        max_active_runs=random.choice([1, 2, 16]),
        fail_fast=random.random() < 0.1,
        dagrun_timeout=random.choice([None, None, timedelta(minutes=10)]),
        callbacks=random.choice([frozenset(), CALLBACKS]),
    )


def _task(random, task_id, upstream, **fields):
    def sometimes(value, otherwise=None):
        return value if random.random() < 0.12 else otherwise

    plain = task(
        task_id,
        *dict.fromkeys(upstream),
        trigger_rule=random.choice([TriggerRule.ALL_SUCCESS, random.choice(list(TriggerRule))]),
        retries=random.choice([0, 0, 1]),
        retry_delay=timedelta(minutes=random.randint(0, 2)),
        is_empty=sometimes(True, False),
        can_skip_downstream=sometimes(True, False),
        start_trigger=sometimes(StartTrigger(classpath="Trigger", next_method="resume")),
        depends_on_past=sometimes(True, False),
        wait_for_downstream=sometimes(True, False),
        pool=random.choice(POOLS),
        pool_slots=sometimes(2, 1),
        priority_weight=random.randint(1, 3),
        max_active_tis_per_dag=sometimes(2),
        max_active_tis_per_dagrun=sometimes(1),
        callbacks=sometimes(CALLBACKS, frozenset()),
    )
    return structs.replace(plain, **fields)


def _some(random, names):
    return random.sample(names, random.randint(0, min(len(names), 3)))


def _expansion(random, upstream):
    # Nothing outside a loop can map over one of its tasks.
    return over(random.choice([random.randint(0, 3), *(n for n in upstream if "gate" not in n)]))


def _single(random, name, outside, tasks, groups):
    upstream = _some(random, outside)
    expansion = _expansion(random, upstream) if random.random() < 0.4 else None
    tasks.append(_task(random, name, upstream, expansion=expansion))
    return name


def _mapped_group(random, name, outside, tasks, groups):
    upstream = _some(random, outside)
    group_id = f"{name}_group"
    groups.append(GroupSpec(group_id=group_id, expansion=_expansion(random, upstream)))
    tasks.append(_task(random, name, upstream, group_id=group_id))
    if random.random() < 0.2:
        groups.append(GroupSpec(group_id=f"{name}_inner", parent_id=group_id, expansion=over(2)))
        group_id = groups[-1].group_id
    tasks.append(_task(random, f"{name}_next", [name, *_some(random, outside)], group_id=group_id))
    return tasks[-1].task_id


def _loop(random, name, outside, tasks, groups):
    group_id, last, gate = f"{name}_loop", f"{name}_next", f"{name}_gate"
    groups.append(loop(group_id, last, gate, max_iterations=3))
    expansion = _expansion(random, [name]) if random.random() < 0.5 else None
    tasks.append(_task(random, name, _some(random, outside), group_id=group_id))
    tasks.append(_task(random, last, [name], group_id=group_id, expansion=expansion))
    tasks.append(task(gate, last, group_id=group_id))
    return gate


def _setup(random, name, outside, tasks, groups):
    rule = TriggerRule.ALL_DONE_SETUP_SUCCESS
    tasks.append(task(name, is_setup=True))
    tasks.append(_task(random, f"{name}_work", [name, *_some(random, outside)]))
    tasks.append(_task(random, f"{name}_next", [f"{name}_work"]))
    tasks.append(task(f"{name}_down", name, f"{name}_next", is_teardown=True, trigger_rule=rule))
    return f"{name}_next"
