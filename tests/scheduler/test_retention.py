import asyncio
from datetime import timedelta
from functools import partial

from dexaflow.model.commands import ClearRun
from dexaflow.model.dag import Dag, Version
from dexaflow.model.data import XCom
from dexaflow.model.lineage import Arrival, AssetEvent, AssetRecord, ConsumedEvent, PartitionRun
from dexaflow.model.protocol import LogChunk
from dexaflow.model.retention import Cleaned
from dexaflow.model.run import RunKey
from dexaflow.scheduler.retention import clean_portion, retain
from dexaflow.store.retention import count_expired
from tests.support.engine_harness import task


def finish(rig, run_id):
    rig.trigger(run_id)
    work = rig.agent.task("a")
    work.succeed(work.xcom("kept with its try"))
    rig.logs.write(LogChunk(work.ti.id, work.id, 0, b"{}\n"))
    return work.ti.id


def edit(rig, change):
    future = rig.scheduler.edit(change)
    rig.scheduler.step()
    return future


def clean(rig, days):
    before = rig.now - timedelta(days=days)
    with rig.store.transaction() as tx:
        expected = count_expired(tx, before)
    total = Cleaned()
    while portion := edit(rig, partial(clean_portion, before=before)).result().finish(rig.logs):
        total += portion
    assert total == expected
    return total


def test_old_runs_go_and_an_old_dag_keeps_its_recent_try(rig):
    rig.register(task("a"))
    old = [finish(rig, f"old{number}") for number in range(30)]
    finish(rig, "redone")
    rig.now += timedelta(days=50)
    rig.command(ClearRun(RunKey("sales", "redone")))
    rig.agent.task("a").succeed()
    recent = finish(rig, "recent")
    rig.now += timedelta(days=10)

    assert clean(rig, days=30) == Cleaned(runs=30, tries=30)

    assert not any(map(rig.logs.extents, old))
    assert rig.logs.extents(recent)
    assert rig.run("redone").state == "success"
    with rig.store.transaction() as tx:
        assert not {xcom.try_id for xcom in tx.all(XCom)} & set(old)
        assert tx.get(Version, rig.instances("recent")[0].version_id)
        assert tx.get(Dag, "sales")


def test_a_run_that_is_unfinished_stays_however_old(rig):
    rig.register(task("a"))
    finish(rig, "done")
    rig.trigger("slow")
    rig.now += timedelta(days=60)
    assert clean(rig, days=30).runs == 1
    rig.agent.task("a").succeed()
    assert rig.run("slow").state == "success"


def test_an_event_and_the_runs_that_consumed_it_go_together(rig):
    rig.register(task("a"))
    finish(rig, "early")
    at = rig.now
    rig.now += timedelta(days=50)
    finish(rig, "late")
    with rig.store.transaction() as tx:
        tx.save(
            AssetRecord(id=1, name="x", uri="x", group="asset", created_at=at, updated_at=at),
            AssetEvent(id=1, asset_id=1, timestamp=at),
            *(ConsumedEvent(dag_id="sales", run_id=it, event_id=1) for it in ("early", "late")),
        )
    assert clean(rig, days=30) == Cleaned()
    rig.now += timedelta(days=50)
    assert clean(rig, days=30) == Cleaned(runs=2, tries=2, asset_events=1)


def test_an_event_stays_while_a_partition_that_has_gathered_it_waits_for_others(rig):
    rig.register(task("a"))
    times = {"created_at": rig.now, "updated_at": rig.now}
    waiting = PartitionRun(id=1, dag_id="sales", partition_key="day", mappers_digest="", **times)
    waiting.arrivals.append(Arrival(event_id=2, asset_id=1, key="hour"))
    with rig.store.transaction() as tx:
        tx.save(
            AssetRecord(id=1, name="x", uri="x", group="asset", **times),
            *(AssetEvent(id=number, asset_id=1, timestamp=rig.now) for number in (1, 2)),
            waiting,
        )
    rig.now += timedelta(days=50)

    assert clean(rig, days=30) == Cleaned(asset_events=1)
    with rig.store.transaction() as tx:
        assert [event.id for event in tx.all(AssetEvent)] == [2]


async def test_retention_cleans_by_itself(rig):
    rig.register(task("a"))
    rig.now = rig.now.replace(year=2020)
    finish(rig, "old")
    cleaning = asyncio.create_task(retain(30, partial(edit, rig), rig.logs))
    while rig.run("old") and not cleaning.done():
        await asyncio.sleep(0)
    cleaning.cancel()
    assert rig.run("old") is None
