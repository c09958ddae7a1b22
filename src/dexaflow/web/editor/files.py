"""The files of one workspace, as the editor may see and change them."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path, PurePosixPath

from msgspec import Struct

from dexaflow.model.disk import replacing
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.workspace import dexaflow_home
from dexaflow.workspace.discovery import is_dropping, is_tool_folder
from dexaflow.workspace.problems import quoted

MAX_FILE_BYTES = 2 * 1024 * 1024


class Entry(Struct, frozen=True):
    path: str
    is_folder: bool


class Document(Struct, frozen=True):
    text: str
    """With its BOM and line ends as they are on disk."""
    version: str


class WorkspaceFiles:
    """Names are relative to the root. One that leads out of it, by `..` or by a link, is refused,
    and so is one that leads into version control, a virtual environment or Dexaflow's state.
    """

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._home = dexaflow_home()
        self._writing = threading.Lock()

    def path(self, name: str) -> Path:
        """Its last part is left as it is, so that a link is renamed or deleted as a link."""
        relative = PurePosixPath(name)
        if relative.is_absolute() or ".." in relative.parts or not name.isprintable():
            raise UserError(f"{quoted(name)} is not a path inside the workspace.")
        path = self.root / relative
        with _plain_errors(name):
            if not self._may_reach(path):
                raise UserError(f"{quoted(name)} is outside what the editor may reach.")
        return path

    def entries(self, folder: str) -> list[Entry]:
        """Folders first. None if the folder is gone."""
        entries = []
        with suppress(OSError, UserError):
            for path in self.path(folder).iterdir():
                with suppress(OSError):
                    if self._is_shown(path):
                        entries.append(Entry(path.relative_to(self.root).as_posix(), path.is_dir()))
        return sorted(entries, key=lambda entry: (not entry.is_folder, entry.path.casefold()))

    def read(self, name: str) -> Document:
        content = self._content(name)
        if content is None:
            raise NotFoundError(f"There is no file {quoted(name)}.")
        try:
            return Document(content.decode(), _version_of(content))
        except UnicodeDecodeError:
            raise UserError(f"{quoted(name)} is not UTF-8 text, so it cannot be edited.") from None

    def version(self, name: str) -> str | None:
        """None if there is no such file."""
        content = self._content(name)
        return None if content is None else _version_of(content)

    def save(self, name: str, text: str, replaces: str | None) -> str:
        """Only if the version on disk is still `replaces`. Returns the new one."""
        content = text.encode(errors="replace")
        if len(content) > MAX_FILE_BYTES:
            raise _too_large(name)
        with self._writing, _plain_errors(name):
            if self.version(name) != replaces:
                what = "has changed on disk since it was opened" if replaces else "exists already"
                raise ConflictError(f"{quoted(name)} {what}.")
            file = self.path(name).resolve()
            file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(file) as draft:
                draft.write_bytes(content)
        return _version_of(content)

    def make_folder(self, name: str) -> None:
        with _plain_errors(name):
            self.path(name).mkdir(parents=True)

    def rename(self, name: str, new_name: str) -> None:
        source, target = self._below_root(name), self._below_root(new_name)
        with self._writing, _plain_errors(name):
            source.lstat()
            if os.path.lexists(target):
                raise ConflictError(f"{quoted(new_name)} exists already.")
            if target.is_relative_to(source):
                raise UserError(f"{quoted(name)} cannot be moved into itself.")
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)

    def delete(self, name: str) -> None:
        path = self._below_root(name)
        with self._writing, _plain_errors(name):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()

    def _below_root(self, name: str) -> Path:
        path = self.path(name)
        if path == self.root or self._home.is_relative_to(path):
            raise UserError("The workspace and Dexaflow's state cannot be renamed or deleted here.")
        return path

    def _content(self, name: str) -> bytes | None:
        path = self.path(name)
        with _plain_errors(name):
            if not path.exists():
                return None
            if not path.is_file():
                raise UserError(f"{quoted(name)} is not a file.")
            if path.stat().st_size > MAX_FILE_BYTES:
                raise _too_large(name)
            return path.read_bytes()

    def _may_reach(self, path: Path) -> bool:
        # A link may lead out and back in, so each step of the way counts.
        steps = [step for step in (path, *path.parents) if self.root in step.parents]
        return all(self._is_users(Path(os.path.realpath(step))) for step in steps)

    def _is_users(self, real: Path) -> bool:
        if not real.is_relative_to(self.root):
            return False
        below = [step for step in (real, *real.parents) if self.root in step.parents]
        return not any(step == self._home or is_tool_folder(step) for step in below)

    def _is_shown(self, path: Path) -> bool:
        is_plain = path.name.isprintable() and not is_dropping(path.name)
        return is_plain and (path.is_file() or path.is_dir()) and self._may_reach(path)


def _version_of(content: bytes) -> str:
    return sha256(content).hexdigest()


def _too_large(name: str) -> UserError:
    return UserError(f"{quoted(name)} is over the editor's limit of {MAX_FILE_BYTES >> 20} MiB.")


@contextmanager
def _plain_errors(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise NotFoundError(f"There is no {quoted(name)}.") from None
    except FileExistsError:
        raise ConflictError(f"{quoted(name)} exists already, or lies below a file.") from None
    except OSError as error:
        raise UserError(f"{quoted(name)}: {error.strerror}.") from None
