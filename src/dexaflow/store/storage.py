"""Where a server keeps what is too large for its database: a folder, or an object store."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import fsspec
from fsspec.implementations.local import LocalFileSystem

from dexaflow.model.errors import UserError
from dexaflow.store.errors import StoreError


class Storage:
    """Objects by name, each written once. Calls block, and any thread may make them."""

    def __init__(self, url: str) -> None:
        try:
            # Other replicas write too, so no listing stays true.
            self._files, root = fsspec.url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise UserError(
                f"DEXAFLOW_STORAGE_URL cannot be used: {error}. Give a folder, or a URL such as "
                "s3://bucket/prefix with its fsspec package installed: s3fs, gcsfs or adlfs."
            ) from None
        self._root = root.rstrip("/")
        self.folder = Path(root) if isinstance(self._files, LocalFileSystem) else None
        """Set unless it is an object store."""

    def check(self) -> None:
        probe = f"probes/{uuid4()}"
        self.write({probe: b"."})
        self.delete(probe)

    def exists(self, name: str) -> bool:
        with self._reaching():
            return bool(self._files.exists(self._path(name)))

    def names_in(self, folder: str) -> list[str]:
        with self._reaching(), suppress(FileNotFoundError):
            return [path.rpartition("/")[2] for path in self._files.ls(self._path(folder), False)]
        return []

    def read(self, names: Sequence[str]) -> list[bytes]:
        """An object store is asked for all at once."""
        paths = [self._path(name) for name in names]
        with self._reaching():
            found = self._files.cat(paths) if paths else {}
        return [found[path] for path in paths]

    def write(self, objects: Mapping[str, bytes]) -> None:
        with self._reaching():
            for name in objects if self.folder else ():
                Path(self._path(name)).parent.mkdir(parents=True, exist_ok=True)
            self._files.pipe({self._path(name): content for name, content in objects.items()})

    def download(self, name: str, file: Path) -> None:
        with self._reaching():
            self._files.get_file(self._path(name), str(file))

    def upload(self, name: str, source: Path) -> None:
        """It appears whole or not at all, and is on disk when this returns."""
        with self._reaching():
            if self.folder:
                _write_durably(self.folder / name, source)
            else:
                self._files.put_file(str(source), self._path(name))

    def delete(self, name: str) -> None:
        """With all that is below it."""
        with self._reaching(), suppress(FileNotFoundError):
            self._files.rm(self._path(name), recursive=True)

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each of fsspec's back ends has errors of its own
            raise StoreError(f"The storage at {self._root} failed: {error!r}") from None


def _write_durably(file: Path, source: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{uuid4()}")
    try:
        shutil.copyfile(source, draft)
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
