"""Stories: a person acts on Dags through the REST API, and notes what each act led to.

The same code plays on Airflow, to record the notes, and on Dexaflow, to compare them.
"""

import json

from tests.conformance import recordings
from tests.conformance.stories import clearing, extensions, past, people  # noqa: F401 (they enrol)
from tests.conformance.stories.stage import BROKE_OFF, PROJECT, STORIES, environ_for, play

__all__ = ["BROKE_OFF", "PROJECT", "STORIES", "environ_for", "load", "play", "save"]

_RECORDINGS = recordings.PROJECT / "recordings" / "stories.json"


def load():
    """The notes that each story took on Airflow."""
    return json.loads(_RECORDINGS.read_text())


def save(name, notes):
    """As JSON with a line for each note."""

    def as_text(name, notes):
        lines = (f"  {json.dumps(moment)}: {json.dumps(seen)}" for moment, seen in notes.items())
        return f'"{name}": {{\n' + ",\n".join(lines) + "\n}"

    stories = sorted((load() | {name: notes}).items())
    _RECORDINGS.write_text("{\n" + ",\n".join(as_text(*each) for each in stories) + "\n}\n")
