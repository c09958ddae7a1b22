"""`dag.test(use_executor=True)`: each task gets a process, as under `dexaflow run`."""

import tempfile
from pathlib import Path

import uvloop

from dexaflow.model.commands import TriggerRun
from dexaflow.model.protocol import LogChunk
from dexaflow.runtime.inline.results import FinishedRun
from dexaflow.scheduler.standalone import standalone
from dexaflow.testing.inline_run import read_finished
from dexaflow.testing.printing import PrintedLogs, StatePrinter
from dexaflow.workspace import find_project


class _WithLogs(StatePrinter):
    def logged(self, chunk: LogChunk) -> None:
        PrintedLogs().write(chunk)


def run_in_processes(file: Path, trigger: TriggerRun) -> FinishedRun:
    with tempfile.TemporaryDirectory() as folder:
        return uvloop.run(_run(file, trigger, Path(folder)))


async def _run(file: Path, trigger: TriggerRun, folder: Path) -> FinishedRun:
    async with standalone(find_project(file), folder, print) as local:
        await local.load(trigger.dag_id)
        local.scheduler.observers.append(_WithLogs())
        return read_finished(local.store, await local.run(trigger))
