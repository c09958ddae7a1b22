"""One repository of a registry, reached with the user's Docker credentials."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

import docker.auth
import requests
from docker.errors import DockerException
from oras.auth import AuthenticationException
from oras.container import Container
from oras.provider import Registry
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from dexaflow.deploy.images import oci
from dexaflow.model.errors import UserError
from dexaflow.workspace.problems import quoted

_READABLE = (oci.MANIFEST, oci.INDEX, oci.DOCKER_MANIFEST, oci.DOCKER_INDEX)
_REFERENCE = re.compile(
    r"((?P<host>localhost|[\w.-]+\.[\w-]+|[\w.-]+:\d+)/)?(?P<path>[a-z0-9][a-z0-9._/-]*)"
    r"(:(?P<tag>\w[\w.-]*))?(@(?P<digest>sha256:[0-9a-f]{64}))?"
)
_DOCKER_HUB = "docker.io"
_LOOPBACK = ("localhost", "127.0.0.1")
_CONNECT_SECONDS, _SILENCE_SECONDS = 20, 300
_RETRY = Retry(3, backoff_factor=1, status_forcelist=(429, 500, 502, 503, 504))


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
        self.is_local = host.partition(":")[0] in _LOOPBACK
        self._host = host
        if host == _DOCKER_HUB:
            host, path = "registry-1.docker.io", path if "/" in path else f"library/{path}"
        self._container = Container(f"{host}/{path}", host)
        self._url = f"{'http' if self.is_local else 'https'}://{host}/v2/"
        with self._explained():
            greeting = requests.get(self._url, timeout=_CONNECT_SECONDS)
            challenge = greeting.headers.get("WWW-Authenticate", "").lower()
            is_basic = challenge.startswith("basic")
            login = _login_for(self._host) if challenge else None
            if is_basic and not login:
                raise AuthenticationException("there is no login for it")
            self._client = _Client(host, self.is_local, "basic" if is_basic else "token", login)
        self._url += path

    def manifest(self, version: str) -> oci.Document:
        response = self._request("GET", f"manifests/{version}", Accept=", ".join(_READABLE))
        return oci.Document(response.headers.get("Content-Type", ""), response.content)

    def blob(self, digest: str) -> bytes:
        return self._request("GET", f"blobs/{digest}").content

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

    def put_manifest(self, version: str, manifest: oci.Document) -> None:
        headers = {"Content-Type": manifest.media_type}
        self._request("PUT", f"manifests/{version}", manifest.content, **headers)

    def _request(
        self, method: str, path: str, data: bytes | None = None, **headers: str
    ) -> requests.Response:
        with self._explained():
            response = self._client.do_request(f"{self._url}/{path}", method, data, headers)
            if response.status_code == HTTPStatus.NOT_FOUND:
                raise UserError(f"The registry has no image {self.name} at {self.version}.")
            response.raise_for_status()
            return response

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (requests.ConnectionError, requests.Timeout) as error:
            raise UserError(f"Cannot reach the registry of {self.name}: {error}") from None
        except (requests.RequestException, AuthenticationException, ValueError) as error:
            raise UserError(
                f"The registry of {self.name} refused: {error}\n"
                f"If it needs a login, make one with `docker login {self._host}`."
            ) from None


class _Client(Registry):  # type: ignore[misc]
    """oras keeps its first token for good, though one for reading does not allow an upload."""

    def __init__(self, host: str, plain: bool, scheme: str, login: tuple[str, str] | None) -> None:
        super().__init__(host, plain, auth_backend=scheme)
        self.session.mount(f"{self.prefix}://", HTTPAdapter(max_retries=_RETRY))
        self._authorization: dict[str, str] = {}
        if login:
            self.auth.set_basic_auth(*login)

    def do_request(
        self,
        url: str,
        method: str = "GET",
        data: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        **options: Any,
    ) -> requests.Response:
        def send() -> requests.Response:
            sent = {**(headers or {}), **self._authorization}
            limits = (_CONNECT_SECONDS, _SILENCE_SECONDS)
            session: requests.Session = self.session
            return session.request(method, url, data=data, headers=sent, timeout=limits, **options)

        refusals = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        if (response := send()).status_code not in refusals:
            return response
        self._authorization, _ = self.auth.authenticate_request(response, {}, refresh=True)
        # Some registries also refuse to look for a blob in a repository that is yet to be made.
        if (response := send()).status_code in refusals and method != "HEAD":
            response.raise_for_status()
        return response


def _login_for(host: str) -> tuple[str, str] | None:
    try:
        found = docker.auth.load_config().resolve_authconfig(host) or {}
    except DockerException as error:
        raise UserError(f"Cannot read Docker's login for {host}: {error}") from None
    # A credential helper's answer has capitals, and the file's has none.
    login = {name.lower(): value for name, value in found.items()}
    return (login["username"], login["password"]) if login.get("password") else None
