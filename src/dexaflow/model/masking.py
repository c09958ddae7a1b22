"""Which names mark a value as secret, by Airflow's rule."""

import re
from functools import lru_cache
from urllib.parse import quote

from dexaflow.model.settings import Settings

MASK = "***"
_LONGEST_PASSWORD = 4096

_PARTS = (
    *("access_key", "access_token", "api_key", "apikey", "auth_header", "authorization", "bearer"),
    *("connection_string", "dsn", "keyfile_dict", "passphrase", "passwd", "password", "proxies"),
    *("private_key", "proxy", "secret", "service_account", "service_key", "token", "webhook_url"),
)
_WHOLE_NAMES = (
    *("app_key", "certificate", "credential", "keytab", "kube_config", "oauth", "routing_key"),
    *("thumbprint", "write_key"),
)
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def is_sensitive(name: str, settings: Settings) -> bool:
    """For the key of a Variable, or of a field in a Connection's extra or in a log line."""
    return settings.hide_sensitive_var_conn_fields and _matches(
        name, settings.sensitive_var_conn_names
    )


@lru_cache(maxsize=1024)
def _matches(name: str, further_parts: str) -> bool:
    parts = (*_PARTS, *filter(None, map(str.strip, further_parts.split(","))))
    for spelling in (name.strip(), _WORD_START.sub("_", name.strip())):
        words = re.sub(r"\W+", "_", spelling.lower())
        if words.rpartition("__")[2] in _WHOLE_NAMES or any(part in words for part in parts):
            return True
    return False


def as_in_uri(secret: str) -> str:
    return quote(secret, safe="", errors="replace") if len(secret) <= _LONGEST_PASSWORD else secret
