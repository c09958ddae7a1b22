"""Hides the secrets that a process has been given from all that it writes."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from dexaflow.model.masking import MASK, as_in_uri, is_sensitive
from dexaflow.model.settings import Settings
from dexaflow.runtime.agent.output import Line

_TOKEN = re.compile(r"eyJ[.\w-]*", re.ASCII)
_TOO_COMMON = "airflow"
_SHORTEST = 5
_OUR_KEYS = frozenset({"timestamp", "level", "event", "logger", "filename", "lineno"})


class Masker:
    def __init__(self, settings: Settings, environ: Mapping[str, str]) -> None:
        shortest = environ.get("AIRFLOW__LOGGING__MIN_LENGTH_MASKED_SECRET", "")
        self.secrets: frozenset[str] = frozenset()
        self._settings = settings
        self._shortest = max(int(shortest), 1) if shortest.isdecimal() else _SHORTEST
        self._pattern: re.Pattern[str] | None = None

    def add(self, value: Any, name: str | None = None) -> None:
        """A value with a name is a secret only if the name says so."""
        if isinstance(value, dict):
            for key, item in value.items():
                self.add(item, key)
        elif isinstance(value, list):
            for item in value:
                self.add(item, name)
        elif isinstance(value, str) and (not name or is_sensitive(name, self._settings)):
            # Output is masked a line at a time, so each line of a key counts by itself.
            forms = {value, as_in_uri(value), *map(str.strip, value.splitlines())}
            long_enough = (form for form in forms if len(form) >= self._shortest)
            self.learn(frozenset(form for form in long_enough if form.lower() != _TOO_COMMON))

    def learn(self, secrets: frozenset[str]) -> None:
        if not secrets <= self.secrets:
            self.secrets |= secrets
            self._pattern = _pattern_of(self.secrets)

    def text(self, text: str) -> str:
        if self._pattern:
            text = self._pattern.sub(MASK, text)
        return _TOKEN.sub(f"eyJ{MASK}", text) if "eyJ" in text else text

    def line(self, line: Line) -> Line:
        masked = line | {"event": self.text(line["event"])}
        for key in line.keys() - _OUR_KEYS:
            masked[key] = self.value(line[key], hidden=is_sensitive(key, self._settings))
        return masked

    def value(self, value: Any, *, hidden: bool = False) -> Any:
        """A copy of JSON data, with no text left under a sensitive key."""
        if isinstance(value, str):
            return MASK if hidden else self.text(value)
        if isinstance(value, list):
            return [self.value(item, hidden=hidden) for item in value]
        if isinstance(value, dict):
            return {
                key: self.value(item, hidden=hidden or is_sensitive(key, self._settings))
                for key, item in value.items()
            }
        return value


@lru_cache(maxsize=64)
def _pattern_of(secrets: frozenset[str]) -> re.Pattern[str]:
    """The longest first, so that a secret that holds another is hidden whole."""
    return re.compile("|".join(map(re.escape, sorted(secrets, key=len, reverse=True))))
