"""Watches the import of a Dag file, to learn what it read and whether tasks can share it."""

import os
import re
import resource
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import source_from_cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from dexaflow.runtime import sdk_patches
from dexaflow.runtime.orders import Sharing, Stamps, stamp
from dexaflow.runtime.sdk_patches import replaced
from dexaflow.runtime.source import is_users
from dexaflow.runtime.worker.entropy import Entropy

_EFFECTS = {
    **dict.fromkeys(
        ("os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.link", "os.symlink", "os.truncate"),
        "changed a file",
    ),
    **dict.fromkeys(("os.chmod", "os.chown", "os.utime", "fcntl.flock"), "changed a file"),
    **dict.fromkeys(
        ("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "os.forkpty", "os.kill"),
        "started or signalled a process",
    ),
    **dict.fromkeys(("socket.__new__", "socket.getaddrinfo"), "used the network"),
    "sqlite3.connect": "opened a database",
}
"""These count if the project's code brings them about. A library's own import is trusted."""
_TALK = ("socket.connect", "socket.sendto")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_APPEND
_LIVE_FILES = ("/proc/", "/sys/", "/dev/")
_C_DRIVERS = (
    *("psycopg2", "psycopg", "MySQLdb", "_mysql_connector", "pyodbc", "pymssql", "oracledb"),
    *("cx_Oracle", "ibm_db", "grpc", "pycurl", "confluent_kafka", "duckdb", "zmq"),
)
"""They reach the network unseen by Python, but not without waiting for an answer."""
_CLOCK = re.compile(r"(utc)?now|today|tomorrow|yesterday|days_ago|(local|gm|c|asc|strf)?time(_ns)?")
_MOST_FILES = 500
"""Each is checked again before each task."""

_active: "ImportWatch | None" = None


def install() -> None:
    """An audit hook cannot be removed, so there is one for good, which mostly does nothing."""
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if _active:
        _active.on_event(event, arguments)


class ImportWatch:
    def __init__(self, dags_folder: str, after: "ImportWatch | None" = None) -> None:
        """`after` has watched the first lines of the same file, which import libraries."""
        self.stamps: Stamps = dict(after.stamps) if after else {}
        self.objection: str | None = after.objection if after else None
        """What the import did that a task could tell from not having done it."""
        self.entropy: Entropy = Entropy(self._drew, after.entropy if after else None)
        self._dags_folder = dags_folder
        self.may_read_clock: bool = bool(after and after.may_read_clock)
        self._excused_waits = 0

    @property
    def sharing(self) -> Sharing:
        if self.objection:
            return Sharing.NONE
        return Sharing.RUN if self.may_read_clock else Sharing.ALL

    @contextmanager
    def watching(self) -> Iterator[None]:
        global _active
        with ExitStack() as stack:
            for name in ("stat", "lstat", "access"):
                stack.enter_context(replaced(os, name, self._noting_path(getattr(os, name))))
            stack.enter_context(replaced(os, "getpid", self._noting_pid(os.getpid)))
            stack.enter_context(sdk_patches.watching_parsing_context(self._used_parsing_context))
            stack.enter_context(self.entropy.watching())
            sys.meta_path.append(self)
            stack.callback(sys.meta_path.remove, self)
            _active = self
            try:
                yield
            finally:
                _active = None

    @contextmanager
    def judging(self, *, trusts_drivers: bool = False) -> Iterator[None]:
        """Besides watching, look for what the import leaves behind. This needs Linux."""
        handles, waits = _handles(), _waits()
        with self.watching():
            yield
        has_waited = not trusts_drivers and _waits() - waits > self._excused_waits
        findings = {
            "drew a random value": self.entropy.drew_unseeded,
            f"read more than {_MOST_FILES} files": len(self.stamps) > _MOST_FILES,
            "may have used a database": has_waited and any(map(sys.modules.get, _C_DRIVERS)),
            "left a file, a socket or shared memory open": _handles() != handles,
            "left a timer running": any(signal.getitimer(signal.ITIMER_REAL)),
            "left a process running": _has_children(),
        }
        self._object(next((what for what, found in findings.items() if found), None))
        if not self.objection and _has_threads():
            self._object("left a thread running")

    @contextmanager
    def excusing_waits(self) -> Iterator[None]:
        """For a request to the agent, whose answer is checked again before each task."""
        before = _waits()
        try:
            yield
        finally:
            self._excused_waits += _waits() - before

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._opened(arguments[0], arguments[2])
        elif event in ("os.listdir", "os.scandir"):
            if not _is_import_system(sys._getframe(2)):
                self._read(arguments[0] or ".", listed=True)
        elif event == "exec":
            code = arguments[0]
            if isinstance(code, CodeType) and is_users(code.co_filename, self._dags_folder):
                self.may_read_clock |= _mentions_clock(code)
        elif event in _TALK:
            self._object("used the network")
        elif event in _EFFECTS and not _is_import_system(sys._getframe(2)):
            self._object_if_users(_EFFECTS[event])

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        """As the last finder, this hears of missing modules, which a task may yet write."""
        frame: FrameType | None = sys._getframe(1)
        while frame and _is_import_system(frame):
            frame = frame.f_back
        if frame and is_users(frame.f_code.co_filename, self._dags_folder):
            for folder in path or sys.path:
                for ending in ("", ".py"):
                    self._read(f"{folder}/{name.rpartition('.')[2]}{ending}")

    def _opened(self, path: Any, flags: int) -> None:
        if isinstance(path, int):
            return
        name = os.fsdecode(path)
        if "/__pycache__/" in name:
            if name.endswith(".pyc") and not flags & _WRITING:
                self._read(_source_of(name))
        elif name.startswith(_LIVE_FILES):
            if name != os.devnull:
                self._object_if_users(f"read {name}")
        elif flags & _WRITING:
            self._object_if_users("wrote a file")
        else:
            self._read(name)

    def _read(self, path: Any, *, listed: bool = False) -> None:
        if not isinstance(path, str | bytes | os.PathLike):
            return
        name = os.path.abspath(os.fsdecode(path)) + "/" * listed  # noqa: PTH100 (it must not stat)
        is_cache = "/__pycache__" in name or name.startswith(_LIVE_FILES)
        if name not in self.stamps and not is_cache and is_users(name, self._dags_folder):
            self.stamps[name] = stamp(name)

    def _noting_path(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def noted(path: Any, *arguments: Any, **options: Any) -> Any:
            if _active:
                self._read(path)
            return function(path, *arguments, **options)

        return noted

    def _noting_pid(self, getpid: Callable[[], int]) -> Callable[[], int]:
        def noted() -> int:
            if _active and is_users(sys._getframe(1).f_code.co_filename, self._dags_folder):
                self._object("asked for its process id")
            return getpid()

        return noted

    def _drew(self) -> None:
        self._object_if_users("drew a random value")

    def _used_parsing_context(self) -> None:
        self._object("called get_parsing_context")

    def _object_if_users(self, what: str) -> None:
        """The module that is being imported answers for its calls, as does a policy for its own."""
        frame: FrameType | None = sys._getframe(1)
        while frame:
            if is_users(frame.f_code.co_filename, self._dags_folder):
                self._object(what)
                return
            frame = None if _is_module_level(frame) else frame.f_back

    def _object(self, what: str | None) -> None:
        self.objection = self.objection or what


def _is_module_level(frame: FrameType) -> bool:
    return frame.f_code.co_name == "<module>" and not frame.f_code.co_filename.startswith("<")


def _is_import_system(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith("<frozen importlib")


def _source_of(bytecode: str) -> str | None:
    try:
        return source_from_cache(bytecode)
    except ValueError:
        return None


def _mentions_clock(code: CodeType) -> bool:
    """`datetime.now` cannot be wrapped, so this goes by names, also in code that never ran."""
    words = (*code.co_names, *(word for word in code.co_consts if isinstance(word, str)))
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return any(map(_CLOCK.fullmatch, words)) or any(map(_mentions_clock, inner))


def _waits() -> int:
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


def _handles() -> tuple[int, int]:
    shared_memory = Path("/proc/self/maps").read_bytes().count(b" rw-s ")
    return len(os.listdir("/proc/self/fd")), shared_memory  # noqa: PTH208


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _has_threads() -> bool:
    """A pool that is safe to fork, such as OpenBLAS's, ends its threads at the first fork."""
    if threading.active_count() > 1:
        return True
    if _thread_count() == 1:
        return False
    if not (pid := os.fork()):
        os._exit(0)
    os.waitpid(pid, 0)
    return _thread_count() > 1


def _thread_count() -> int:
    return len(os.listdir("/proc/self/task"))  # noqa: PTH208
