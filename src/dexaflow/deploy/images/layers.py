"""Layers: archives that are the same for the same files, and are packed only once."""

import gzip
import hashlib
import io
import os
import stat
import tarfile
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO

from msgspec import Struct, json

from dexaflow.model.image import USER_ID
from dexaflow.workspace import dexaflow_home
from dexaflow.workspace.home import is_long_unused

MODIFIED = 946_684_800
"""Of every file, so that a layer's digest does not depend on when it was installed."""


class File(Struct, frozen=True):
    content: bytes
    is_executable: bool = False


class Link(Struct, frozen=True):
    target: str


Member = Path | File | Link
Members = Mapping[PurePosixPath, Member]
Plain = gzip.GzipFile
"""A layer's file, as it is before compression."""


class Layer(Struct, frozen=True):
    name: str
    digest: str
    size: int
    diff_id: str
    """The digest before compression."""

    @property
    def file(self) -> Path:
        return _folder() / self.digest.removeprefix("sha256:")


def pack(name: str, members: Members, on_progress: Callable[[str], None], *, owned: bool) -> Layer:
    """The user of the image may change what is `owned`."""

    def write(into: Plain) -> None:
        on_progress(f"Packing the {name} layer")
        _archive(members, into, USER_ID if owned else 0)

    return cached(name, _facts(members), write)


def cached(name: str, facts: str, write: Callable[[Plain], None]) -> Layer:
    """The layer that these facts gave before, or else the archive that `write` writes."""
    note = _folder() / f"{hashlib.sha256(repr([name, facts]).encode()).hexdigest()}.json"
    with suppress(FileNotFoundError):
        layer = json.decode(note.read_bytes(), type=Layer)
        for used in (note, layer.file):
            os.utime(used)
        return layer
    for old in _folder().iterdir():
        with suppress(OSError):
            if is_long_unused(old):
                old.unlink()
    with tempfile.TemporaryDirectory(dir=_folder()) as scratch:
        draft, draft_note = Path(scratch, "layer"), Path(scratch, "note")
        with draft.open("wb") as file, gzip.GzipFile("", "wb", 1, file, mtime=0) as packed:
            write(packed)
        with draft.open("rb") as written, gzip.open(draft) as plain:
            layer = Layer(name, _digest(written), draft.stat().st_size, _digest(plain))
        draft.replace(layer.file)
        draft_note.write_bytes(json.encode(layer))
        draft_note.replace(note)
    return layer


def _archive(members: Members, into: Plain, owner: int) -> None:
    # Not /opt or /home, which stay as the base image has them.
    folders = {folder for path in members for folder in path.parents[:-2]}
    with tarfile.open(fileobj=into, mode="w") as archive:
        for path in sorted({*folders, *members}, key=str):
            info = tarfile.TarInfo(str(path).lstrip("/"))
            info.mtime, info.mode, info.uid, info.gid = MODIFIED, 0o755, owner, owner
            member, content = members.get(path), b""
            if member is None:
                info.type = tarfile.DIRTYPE
            elif isinstance(member, Link):
                info.type, info.linkname = tarfile.SYMTYPE, member.target
            else:
                file = _read(member) if isinstance(member, Path) else member
                content = file.content
                info.size, info.mode = len(content), 0o755 if file.is_executable else 0o644
            archive.addfile(info, io.BytesIO(content))


def _read(path: Path) -> File:
    content = path.read_bytes()
    if path.parent.name == "__pycache__" and content[4:8] == bytes(4):
        # Bytecode counts only while it names the time of its source.
        content = content[:8] + MODIFIED.to_bytes(4, "little") + content[12:]
    return File(content, bool(path.stat().st_mode & stat.S_IXUSR))


def _facts(members: Members) -> str:
    digest = hashlib.sha256()
    for path, member in sorted(members.items(), key=lambda item: str(item[0])):
        status = member.stat() if isinstance(member, Path) else None
        facts = (status.st_size, status.st_mtime_ns, status.st_mode) if status else member
        digest.update(repr((str(path), facts)).encode())
    return digest.hexdigest()


def _digest(file: IO[bytes] | Plain) -> str:
    return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[arg-type]


def _folder() -> Path:
    folder = dexaflow_home() / "layers"
    folder.mkdir(exist_ok=True)
    return folder
