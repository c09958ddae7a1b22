"""Airflow's own answers were recorded by `python -m scripts.api_oracle`."""

import json
import re
import shutil

from tests.operating.compared import scenario
from tests.support.lite import running_lite

# What docs/compatibility.md lists, by the request and the place in the answer.
KNOWN = (
    r"\.(bundle_name|fileloc|git_version|triggering_user_name|error): ",
    r"\.(hostname|unixname|state_reason|last_scheduling_decision): (None|'UNIXNAME') ->",
    r" /ui/.*(: Ellipsis -> None|\.id: \d+ -> \d+)$",
    r"PATCH /pools/gate.*: (422 -> 200|None -> )|GET /pools.*slots: 3 -> 4",
)


def differences(theirs, ours, place=""):
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key in theirs.keys() | ours.keys():
            yield from differences(theirs.get(key, ...), ours.get(key, ...), f"{place}.{key}")
    elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        for pair in zip(theirs, ours, strict=True):
            yield from differences(*pair, place)
    elif theirs != ours:
        yield f"{place}: {theirs!r} -> {ours!r}"


def test_the_same_requests_get_airflows_answers(tmp_path):
    shutil.copytree(scenario.DAGS, tmp_path / "repo" / "dags")
    with running_lite(tmp_path / "repo", tmp_path / "home", environ=scenario.ENVIRON) as lite:
        ours = scenario.answers_of(lite.api)

    found = differences(json.loads(scenario.ANSWERS.read_text()), ours)

    assert sorted({it for it in found if not any(re.search(known, it) for known in KNOWN)}) == []
