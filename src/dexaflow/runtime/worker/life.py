"""A worker obeys orders until one of them ends it."""

import atexit
import gc
import os
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NoReturn

from airflow.configuration import conf as core_conf
from msgspec import Raw, msgpack, structs

from dexaflow.model.alerts import SendAlert
from dexaflow.model.codebase import Codebase, ImportReads
from dexaflow.model.inventory import Inquiry
from dexaflow.model.listeners import TellListeners
from dexaflow.model.protocol import Job, ParseFile
from dexaflow.model.questions import DeadlineTime
from dexaflow.model.sdk.startup import StartupDetails
from dexaflow.runtime import sdk_patches, tasks
from dexaflow.runtime.callbacks import run_callback
from dexaflow.runtime.deadlines import deadline_time
from dexaflow.runtime.loading import DagFile, import_time_limit, load_file
from dexaflow.runtime.orders import (
    MARK,
    Boot,
    DoJob,
    Enter,
    HostTriggers,
    Idle,
    Import,
    Imported,
    ImportLibraries,
    JobDone,
    Loaded,
    Order,
    RunCallback,
    RunTask,
    ServeForks,
    Sharing,
    Stamps,
    TimeLimit,
    mark_within,
)
from dexaflow.runtime.parsing import describe_file
from dexaflow.runtime.source import explain
from dexaflow.runtime.undoing import undoing_task
from dexaflow.runtime.worker import logs, monitoring, pages, purity, stopping, wire
from dexaflow.runtime.worker.boot import plugins_folder, settle_in, users_modules
from dexaflow.runtime.worker.comms import new_comms
from dexaflow.runtime.worker.environ import SavedEnviron
from dexaflow.runtime.worker.forking import serve_forks
from dexaflow.runtime.worker.purity import ImportWatch
from dexaflow.runtime.worker.warm_up import warm_up


def live(boot: Boot) -> NoReturn:
    logs.configure()
    comms = new_comms(wire.SOCKET)
    with sdk_patches.talking_to(comms):
        core_conf.mask_secrets()
        monitoring.silence()
        if boot.warm_up:
            warm_up(comms)
            pages.use_huge_pages()
        monitoring.start()
        purity.install()
        stopping.install()
        # As on Airflow, only the exit handlers that users' code registers are run.
        atexit._clear()
        gc.freeze()
        gc.enable()
        stamps = users_modules(boot.codebase.dags_folder if boot.codebase else "")
        wire.tell(Loaded(stamps))
        life = _Life(comms, stamps, can_be_shared=boot.warm_up)
        try:
            while order := wire.next_order():
                life.obey(order)
        except BaseException:
            sys.excepthook(*sys.exc_info())
            _exit(1)
        life.dismissed()


