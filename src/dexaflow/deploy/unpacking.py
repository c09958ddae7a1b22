"""Opening a bundle that anyone may have made."""

import hashlib
import re
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from msgspec import DecodeError, Struct, json, structs

from dexaflow.deploy import bundle
from dexaflow.deploy.bundle import CODE, IMAGE, LOCK, MANIFEST, SPECS, Entry, Listing, Manifest
from dexaflow.model.errors import UserError
from dexaflow.model.image import BY_DIGEST
from dexaflow.workspace import Project
from dexaflow.workspace.problems import MAX_FILE_BYTES, quoted
from dexaflow.workspace.requirements import RequirementLine
from dexaflow.workspace.workspace import read_workspace

_OWN_FILES = (MANIFEST, LOCK, SPECS, IMAGE)
_LONGEST_NAME, _LONGEST_PATH = 255, 2048
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)


class Inspection(Struct, frozen=True):
    manifest: Manifest
    listing: Listing
    locked: tuple[str, ...]
    image: str | None = None


def inspect(packed: IO[bytes], digest: str | None = None) -> Inspection:
    """Refuses one that is damaged, too large, unsafe to unpack, or not the one with `digest`."""
    with _opened(packed) as archive:
        members = archive.infolist()
        _check_members(members)
        listing = Listing({member.filename: _entry(archive, member) for member in members})
        if digest and listing.digest != digest:
            raise _refusal(f"its content does not have the digest {digest[: bundle.SHORT]}")
        locked = _small_file(archive, LOCK).decode().split()
        return Inspection(_manifest(archive), listing, tuple(locked), _image(archive))


def unpack(packed: IO[bytes], digest: str, folder: Path) -> Inspection:
    """Into a folder that does not exist yet. Nothing is written unless all of it is sound."""
    inspection = inspect(packed, digest)
    with _opened(packed) as archive:
        archive.extractall(folder)
    for name, entry in inspection.listing.entries.items():
        if entry.is_executable:
            (folder / name).chmod(0o755)
    return inspection


def project_in(folder: Path, inspection: Inspection) -> Project:
    """That of an unpacked bundle, with its requirements held to the locked versions."""
    manifest = inspection.manifest
    project = read_workspace(folder / manifest.workspace).project(folder / manifest.root)
    lock = [RequirementLine(f"-c {LOCK}", folder / MANIFEST, 1)] if inspection.locked else []
    config = structs.replace(project.config, workers=project.config.workers.over(manifest.workers))
    return structs.replace(
        project, name=manifest.project, config=config, requirements=(*project.requirements, *lock)
    )


@contextmanager
def _opened(packed: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(packed) as archive:
            yield archive
    except _DAMAGE as error:
        raise _refusal(f"it is cut short, is damaged, or is no bundle ({error})") from None


def _check_members(members: list[zipfile.ZipInfo]) -> None:
    """By what the archive declares. `zipfile` gives no more of a member than that."""
    if len(members) > bundle.MAX_FILES + len(_OWN_FILES):
        raise _refusal(f"it has more than {bundle.MAX_FILES:,} files")
    if sum(member.file_size for member in members) > bundle.MAX_PACKED_BYTES:
        raise _refusal(f"it unpacks to more than {bundle.MAX_BYTES >> 20} MiB")
    for member in members:
        name = member.filename
        if name not in _OWN_FILES and (name == CODE or not _is_in_code(name)):
            raise _refusal(f"the path {quoted(name)} is not a plain one inside its folder")
        if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG):
            raise _refusal(f"{quoted(name)} is a link or a device, and a bundle holds only files")
        if member.header_offset < 0 or member.compress_type not in (
            zipfile.ZIP_STORED,
            zipfile.ZIP_DEFLATED,
        ):
            raise _refusal(f"{quoted(name)} is not packed as a bundle's files are")
    names = {member.filename for member in members}
    folders = {str(folder) for name in names for folder in Path(name).parents}
    if len(names) < len(members) or names & folders:
        raise _refusal("it has the same path twice")


def _is_in_code(name: str) -> bool:
    top, *parts = name.split("/")
    return (
        top == CODE
        and name.isprintable()
        and "\\" not in name
        and len(name.encode()) <= _LONGEST_PATH
        and all(
            part not in ("", ".", "..") and len(part.encode()) <= _LONGEST_NAME for part in parts
        )
    )


def _entry(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Entry:
    with archive.open(member) as content:
        digest = hashlib.file_digest(content, "sha256")  # type: ignore[call-overload]
    return Entry(digest.hexdigest(), bool(member.external_attr >> 16 & stat.S_IXUSR))


def _small_file(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist() or archive.getinfo(name).file_size > MAX_FILE_BYTES:
        raise _refusal(f"its {name} is missing or too large")
    return archive.read(name)


def _manifest(archive: zipfile.ZipFile) -> Manifest:
    try:
        manifest = json.decode(_small_file(archive, MANIFEST), type=Manifest)
    except DecodeError as error:
        raise _refusal(f"its {MANIFEST} is wrong: {error}") from None
    if manifest.format != bundle.FORMAT:
        raise _refusal(f"it has format {manifest.format}, and this Dexaflow reads {bundle.FORMAT}")
    if not re.fullmatch(r"[^/]{1,250}", manifest.project) or not manifest.project.isprintable():
        raise _refusal(f"{quoted(manifest.project)} is no name for a project")
    holds_root = any(name.startswith(f"{manifest.root}/") for name in archive.namelist())
    is_nested = f"{manifest.root}/".startswith(f"{manifest.workspace}/")
    if not (holds_root and is_nested):
        raise _refusal("its project's folder is not inside it")
    return manifest


def _image(archive: zipfile.ZipFile) -> str | None:
    if IMAGE not in archive.namelist():
        return None
    if not re.fullmatch(BY_DIGEST, name := _small_file(archive, IMAGE).decode()):
        raise _refusal(f"{quoted(name)} does not name an image by its digest")
    return name


def _refusal(why: str) -> UserError:
    return UserError(f"The bundle is refused: {why}. Make it again with `dexaflow compile`.")
