"""One repository of a registry, reached with the user's Docker credentials."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

import requests
from oras.auth import AuthenticationException
from oras.container import Container
from oras.provider import Registry

from dexaflow.model.errors import UserError
from dexaflow.workspace.problems import quoted

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_READABLE = (
    MANIFEST,
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
)
_REFERENCE = re.compile(
    r"((?P<host>localhost|[\w.-]+\.[\w-]+|[\w.-]+:\d+)/)?(?P<path>[a-z0-9][a-z0-9._/-]*)"
    r"(:(?P<tag>\w[\w.-]*))?(@(?P<digest>sha256:[0-9a-f]{64}))?"
)
_DOCKER_HUB = "docker.io"
_LOOPBACK = ("localhost", "127.0.0.1")
_GREETING_SECONDS = 20


def digest_of(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


class Repository:
    def __init__(self, reference: str) -> None:
        if not (parts := _REFERENCE.fullmatch(reference)):
            raise UserError(
                f"{quoted(reference)} is no name for an image. One is in lower case and has no "
                "https://, as in registry.example.com/team/sales."
            )
        host, path = parts["host"] or _DOCKER_HUB, parts["path"]
        self.name = f"{host}/{path}"
        self.version = parts["digest"] or parts["tag"] or "latest"
        if host == _DOCKER_HUB:
            host, path = "registry-1.docker.io", path if "/" in path else f"library/{path}"
        self._container = Container(f"{host}/{path}", host)
        is_local = host.partition(":")[0] in _LOOPBACK
        self._url = f"{'http' if is_local else 'https'}://{host}/v2/"
        with self._explained():
            # Also since the client would spend minutes on retries if nothing answers.
            greeting = requests.get(self._url, timeout=_GREETING_SECONDS)
            is_basic = greeting.headers.get("WWW-Authenticate", "").lower().startswith("basic")
            self._client = Registry(host, is_local, auth_backend="basic" if is_basic else "token")
            self._client.auth.load_configs(self._container)
            if is_basic and not getattr(self._client.auth, "_basic_auth", None):
                raise AuthenticationException("there is no login for it")
        self._url += path

    def manifest(self, version: str) -> bytes:
        return self._request("GET", f"manifests/{version}", Accept=", ".join(_READABLE))

    def blob(self, digest: str) -> bytes:
        return self._request("GET", f"blobs/{digest}")

    def has(self, digest: str) -> bool:
        with self._explained():
            return bool(self._client.blob_exists({"digest": digest}, self._container))

    def download(self, digest: str, file: Path) -> None:
        with self._explained():
            self._client.download_blob(self._container, digest, str(file))

    def upload(self, digest: str, file: Path) -> None:
        layer = {"digest": digest, "size": file.stat().st_size}
        with self._explained():
            self._client.put_upload(str(file), self._container, layer).raise_for_status()

    def put_manifest(self, tag: str, manifest: bytes) -> None:
        self._request("PUT", f"manifests/{tag}", manifest, **{"Content-Type": MANIFEST})

    def _request(self, method: str, path: str, data: bytes | None = None, **headers: str) -> bytes:
        with self._explained():
            response = self._client.do_request(f"{self._url}/{path}", method, data, headers)
            if response.status_code == HTTPStatus.NOT_FOUND:
                raise UserError(f"The registry has no image {self.name} at {self.version}.")
            response.raise_for_status()
            return bytes(response.content)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except requests.ConnectionError as error:
            raise UserError(f"Cannot reach the registry of {self.name}: {error}") from None
        except (requests.RequestException, AuthenticationException, ValueError) as error:
            raise UserError(
                f"The registry of {self.name} refused: {error}\n"
                "If it needs a login, make one with `docker login`."
            ) from None
