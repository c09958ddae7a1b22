"""A parse, or another question that only users' code can answer. Each gets a fresh process."""

import logging
import re
from collections import deque
from pathlib import Path

from msgspec import Raw, msgpack

from dexaflow.model.codebase import ImportReads, ParsedFile
from dexaflow.model.errors import UserError
from dexaflow.model.listeners import TellListeners
from dexaflow.model.protocol import Call, ParseFile, Returned
from dexaflow.runtime.agent.caller import Caller
from dexaflow.runtime.agent.output import Line
from dexaflow.runtime.agent.site import Site
from dexaflow.runtime.agent.worker import Exit
from dexaflow.runtime.orders import DoJob, JobDone
from dexaflow.runtime.source import is_users, quote_frames, read_source

NOTHING = Raw(msgpack.encode(None))

_DUMPED_FRAME = re.compile(r'  File "(?P<file>.+)", line (?P<line>\d+) in (?P<name>.+)')


class JobCall(Caller):
    def __init__(self, call: Call, site: Site) -> None:
        super().__init__(call.id, site)
        self._job = call.job
        self._last_lines: deque[str] = deque(maxlen=200)

    async def run(self) -> Returned:
        try:
            worker = await self.site.worker_for(self._job.file)
        except UserError as error:
            return self._failed(str(error))
        self.attend(worker)
        worker.listen()
        outcome = await self.obey(DoJob(self._job), JobDone)
        if isinstance(outcome, Exit):
            await self.site.family.kill_strays_of(worker)
            return self._crashed(outcome)
        worker.dismiss()
        if outcome.error:
            return self._failed(outcome.error)
        return Returned(self.id, outcome.value)

    def on_lines(self, lines: list[Line]) -> None:
        self._last_lines.extend(line["event"][:1000] for line in lines)
        if isinstance(self._job, TellListeners):
            for line in lines:
                logging.warning("A listener says: %s", self.masker.text(line["event"]))

    def _crashed(self, exit: Exit) -> Returned:
        """Python's fault handler has listed the frames, the innermost first."""
        dumped = filter(None, map(_DUMPED_FRAME.fullmatch, reversed(self._last_lines)))
        own = (m for m in dumped if is_users(m["file"], self.site.codebase.dags_folder))
        frames = [(m["file"], int(m["line"]), m["name"]) for m in own]
        message = quote_frames(frames, self.site.codebase.root) + self.import_failure(exit)
        lines = [line for file, line, _ in frames if Path(file) == self._path]
        return self._failed(message, lines[-1] if lines else None, {file for file, _, _ in frames})

    def _failed(
        self, message: str, line: int | None = None, files: set[str] | None = None
    ) -> Returned:
        message = self.masker.text(message)
        if isinstance(self._job, TellListeners):
            logging.warning("A listener failed:\n%s", message)
        if not isinstance(self._job, ParseFile):
            return Returned(self.id, NOTHING, message)
        parsed = ParsedFile(
            error=message,
            error_line=line,
            source=read_source(self._path),
            reads=ImportReads(files=frozenset(files or ()) - {str(self._path)}),
            duration=self.import_timeout or 0,
            # The process did not live to say whether it has any.
            has_import_listeners=bool(self.site.codebase.plugins_folder),
        )
        return Returned(self.id, Raw(msgpack.encode(parsed)))

    @property
    def _path(self) -> Path:
        return Path(self.site.codebase.dags_folder, self._job.file)
