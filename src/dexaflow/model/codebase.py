"""What an agent needs in order to run a project's code, and what parsing a file gives."""

from msgspec import Struct, field

from dexaflow.model.overrides import Overrides, PodShape
from dexaflow.model.pod_templates import Workers
from dexaflow.model.spec import DagSpec


class Codebase(Struct, frozen=True, kw_only=True):
    """One project in one environment. It holds secrets, so it is sent and never stored."""

    key: str
    python: str
    """An interpreter that can import the runtime and the project's dependencies."""
    root: str
    """The working folder."""
    dags_folder: str
    plugins_folder: str | None = None
    sys_path: tuple[str, ...] = ()
    environ: dict[str, str] = field(default_factory=dict)
    """The whole environment of its processes, with Airflow's settings and `AIRFLOW_HOME`."""
    overrides: Overrides = field(default_factory=Overrides)
    image: str | None = None
    """Set if it runs in pods. Its paths are then those in this image."""
    workers: Workers = field(default_factory=Workers)


class AgentKind(Struct, frozen=True):
    """Which agents can run a task."""

    codebase: str
    pod: PodShape | None = None


class ParsedDag(Struct, frozen=True):
    spec: DagSpec
    digest: str
    """Of the spec, less clock-derived dates, set order and memory addresses."""
    warnings: tuple[str, ...] = ()


class ImportReads(Struct, frozen=True, kw_only=True):
    """What an import depended on, other than its own file and the installed packages."""

    files: frozenset[str] = frozenset()
    """Absolute paths: modules, data files and listed folders, whether or not they exist."""
    variables: frozenset[str] = frozenset()
    connections: frozenset[str] = frozenset()


class ParsedFile(Struct, frozen=True, kw_only=True):
    dags: tuple[ParsedDag, ...] = ()
    error: str | None = None
    """For the user: their own traceback lines, or the signal or time-out that ended the import."""
    error_line: int | None = None
    source: str = ""
    reads: ImportReads = ImportReads()
    duration: float = 0
    has_import_listeners: bool = False
