import json
from uuid import UUID, uuid4

import pytest

from dexaflow.model.protocol import LogChunk
from dexaflow.store import StoreError
from dexaflow.store.shipped_logs import ShippedLogs
from dexaflow.store.storage import Storage

LOG, FIRST, SECOND = uuid4(), UUID(int=1), UUID(int=2)
LINES = [json.dumps({"event": f"line {n}", "pad": "." * 60}).encode() + b"\n" for n in range(6)]


@pytest.fixture
def storage():
    return Storage(f"memory://{uuid4()}")


def write(logs, start, end, execution=FIRST):
    logs.write(LogChunk(LOG, execution, len(b"".join(LINES[:start])), b"".join(LINES[start:end])))


def test_a_log_can_be_read_before_it_is_shipped_and_by_others_afterwards(storage, tmp_path):
    writer, reader = (ShippedLogs(storage, tmp_path / name) for name in "ab")
    write(writer, 0, 1, SECOND)
    write(writer, 0, 2)
    write(writer, 2, 3)
    assert list(writer.lines(LOG)) == [*LINES[:3], LINES[0]]
    assert list(reader.lines(LOG)) == []
    writer.ship()
    assert list(reader.lines(LOG)) == [*LINES[:3], LINES[0]]
    assert len(storage.names_in(f"logs/{LOG.hex[:6]}/{LOG.hex}")) == 2


def test_a_chunk_that_is_repeated_to_the_next_leader_changes_nothing(storage, tmp_path):
    old, new = (ShippedLogs(storage, tmp_path / name) for name in "ab")
    write(old, 0, 2)
    write(old, 2, 4)
    old.ship()
    write(new, 0, 2)
    write(new, 4, 6)
    new.ship()
    assert list(new.lines(LOG)) == LINES


def test_what_a_dead_leader_had_not_shipped_is_marked_until_it_is_back(storage, tmp_path):
    write(ShippedLogs(storage, tmp_path / "old"), 0, 4)
    new = ShippedLogs(storage, tmp_path / "new")
    write(new, 4, 6)
    events = [json.loads(line)["event"] for line in new.lines(LOG)]
    assert events == ["(some lines have not reached the storage)", "line 4", "line 5"]
    with ShippedLogs(storage, tmp_path / "old").shipping():
        pass
    assert list(new.lines(LOG)) == LINES


def test_chunks_wait_while_the_storage_fails(tmp_path):
    (tmp_path / "storage").touch()
    logs = ShippedLogs(Storage(str(tmp_path / "storage")), tmp_path / "a")
    write(logs, 0, 6)
    with pytest.raises(StoreError):
        logs.ship()
    (tmp_path / "storage").unlink()
    logs.ship()
    assert list(ShippedLogs(Storage(str(tmp_path / "storage")), tmp_path / "b").lines(LOG)) == LINES


def test_a_deleted_log_is_gone_from_the_storage_too(storage, tmp_path):
    logs = ShippedLogs(storage, tmp_path)
    write(logs, 0, 2)
    logs.ship()
    write(logs, 2, 4)
    assert list(logs.lines(LOG))
    logs.delete(LOG)
    assert list(logs.lines(LOG)) == []


def test_a_chunk_that_a_power_cut_emptied_costs_no_other_lines(storage, tmp_path):
    writer, reader = (ShippedLogs(storage, tmp_path / name) for name in "ab")
    for number in range(3):
        write(writer, number, number + 1)
    sorted((tmp_path / "a/spool").iterdir())[1].write_bytes(b"")
    writer.ship()
    first, gap, last = reader.lines(LOG)
    assert (first, last) == (LINES[0], LINES[2])
    assert b"have not reached the storage" in gap
