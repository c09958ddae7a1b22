from datetime import timedelta

import msgspec
import pytest
from airflow import sdk
from airflow.providers.standard.triggers.file import FileDeleteTrigger
from airflow.serialization.encoders import coerce_to_core_timetable
from airflow.timetables.base import Timetable

from dexaflow.model import assets, timetable
from dexaflow.model.errors import UserError
from dexaflow.runtime.describe.assets import describe_links
from dexaflow.runtime.describe.timetable import describe_timetable


def describe(schedule):
    described = describe_timetable(sdk.DAG("sales", schedule=schedule))
    wire = msgspec.msgpack.encode(described)
    assert msgspec.msgpack.decode(wire, type=timetable.Timetable) == described
    return described


@pytest.mark.parametrize(
    ("schedule", "summary"),
    [(None, "None"), ("@once", "@once"), ("@daily", "0 0 * * *"), (timedelta(hours=2), "2:00:00")],
)
def test_short_forms_get_their_summary(schedule, summary):
    assert describe(schedule).summary == summary


@pytest.mark.parametrize(
    ("expression", "fault"),
    [("61 * * * *", "is not valid"), ("@dayly", "is not valid"), ("0 0 30 2 *", "can never fire")],
)
def test_a_bad_cron_expression_is_named_with_its_dag(expression, fault):
    with pytest.raises(UserError) as error:
        describe(expression)
    assert f"Dag 'sales': the cron expression {expression!r} {fault}" in str(error.value)


def test_an_unknown_zone_is_named():
    with pytest.raises(UserError, match="'Europe/Berln' is not known"):
        describe(sdk.CronTriggerTimetable("@daily", timezone="Europe/Berln"))


def test_a_condition_keeps_its_shape():
    described = describe((sdk.Asset("a") & sdk.Asset.ref(name="b")) | sdk.AssetAlias("c"))
    both = assets.AssetAll((assets.Asset("a", "a"), assets.AssetNameRef("b")))
    assert described.asset_condition == assets.AssetAny((both, assets.AssetAlias("c")))
    assert described.batch_events


def test_a_watcher_is_the_same_from_either_of_airflows_classes():
    watcher = sdk.AssetWatcher("gone", FileDeleteTrigger("/data/flag"))
    dag = sdk.DAG("sales", schedule=sdk.Asset("a", watchers=[watcher]))
    described = describe(dag.timetable)
    assert described.asset_condition.watchers[0].kwargs["filepath"] == "/data/flag"
    assert describe(coerce_to_core_timetable(dag.timetable)) == described


def test_each_asset_of_a_partitioned_schedule_has_its_mapper():
    hourly, daily = sdk.Asset("hourly"), sdk.Asset("daily")
    rollup = sdk.RollupMapper(upstream_mapper=sdk.StartOfDayMapper(), window=sdk.DayWindow())
    described = describe(
        sdk.PartitionedAssetTimetable(
            assets=hourly & daily, partition_mapper_config={hourly: rollup}
        )
    )
    assert [(it.asset.name, it.is_rollup) for it in described.mappers] == [
        ("hourly", True),
        ("daily", False),
    ]


def test_a_users_own_class_is_left_to_the_runtime():
    class Workdays(Timetable):
        description = "After each workday"

        def serialize(self):
            return {"hour": 8}

    described = describe(Workdays())
    assert isinstance(described, timetable.CustomTimetable)
    assert (described.summary, described.data) == ("Workdays", {"hour": 8})


def test_lineage_objects_that_are_not_assets_are_left_out():
    assert describe_links([sdk.Asset.ref(uri="s3://b/k"), object()]) == (
        assets.AssetUriRef("s3://b/k"),
    )
