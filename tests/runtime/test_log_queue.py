"""A log that waits for the scheduler, with and without room on disk."""

import resource
from contextlib import contextmanager
from uuid import uuid4

import pytest

from dexaflow.runtime.agent.log_queue import LogQueue

LINES = [b'{"event":"%06d%s"}\n' % (number, b"x" * 1000) for number in range(4000)]


@contextmanager
def files_of_at_most(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.mark.parametrize(("room", "must_wait"), [(0, True), (300_000, True), (10_000_000, False)])
async def test_no_line_is_lost_and_the_task_waits_only_if_the_disk_is_full(room, must_wait):
    queue = LogQueue(uuid4(), uuid4(), lambda _: None, connected=False)
    with files_of_at_most(room):
        for line in LINES:
            queue.append(line)
    assert queue.congested == must_wait

    queue.close()
    queue.rewind()
    sent = b""
    while chunks := queue.take():
        for chunk in chunks:
            assert chunk.offset == len(sent)
            assert chunk.data.endswith(b"\n")
            sent += chunk.data
        queue.acknowledged(len(sent))

    assert sent == b"".join(LINES)
    assert queue.stored.done()
