"""A real executor, agent and workers, under a control plane that does only what a test says."""

import asyncio
import os
import sys
import textwrap
from collections import defaultdict
from collections.abc import Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from uuid import UUID, uuid4

import psutil
from msgspec import Raw, json, msgpack, structs

from dexaflow.executors.local import LocalExecutor
from dexaflow.model import protocol as wire
from dexaflow.model.codebase import Codebase, ParsedFile
from dexaflow.model.logs import LogLine, decode_lines
from dexaflow.model.sdk import reads, writes
from dexaflow.model.sdk.refusal import ErrorResponse, ErrorType
from dexaflow.model.sdk.startup import (
    BundleInfo,
    DagRunResult,
    StartupDetails,
    TryContext,
    TryIdentity,
)
from dexaflow.model.settings import Settings
from dexaflow.model.states import RunState, RunType

NOW = datetime(2026, 3, 1, tzinfo=UTC)
PATIENCE = 60


async def until(condition: Callable[[], object]):
    async with asyncio.timeout(PATIENCE):
        while not (outcome := condition()):
            await asyncio.sleep(0.005)
    return outcome


@dataclass
class Seen:
    """All that the control plane has heard of one execution."""

    id: UUID
    bodies: list = field(default_factory=list)
    log: bytearray = field(default_factory=bytearray)
    log_at_success: bytes | None = None

    def first(self, kind):
        return next((body for body in self.bodies if isinstance(body, kind)), None)

    async def end(self) -> "Seen":
        await until(lambda: self.exited)
        return self

    async def printed(self, text: str) -> None:
        await until(lambda: text.encode() in self.log)

    @property
    def exited(self) -> wire.Exited | None:
        return self.first(wire.Exited)

    @property
    def pid(self) -> int:
        return self.first(wire.Started).pid

    @property
    def succeeded(self) -> bool:
        return self.first(writes.SucceedTask) is not None

    @property
    def xcoms(self) -> dict:
        pushes = (body for body in self.bodies if isinstance(body, writes.SetXCom))
        return {push.key: msgpack.decode(push.value) for push in pushes}

    @property
    def value(self):
        assert self.succeeded, self.text
        return self.xcoms.get("return_value")

    @property
    def lines(self) -> list[LogLine]:
        return decode_lines(bytes(self.log))

    @property
    def output(self) -> list[str]:
        return [line.event for line in self.lines if not line.is_chatter]

    @property
    def text(self) -> str:
        return self.log.decode()


class Plane:
    def __init__(self, settings: Settings | None = None):
        self.settings = settings or Settings()
        self.variables: dict[str, str] = {}
        self.connections: dict[str, dict] = {}
        self.xcoms: dict[tuple, bytes] = {}
        self.codebases: dict[str, Codebase] = {}
        self.seen: dict[UUID, Seen] = {}
        self.frames: list[list] = []
        self.hellos: list[wire.Hello] = []
        self.lost_agents: list[UUID] = []
        self.on_lost: Callable[[], None] = lambda: None
        self.acknowledges_logs = self.acknowledges_writes = True
        self.send = None
        self._applied: dict[UUID, int] = defaultdict(int)
        self._returned: dict[UUID, wire.Returned] = {}

    def connected(self, hello, send, hang_up, serves):
        self.hellos.append(hello)
        self.send, self.hang_up = send, hang_up
        send([wire.Welcome(self.settings), *map(wire.Serve, self.codebases.values())])

    def disconnected(self, agent_id):
        self.send = None

    def lost(self, agent_id, reason):
        self.lost_agents.append(agent_id)
        self.on_lost()

    def known_agents(self):
        return {hello.agent_id for hello in self.hellos} - set(self.lost_agents)

    def received(self, agent_id, messages):
        self.frames.append(messages)
        answers = []
        for message in messages:
            match message:
                case wire.Read():
                    body = Raw(msgpack.encode(self._answer(message.request)))
                    answers.append(wire.Answer(message.id, body))
                case wire.Write():
                    self.last_ack = wire.Ack(message.seq, self._apply(agent_id, message))
                    if self.acknowledges_writes:
                        answers.append(self.last_ack)
                case wire.LogChunk():
                    log = self.seen[message.execution_id].log
                    assert message.offset <= len(log)
                    log[message.offset : message.offset + len(message.data)] = message.data
                    if self.acknowledges_logs:
                        answers.append(wire.LogAck(message.execution_id, len(log)))
                case wire.Returned():
                    self._returned[message.call_id] = message
        if answers:
            self.send(answers)

    def _answer(self, request):
        match request:
            case reads.GetVariable(key=key) if key in self.variables:
                return {"type": "VariableResult", "key": key, "value": self.variables[key]}
            case reads.GetVariable():
                return ErrorResponse(ErrorType.VARIABLE_NOT_FOUND)
            case reads.GetConnection(conn_id=name) if name in self.connections:
                blank = dict.fromkeys(("host", "schema", "login", "password", "port", "extra"))
                return {"type": "ConnectionResult", "conn_id": name, **blank} | self.connections[
                    name
                ]
            case reads.GetConnection():
                return ErrorResponse(ErrorType.CONNECTION_NOT_FOUND)
        value = self.xcoms.get((request.run_id, request.task_id, request.key))
        if isinstance(request, reads.GetXComListItem):
            items = msgpack.decode(value)
            found = [len(items), items[request.index % len(items)]]
            return {"type": "XComResult", "key": request.key, "value": found}
        if isinstance(request, reads.GetXCom):
            return {"type": "XComResult", "key": request.key, "value": value and Raw(value)}
        return {"type": "XComSequenceSliceResult", "root": [Raw(value)] if value else []}

    def _apply(self, agent_id, write):
        if write.seq <= self._applied[agent_id]:
            return {}
        assert write.seq == self._applied[agent_id] + 1
        self._applied[agent_id] = write.seq
        seen = self.seen.setdefault(write.caller_id, Seen(write.caller_id))
        match body := write.body:
            case writes.SetXCom() if (body.mapped_length or 0) > self.settings.max_map_length:
                return {write.seq: ErrorResponse.rejection("too many to map over")}
            case writes.SetXCom():
                self.xcoms[body.run_id, body.task_id, body.key] = bytes(body.value)
            case writes.PutVariable():
                self.variables[body.key] = body.value
            case writes.SucceedTask():
                seen.log_at_success = bytes(seen.log)
        seen.bodies.append(body)
        return {}

    def serve(self, codebase: Codebase) -> None:
        self.codebases[codebase.key] = codebase
        if self.send:
            self.send([wire.Serve(codebase)])

    def start(self, codebase: str, work) -> Seen:
        seen = Seen(uuid4())
        self.seen[seen.id] = seen
        self.send([wire.Start(seen.id, codebase, uuid4(), work)])
        return seen

    def stop(self, seen: Seen, **options) -> None:
        self.send([wire.Stop(seen.id, "A test has stopped it.", **options)])

    async def call(self, codebase: str, job) -> wire.Returned:
        call = wire.Call(uuid4(), codebase, job)
        self.send([call])
        return await until(lambda: self._returned.get(call.id))


