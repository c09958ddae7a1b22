"""Which addresses a credential may be sent to."""

from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from dexaflow.model.errors import UserError
from dexaflow.workspace.problems import quoted

_DEFAULT_PORTS = {"http": 80, "https": 443}


def server_url(text: str) -> str:
    """The one spelling of a server's address, under which its credential is kept."""
    try:
        parts = urlsplit(text.strip())
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        raise _not_a_url(text) from None
    if "@" in parts.netloc:
        raise UserError("A target's URL must hold no password. Use `dexaflow auth login`.")
    is_plain = all(" " < character <= "~" for character in host + parts.path)
    if parts.scheme not in _DEFAULT_PORTS or not host or parts.query or not is_plain:
        raise _not_a_url(text)
    if parts.scheme == "http" and not _is_loopback(host):
        raise UserError(
            f"{quoted(text)} would send your password and code unencrypted. Use https://. "
            "Plain HTTP is only for this machine, such as through `kubectl port-forward`."
        )
    netloc = f"[{host}]" if ":" in host else host
    if port not in (None, _DEFAULT_PORTS[parts.scheme]):
        netloc += f":{port}"
    return f"{parts.scheme}://{netloc}{parts.path.rstrip('/')}"


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _not_a_url(text: str) -> UserError:
    return UserError(f"{quoted(text)} is not a server's URL, such as https://dexaflow.example.com.")
