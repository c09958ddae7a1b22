"""What a Dag file cannot hold itself: a plugin's macro, and triggers, which load by import path."""

import asyncio

from airflow.plugins_manager import AirflowPlugin
from airflow.sdk import BaseHook, Variable
from airflow.triggers import base


def shout(text):
    return f"{text.upper()}!"


class ConformancePlugin(AirflowPlugin):
    name = "conformance"
    macros = (shout,)


class ScriptedTrigger(base.BaseTrigger):
    """Does at once what `act` names."""

    def __init__(self, act, payload=None):
        super().__init__()
        self.act, self.payload = act, payload

    def serialize(self):
        return "conformance_plugin.ScriptedTrigger", {"act": self.act, "payload": self.payload}

    async def run(self):
        match self.act:
            case "fire":
                yield base.TriggerEvent(self.payload)
            case "succeed":
                yield base.TaskSuccessEvent(xcoms=self.payload)
            case "fail":
                yield base.TaskFailedEvent()
            case "skip":
                yield base.TaskSkippedEvent()
            case "raise":
                raise RuntimeError("planned")
            case "end_silently":
                return


class CuriousTrigger(base.BaseTrigger):
    """Fires with what a trigger can find out."""

    def serialize(self):
        return "conformance_plugin.CuriousTrigger", {}

    async def run(self):
        ti = self.task_instance
        connection = await BaseHook.aget_connection("shop")
        found = [ti.task_id, ti.map_index, ti.try_number, connection.host]
        yield base.TriggerEvent([*found, await asyncio.to_thread(Variable.get, "greeting")])
