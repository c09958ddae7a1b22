"""A company's plugin: listeners, a deadline reference, callbacks, a trigger and an XCom backend."""

import asyncio
import json
import os
from dataclasses import dataclass
from pathlib import Path

from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin
from airflow.sdk import BaseDeadlineReference, BaseNotifier, BaseXCom
from airflow.triggers.base import BaseTrigger, TriggerEvent


def write_down(topic, entry):
    with Path(os.environ["DIARY"]).open("a") as diary:
        diary.write(json.dumps([topic, entry]) + "\n")


class Listener:
    @hookimpl
    def on_asset_created(self, asset):
        write_down("created", [asset.name, asset.uri, asset.group, asset.extra])

    @hookimpl
    def on_asset_alias_created(self, asset_alias):
        write_down("created", [asset_alias.name, asset_alias.group])

    @hookimpl
    def on_asset_changed(self, asset):
        write_down("changed", asset.name)

    @hookimpl
    def on_asset_event_emitted(self, asset_event):
        names = ("extra", "partition_key", "source_task_id", "source_run_id", "source_map_index")
        aliases = [alias.name for alias in asset_event.source_aliases]
        facts = [getattr(asset_event, name) for name in names]
        write_down("emitted", [asset_event.asset.name, *facts, aliases])

    @hookimpl
    def on_new_dag_import_error(self, filename, stacktrace):
        write_down("import error", [Path(filename).is_file(), "needs an owner" in stacktrace])


@dataclass
class CloseOfBusiness(BaseDeadlineReference):
    hour: int = 17

    def _evaluate_with(self, *, session, dagrun):
        return dagrun.logical_date.replace(hour=self.hour)

    def serialize_reference(self):
        return super().serialize_reference() | {"hour": self.hour}

    @classmethod
    def deserialize_reference(cls, reference_data):
        return cls(reference_data["hour"])


def page(team, context):
    run = context["dag_run"]
    facts = [run[name] for name in ("dag_run_id", "logical_date", "run_type", "triggered_by")]
    write_down("deadline", [team, *facts, sorted(run), sorted(context["deadline"])])


async def page_later(team, context):
    write_down("deadline", [team, str(context["deadline"]["deadline_time"])[:10]])


async def page_without_context(team):
    write_down("deadline", [team])


class Pager(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, text, **kwargs):
        super().__init__(**kwargs)
        self.text = text

    async def async_notify(self, context):
        write_down("deadline", [self.text])

    def notify(self, context):
        write_down("deadline", [self.text, "not async"])


class JobTrigger(BaseTrigger):
    """The first try's job never ends."""

    def serialize(self):
        return "house_rules.JobTrigger", {}

    async def run(self):
        if self.task_instance.try_number == 1:
            write_down("began", "trigger")
            await asyncio.Event().wait()
        yield TriggerEvent(None)

    async def on_kill(self):
        write_down("killed", "trigger")


class XComsInFiles(BaseXCom):
    """For the Dag that is about it."""

    @classmethod
    def store_value(cls, coordinate, key, value):
        if coordinate.dag_id != "xcom_backend" or coordinate.task_id == "total":
            return super().store_value(coordinate, key, value)
        path = Path(os.environ["DIARY"]).with_name(f"{coordinate.ti_id}.{key}")
        path.write_text(json.dumps(value))
        return f"file:{path}"

    @classmethod
    def load_value(cls, stored):
        if str(stored).startswith("file:"):
            return json.loads(Path(stored.removeprefix("file:")).read_text())
        return super().load_value(stored)


class HouseRules(AirflowPlugin):
    name = "house_rules"
    listeners = (Listener(),)
    deadline_references = (CloseOfBusiness,)