class _Life:
    def __init__(self, comms: Any, boot_stamps: Stamps, can_be_shared: bool) -> None:
        self._boot_stamps = boot_stamps
        self._comms = comms
        self._can_be_shared = can_be_shared
        self._agent_mark = os.environ[MARK]
        self._codebase: Codebase
        self._file: DagFile
        self._watch: ImportWatch | None = None
        self._has_dag_file = False
        self._footprint_to_record: pages.Footprint | None = None
        self._has_worked = False
        self._before_next_task: Callable[[], None] = lambda: None
        self._environ: SavedEnviron | None = None
        """What each task of a worker that stays begins with."""

    def obey(self, order: Order) -> None:
        match order:
            case RunTask(work, _, stay):
                self._comms.expect(order)
                self._run_task(work.startup, stay)
            case Enter(codebase):
                self._codebase = codebase
                self._mark_programs()
                settle_in(codebase)
                sdk_patches.point_at(codebase.dags_folder, plugins_folder(codebase))
            case ImportLibraries(names):
                wire.tell(self._import_libraries(names))
            case Import(startup):
                wire.tell(self._import(startup))
            case ServeForks():
                self._serve_forks()
            case DoJob(job):
                wire.tell(self._do(job))
                _exit(0)
            case RunCallback(work):
                _exit(0 if run_callback(self._load(work.file), work) else 1)
            case HostTriggers():
                from dexaflow.runtime.worker.triggers import host_triggers

                logs.label_prints()
                wire.tell(Loaded(self._boot_stamps))
                host_triggers(wire.SOCKET, self._codebase.dags_folder, sdk_patches.talking_to)
                _exit(0)

    def dismissed(self) -> NoReturn:
        """A spare has the exit handlers of an import that, to all appearances, never took place."""
        if self._has_worked:
            _exit(0)
        os._exit(0)

    def _serve_forks(self) -> None:
        """Returns in each fork."""
        footprint = pages.Footprint() if self._has_dag_file else None
        if serve_forks(self._agent_mark) == 0:
            self._footprint_to_record = footprint
        elif footprint and not wire.has_order():
            footprint.touch()
        if self._watch:
            self._mark_programs()
            self._watch.entropy.after_fork()

    def _mark_programs(self) -> None:
        os.environ[MARK] = mark_within(self._agent_mark, os.getpid())

    def _run_task(self, startup: StartupDetails, stay: bool) -> None:
        self._has_worked, user = True, os.geteuid()
        if stay and not self._environ:
            self._environ = SavedEnviron()
        sdk_patches.set_parsing_context(startup.ti.dag_id, startup.ti.task_id)
        with monitoring.traced(startup), undoing_task() if stay else nullcontext():
            reported = tasks.run_task(self._file, startup)
        if footprint := self._footprint_to_record:
            self._footprint_to_record = None
            footprint.record()
        if not (stay and self._environ and reported and os.geteuid() == user):
            _exit(0 if reported else 1)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        self._environ.restore()
        self._before_next_task()
        self._comms.reset()
        logs.flush()
        wire.tell(Idle())

    def _import_libraries(self, names: tuple[str, ...]) -> Imported:
        watch = self._watch = ImportWatch(self._codebase.dags_folder, after=self._watch)
        peak = _peak_memory()
        with watch.judging(trusts_drivers=True):
            sdk_patches.load_plugins()
            # On Airflow, too, a plugin may have been loaded long before the task that uses it.
            watch.may_read_clock = False
            for module, _, name in (each.partition(":") for each in names):
                __import__(module, fromlist=[name] if name else [])
        logs.flush()
        return Imported(watch.sharing, self._boot_stamps | watch.stamps, _peak_memory() - peak)

    def _import(self, startup: StartupDetails) -> Imported:
        self._has_dag_file = True
        sdk_patches.set_parsing_context(startup.ti.dag_id, startup.ti.task_id)
        watch = self._watch = ImportWatch(self._codebase.dags_folder, after=self._watch)
        peak = _peak_memory()
        with (
            self._time_limit(startup.dag_rel_path),
            self._comms.around_requests(watch.excusing_waits),
            watch.judging() if self._can_be_shared else watch.watching(),
        ):
            self._file = load_file(self._codebase, startup.dag_rel_path)
        if watch.objection and self._can_be_shared:
            tasks.log.info(f"Each task imports this file anew, because it {watch.objection}.")
        logs.flush()
        if dag := self._file.dags.get(startup.ti.dag_id):
            self._before_next_task = sdk_patches.work_ahead(dag, startup.ti_context.dag_run.conf)
        stamps = self._boot_stamps | watch.stamps
        return Imported(watch.sharing if dag else Sharing.NONE, stamps, _peak_memory() - peak)

    def _load(self, file: str) -> DagFile:
        with self._time_limit(file):
            return load_file(self._codebase, file)

    def _do(self, job: Job) -> JobDone:
        try:
            with self._time_limit(job.file):
                value = self._parse(job) if isinstance(job, ParseFile) else self._answer(job)
            return JobDone(Raw(msgpack.encode(value)))
        except Exception as error:
            message = explain(error, self._codebase.root, self._codebase.dags_folder)
            return JobDone(Raw(msgpack.encode(None)), message)

    def _parse(self, job: ParseFile) -> object:
        began, watch = time.monotonic(), ImportWatch(self._codebase.dags_folder, after=self._watch)
        with sdk_patches.noting_lookups() as (variables, connections):
            with watch.watching():
                loaded = load_file(self._codebase, job.file)
            parsed = describe_file(loaded)
        files = {path.rstrip("/") or "/" for path in watch.stamps} - {str(loaded.path)}
        reads = ImportReads(
            files=frozenset(files),
            variables=frozenset(variables),
            connections=frozenset(connections),
        )
        return structs.replace(parsed, reads=reads, duration=time.monotonic() - began)

    def _answer(self, question: Any) -> object:
        if isinstance(question, SendAlert):
            from dexaflow.runtime.alerts import send_alert

            send_alert(question)
            return None
        if isinstance(question, Inquiry):
            from dexaflow.runtime.inventory import look_up

            return look_up(question)
        if isinstance(question, TellListeners):
            from dexaflow.runtime.listeners import tell

            tell(question, self._codebase.dags_folder)
            logs.flush()
            return None
        dag = load_file(self._codebase, question.file).dag(question.dag_id)
        if isinstance(question, DeadlineTime):
            return deadline_time(question, dag)
        from dexaflow.runtime.timetables import answer

        return answer(question, dag)

    @contextmanager
    def _time_limit(self, file: str) -> Iterator[None]:
        wire.tell(TimeLimit(import_time_limit(Path(self._codebase.dags_folder, file))))
        try:
            yield
        finally:
            wire.tell(TimeLimit(None))


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def _exit(code: int) -> NoReturn:
    """The interpreter's own exit would free every object, and so copy every page."""
    try:
        atexit._run_exitfuncs()
        logs.flush()
    finally:
        os._exit(code)
