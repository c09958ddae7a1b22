"""This process's Variables and Connections. A run starts with them, and hands back its changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec import structs

from dexaflow.model.data import Connection, Variable
from dexaflow.runtime.sdk_patches import replaced

variables: dict[str, Variable] = {}
connections: dict[str, Connection] = {}


@contextmanager
def restored() -> Iterator[None]:
    """What is set or deleted meanwhile is undone."""
    before = dict(variables), dict(connections)
    try:
        with _masks_restored():
            yield
    finally:
        variables.clear()
        connections.clear()
        variables.update(before[0])
        connections.update(before[1])


@contextmanager
def _masks_restored() -> Iterator[None]:
    """One test's password may be an ordinary word in the next one's output."""
    from airflow.sdk._shared.secrets_masker import _secrets_masker

    masker = _secrets_masker()
    with (
        replaced(masker, "patterns", set(masker.patterns)),
        replaced(masker, "replacer", masker.replacer),
    ):
        yield


class IdleComms:
    """What the SDK talks to while no Dag is being run."""

    def send(self, msg: Any) -> Any:
        from airflow.sdk.execution_time import comms

        match msg:
            case comms.GetVariable() if variable := variables.get(msg.key):
                return comms.VariableResult(key=msg.key, value=variable.value)
            case comms.GetConnection() if connection := connections.get(msg.conn_id):
                fields = structs.asdict(connection)
                del fields["description"]
                return comms.ConnectionResult(**fields)
            case comms.GetVariableKeys():
                keys = sorted(key for key in variables if key.startswith(msg.prefix or ""))
                page = keys[msg.offset : msg.offset + msg.limit]
                return comms.VariableKeysResult(keys=page, total_entries=len(keys))
            case comms.PutVariable(key=key, value=value, description=description):
                variables[key] = Variable(key=key, value=str(value), description=description)
            case comms.DeleteVariable():
                variables.pop(msg.key, None)
                return comms.OKResponse(ok=True)
            case comms.GetVariable() | comms.GetConnection() | comms.MaskSecret():
                pass
            case _:
                raise RuntimeError(
                    f"This code sends {type(msg).__name__}, which only a run can answer. "
                    "Run its task with dag.test() or with the run_task fixture."
                )
        return None

    async def asend(self, msg: Any) -> Any:
        return self.send(msg)
