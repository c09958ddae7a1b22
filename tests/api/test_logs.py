import json
import tracemalloc
from uuid import UUID

import pytest

from dexaflow.api.operations import logs
from dexaflow.model.protocol import LogChunk
from dexaflow.store import Logs
from tests.support.engine_harness import task

LOG = "/dags/sales/dagRuns/run/taskInstances/load/logs/1"


def lines(*events):
    return b"".join(json.dumps({"event": event}).encode() + b"\n" for event in events)


def events(answer):
    return [line["event"] for line in answer["content"]]


@pytest.fixture
def running(api):
    api.rig.register(task("load"))
    api.rig.trigger()
    return api.rig.agent.task("load")


@pytest.fixture
def write(api, running):
    def write(offset, data, segment=running.id):
        api.rig.logs.write(LogChunk(running.ti.id, segment, offset, data))

    return write


def test_a_live_log_is_followed_in_whole_lines(api, running, write):
    data = lines("one", "two\n<é>", "three")
    write(0, data[:25])
    first = api.get(LOG)
    write(0, lines("from the scheduler"), segment=UUID(int=2**128 - 1))
    second = api.get(LOG, token=first["continuation_token"])
    write(25, data[25:])
    running.succeed()
    third = api.get(LOG, token=second["continuation_token"])

    assert list(map(events, (first, second, third))) == [
        ["one"],
        ["from the scheduler"],
        ["two\n<é>", "three"],
    ]
    assert third["continuation_token"] is None


def test_the_ui_gets_the_lines_as_they_are_stored(api, write):
    data = lines(*map(str, range(50_000)))
    write(0, data)

    assert api.request("GET", LOG, None, {"Accept": "application/x-ndjson"}).content == data
    assert events(api.client.get(f"/api/v2{LOG}").json()) == list(map(str, range(50_000)))
    assert events(api.get(LOG, tail_bytes=30)) == ["49998", "49999"]


def test_of_a_very_long_log_only_the_end_is_sent_unless_all_is_asked_for(api, write, monkeypatch):
    monkeypatch.setattr(logs, "WHOLE_LOG_LIMIT", 100)
    monkeypatch.setattr(logs, "TAIL", 20)
    write(0, lines(*"abcdefghij"))

    notice, *tail = events(api.get(LOG))

    assert ("full_content=true" in notice, tail) == (True, ["i", "j"])
    assert len(events(api.get(LOG, full_content=True))) == 10


def test_the_tail_of_a_gigabyte_is_read_without_the_rest(tmp_path):
    store, id = Logs(tmp_path), UUID(int=1)
    last = lines(*["x" * 100] * 20_000)
    store.write(LogChunk(id, id, 1 << 30, b"\n" + last))  # the gigabyte is a hole in the file
    tracemalloc.start()

    size = sum(map(len, store.read(id, store.tail(id, store.extents(id), 1 << 20))))

    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 1 << 20 <= size < (1 << 20) + 200
    assert peak < 2 << 20


def test_a_try_with_no_log_says_why(told):
    path = "/dags/broken/dagRuns/day_1/taskInstances/after/logs"

    assert "upstream" in events(told.get(f"{path}/0"))[0]
    assert told.status("GET", f"{path}/1") == 404
    assert told.status("GET", f"{path}/0", token="nonsense") == 400
    assert told.request("GET", f"{path}/0", None, {"Accept": "text/csv"}).status_code == 406


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("DELETE", "/dags/sales", None),
        ("DELETE", "/dags/sales/dagRuns/run", None),
        ("DELETE", "/dags/sales/dagRuns/run/taskInstances/load", None),
        ("PATCH", "/dags/sales/dagRuns", {"actions": [{"action": "delete", "entities": ["run"]}]}),
    ],
)
def test_a_log_goes_with_what_is_deleted(api, running, write, method, path, body):
    write(0, lines("one"))
    api.request(method, path, body)  # refused, since it is running
    assert api.rig.logs.extents(running.ti.id)

    running.succeed()
    api.send(method, path, body)

    assert not api.rig.logs.extents(running.ti.id)
