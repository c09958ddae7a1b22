"""Where a server keeps what is too large for its database: a folder, or an object store."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

import fsspec
from fsspec.implementations.local import LocalFileSystem

from dexaflow.model.disk import replacing, sync
from dexaflow.model.errors import UserError
from dexaflow.store.errors import StoreError

_CLOUDS = ("s3", "gs", "az", "abfs")
_READS_AT_ONCE = 16


class Storage:
    """Objects by name, each written once. Calls block, and any thread may make them."""

    def __init__(self, url: str) -> None:
        try:
            self._files, root = _file_system(url)
        except (ImportError, ValueError) as error:
            raise UserError(
                f"DEXAFLOW_STORAGE_URL cannot be used: {error}. "
                "Give a folder, or a URL such as s3://bucket/prefix."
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

    def written_at(self, name: str) -> datetime:
        with self._reaching():
            moment: datetime = self._files.modified(self._path(name))
            return moment

    def names_in(self, folder: str) -> list[str]:
        with self._reaching(), suppress(FileNotFoundError):
            return [path.rpartition("/")[2] for path in self._files.ls(self._path(folder), False)]
        return []

    def read(self, names: Sequence[str]) -> list[bytes]:
        with self._reaching(), ThreadPoolExecutor(_READS_AT_ONCE) as threads:
            return list(threads.map(self._files.cat_file, map(self._path, names)))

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
        with self._reaching(), suppress(FileNotFoundError):
            self._files.rm_file(self._path(name))

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each of fsspec's back ends has errors of its own
            raise StoreError(f"The storage at {self._root} failed: {_brief(error)}") from None


def _file_system(url: str) -> tuple[Any, str]:
    scheme, _, path = url.partition("://")
    if scheme not in _CLOUDS:
        # Other replicas write too, so no listing stays true.
        files, root = fsspec.url_to_fs(url, use_listings_cache=False)
        return files, root
    # s3fs and its like would tie every project's environment to their own versions of botocore.
    from obstore.fsspec import FsspecStore

    # An endpoint is plain HTTP only if its own setting says so.
    options: Any = {"client_options": {"allow_http": True}, "retry_config": {"max_retries": 3}}
    return FsspecStore(scheme, **options), path  # type: ignore[call-overload]


def _brief(error: Exception) -> str:
    return str(error).partition("\n\nDebug source")[0] or repr(error)


def _write_durably(file: Path, source: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as draft:
        shutil.copyfile(source, draft)
    # A name is on disk only once its folder is, and this folder may be new as well.
    sync(file.parent)
    sync(file.parent.parent)