class Project:
    """A folder with `dag.py`, whose Dag is `d`."""

    def __init__(self, plane: Plane, root: Path, airflow_home: Path):
        self.plane, self.root = plane, root
        self.run_id = "run"
        root.mkdir(exist_ok=True)
        environ = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        self.codebase = Codebase(
            key=str(root),
            python=sys.executable,
            root=str(root),
            dags_folder=str(root),
            plugins_folder=str(root / "plugins"),
            sys_path=(str(root), str(root / "plugins"), str(root / "config")),
            environ=environ | {"AIRFLOW_HOME": str(airflow_home)},
        )
        plane.serve(self.codebase)

    def configure(self, environ: dict | None = None, **changes) -> None:
        environ = self.codebase.environ | (environ or {})
        self.codebase = structs.replace(self.codebase, environ=environ, **changes)
        self.plane.serve(self.codebase)

    def withdraw(self) -> None:
        del self.plane.codebases[self.codebase.key]
        self.plane.send([wire.Withdraw(self.codebase.key)])

    def write(self, name: str, text: str) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def tasks(self, functions: str, top: str = "", dag: str = "") -> None:
        """Each function becomes a task, unless its name starts with an underscore."""
        body = textwrap.dedent(functions)
        names = [
            line.split("def ")[1].split("(")[0]
            for line in body.splitlines()
            if line.startswith(("def ", "async def ")) and "def _" not in line
        ]
        calls = "".join(
            f"    ({name} if hasattr({name}, 'function') else task({name}))()\n" for name in names
        )
        self.write(
            "dag.py",
            "import os, sys\nfrom airflow.sdk import DAG, Variable, task\n"
            f"{textwrap.dedent(top)}\n{body}\nwith DAG('d', {dag}):\n{calls or '    pass'}",
        )

    def startup(self, task_id: str, map_index: int = -1, **context) -> StartupDetails:
        blank = dict.fromkeys(
            ("end_date", "triggering_user_name", "partition_key", "partition_date", "note")
        )
        dates = dict.fromkeys(
            ("logical_date", "data_interval_start", "data_interval_end", "run_after", "start_date"),
            NOW,
        )
        run = DagRunResult(
            dag_id="d",
            run_id=self.run_id,
            state=RunState.RUNNING,
            run_type=RunType.MANUAL,
            clear_number=0,
            conf={},
            **blank,
            **dates,
        )
        identity = TryIdentity(
            id=uuid4(),
            dag_id="d",
            run_id=self.run_id,
            task_id=task_id,
            try_number=1,
            dag_version_id=uuid4(),
            map_index=map_index,
            region_id=None,
            region_index=None,
            queue="default",
        )
        return StartupDetails(
            ti=identity,
            ti_context=TryContext(dag_run=run, max_tries=0, **context),
            dag_rel_path="dag.py",
            bundle_info=BundleInfo("test"),
            start_date=NOW,
        )

    def start(self, task_id: str, map_index: int = -1, **context) -> Seen:
        return self.submit(wire.TaskWork(self.startup(task_id, map_index, **context)))

    def submit(self, work) -> Seen:
        return self.plane.start(self.codebase.key, work)

    async def run(self, task_id: str, map_index: int = -1, **context) -> Seen:
        return await self.start(task_id, map_index, **context).end()

    async def values(self, task_id: str, times: int) -> list:
        return [(await self.run(task_id)).value for _ in range(times)]

    async def parse(self, file: str = "dag.py") -> ParsedFile:
        returned = await self.plane.call(self.codebase.key, wire.ParseFile(file))
        return msgpack.decode(returned.value, type=ParsedFile)


@asynccontextmanager
async def running(plane: Plane, folder: Path, slots: int = 32, **options):
    executor = LocalExecutor(folder, slots, **{"outlives_control_plane": False} | options)
    await executor.start(plane)
    try:
        await until(lambda: plane.send)
        yield executor
    finally:
        await executor.stop()


def raw_lines(seen: Seen) -> list[dict]:
    return [json.decode(line) for line in bytes(seen.log).splitlines()]


def is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
