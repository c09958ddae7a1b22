"""Errors in Dexaflow's own code, pinned on the work that met them so that the rest can go on."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple

from dexaflow.model.run import RunKey

Culprit = RunKey | str
"""A run, or the id of a Dag."""


class Fault(NamedTuple):
    culprit: Culprit
    error: str
    at: datetime


class BlamedError(Exception):
    def __init__(self, culprit: Culprit, cause: Exception) -> None:
        super().__init__(f"{cause!r}, while working on {culprit}")
        self.culprit = culprit
        self.cause = cause


@contextmanager
def blaming(culprit: Culprit | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if culprit is None or isinstance(error, BlamedError):
            raise
        raise BlamedError(culprit, error) from error
