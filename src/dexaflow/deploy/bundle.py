"""A bundle's form, its digests, and packing one.

It is a zip archive:

    manifest.json   where the project lies among the files, and what its target asks of its pods
    locked.txt      the version of each package that the project adds to Dexaflow's own
    dags.json       the specs that `dexaflow compile` parsed, for people and tools to read
    image.txt       the image that holds all the rest, by digest, if the target has a registry
    code/           the files, laid out as in the workspace

The digest covers each name, whether it is executable, and its content. It leaves out dags.json,
since the parse that counts is the target's.
"""

import hashlib
import os
import stat
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO, Self

from msgspec import Struct, json

from dexaflow.model.errors import UserError
from dexaflow.model.pod_templates import Workers
from dexaflow.workspace import Project, Workspace
from dexaflow.workspace.config import WORKSPACE_FILE, WorkspaceConfig
from dexaflow.workspace.problems import shown

FORMAT = 1
MANIFEST, LOCK, SPECS, CODE = "manifest.json", "locked.txt", "dags.json", "code"
IMAGE = "image.txt"
MAX_BYTES = 256 << 20
MAX_FILES = 50_000
MAX_PACKED_BYTES = MAX_BYTES + (16 << 20)
SHORT = 12
"""As much of a digest as people are shown."""

_TOO_MUCH = "Leave data out with exclude_paths in dexaflow.yaml, or with .gitignore."


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    project: str
    workspace: str
    """A folder of the archive, as `root` is."""
    root: str
    workers: Workers = Workers()
    """Those of the target that it was made for."""


class Entry(Struct, frozen=True):
    sha256: str
    is_executable: bool = False


class Listing(Struct, frozen=True):
    """All that a bundle's digests are made of."""

    entries: Mapping[str, Entry]

    @property
    def digest(self) -> str:
        return self._digest_without(SPECS)

    @property
    def source(self) -> str:
        """Needs no package index, and stays the same when one gets a new release."""
        return self._digest_without(SPECS, LOCK, IMAGE)

    def _digest_without(self, *names: str) -> str:
        counted = {name: entry for name, entry in self.entries.items() if name not in names}
        return hashlib.sha256(json.encode(counted, order="sorted")).hexdigest()


class Bundle:
    """One that is being made. Its files are read when they are needed."""

    def __init__(self, members: Mapping[str, Path | bytes], listing: Listing) -> None:
        self._members = members
        self.listing = listing

    @classmethod
    def of(
        cls, workspace: Workspace, project: Project, files: Collection[Path], workers: Workers
    ) -> Self:
        _check_size(project, files)
        if not set(project.dag_files).intersection(files):
            raise UserError(
                f"{project.name} would have no Dag file in its bundle: it has none, "
                "or git ignores them, or exclude_paths names them."
            )
        base = Path(os.path.commonpath([workspace.root, *files]))

        def name(path: Path) -> str:
            return Path(CODE, path.relative_to(base)).as_posix()

        members: dict[str, Path | bytes] = {_storable(name(file), file): file for file in files}
        if (declared := workspace.root / WORKSPACE_FILE).is_file():
            # Without its targets, so that adding one changes no bundle.
            members[name(declared)] = json.encode(
                WorkspaceConfig(defaults=workspace.config.defaults)
            )
        manifest = Manifest(
            project=project.name,
            workspace=name(workspace.root),
            root=name(project.root),
            workers=workers,
        )
        members[MANIFEST] = json.encode(manifest)
        return cls(members, Listing({name: _entry(member) for name, member in members.items()}))

    def plus(self, name: str, content: bytes) -> Self:
        entries = {**self.listing.entries, name: _entry(content)}
        return type(self)({**self._members, name: content}, Listing(entries))

    def pack(self, into: IO[bytes]) -> None:
        """The same bytes whenever, wherever and by whomever the files were written."""
        with zipfile.ZipFile(into, "w") as archive:
            for name, member in sorted(self._members.items()):
                info = zipfile.ZipInfo(name)
                mode = 0o755 if self.listing.entries[name].is_executable else 0o644
                info.external_attr = (stat.S_IFREG | mode) << 16
                archive.writestr(info, _content(member), zipfile.ZIP_DEFLATED)


def _check_size(project: Project, files: Collection[Path]) -> None:
    if len(files) > MAX_FILES:
        raise UserError(
            f"{project.name} has {len(files):,} files, and a bundle holds {MAX_FILES:,}. "
            + _TOO_MUCH
        )
    sizes = {file: file.stat().st_size for file in files}
    if (total := sum(sizes.values())) > MAX_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        raise UserError(
            f"{project.name} takes {total >> 20} MiB, and a bundle holds {MAX_BYTES >> 20} MiB. "
            f"Its largest file is {shown(largest)}. {_TOO_MUCH}"
        )


def _storable(name: str, file: Path) -> str:
    if not name.isprintable() or "\\" in name:
        raise UserError(
            f"The name of {shown(file)!a} has a backslash, a control character or bytes that are "
            "not UTF-8. Rename the file, or leave it out with exclude_paths."
        )
    return name


def _entry(member: Path | bytes) -> Entry:
    digest = hashlib.sha256(_content(member)).hexdigest()
    return Entry(digest, isinstance(member, Path) and bool(member.stat().st_mode & stat.S_IXUSR))


def _content(member: Path | bytes) -> bytes:
    try:
        return member.read_bytes() if isinstance(member, Path) else member
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}.") from None
