"""Makes a template's memory cheap to fork. None of it changes what a process sees.

A fork shares its parent's pages and copies each on the first write, which in Python is any use of
an object. Those faults, and copying and freeing the page tables, are most of a short task's cost.
"""

import ctypes
import mmap
import os
import re
import sys
from array import array
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_ALLOW_HUGE, _FORBID_HUGE, _POPULATE_READ, _POPULATE_WRITE, _COLLAPSE = 14, 15, 22, 23, 25
_PROCESS_MADVISE = 440
_RUNS_A_CALL = 1024
_HUGE_PAGE = 2 * 1024 * 1024

# The top byte of an entry of /proc/self/pagemap: 0x80 is present, 0x20 a file's, 0x01 unshared.
_TOP_BYTE = 7 if sys.byteorder == "little" else 0
_IS_COPIED = bytes(flags & 0xA1 == 0x81 for flags in range(256))
_IS_MAPPED = bytes(flags & 0xA0 == 0xA0 for flags in range(256))
_RUN = re.compile(b"\x01+")

_MOST_PAGES = 4096
"""A task that touched more has worked on data, and says nothing about the next one."""
_LARGEST_MAPPING = 256 * 1024 * 1024

_libc = ctypes.PyDLL(None)
_madvise = _libc.madvise
_madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
_syscall = _libc.syscall
_syscall.argtypes = (ctypes.c_long,) * 6


class _Mapping(NamedTuple):
    start: int
    size: int
    permissions: str
    name: str


def use_huge_pages() -> None:
    """The kernel then copies and frees the entries of their page tables in batches."""
    for start, size, permissions, name in _mappings():
        if permissions == "rw-p" and name in ("", "[heap]") and size >= _HUGE_PAGE:
            _madvise(start, size, _ALLOW_HUGE)
            for page in range(
                start + -start % _HUGE_PAGE, start + size - _HUGE_PAGE + 1, _HUGE_PAGE
            ):
                _madvise(page, _HUGE_PAGE, _COLLAPSE)
            # A fork's new memory should come in small pages, as any process's does.
            _madvise(start, size, _FORBID_HUGE)


class Footprint:
    """The pages that a template's first task touched. Later forks touch them while they wait."""

    def __init__(self) -> None:
        mappings = [each for each in _mappings() if each.size <= _LARGEST_MAPPING]
        self._parts = (
            _Runs([m for m in mappings if m.permissions == "rw-p"], _IS_COPIED, _POPULATE_WRITE),
            _Runs([m for m in mappings if m.permissions == "r-xp"], _IS_MAPPED, _POPULATE_READ),
        )

    def record(self) -> None:
        """When the task has ended."""
        with suppress(OSError):
            pagemap = os.open("/proc/self/pagemap", os.O_RDONLY)
            # All is read first, since working through it touches pages too.
            entries = [part.read(pagemap) for part in self._parts]
            for part, own in zip(self._parts, entries, strict=True):
                part.store(own)

    def touch(self) -> None:
        for part in self._parts:
            part.populate()


class _Runs:
    """Runs of pages, in memory that a template shares with its forks: a count, then `iovec`s."""

    def __init__(self, mappings: list[_Mapping], is_wanted: bytes, advice: int) -> None:
        self._mappings = [each for each in mappings if not each.name.startswith("[v")]
        self._is_wanted, self._advice = is_wanted, advice
        memory = mmap.mmap(-1, 8 + 16 * _MOST_PAGES)
        self._words = memoryview(memory).cast("L")
        self._address = ctypes.addressof(ctypes.c_char.from_buffer(memory)) + 8

    def read(self, pagemap: int) -> list[bytes]:
        page = mmap.PAGESIZE
        return [os.pread(pagemap, m.size // page * 8, m.start // page * 8) for m in self._mappings]

    def store(self, entries: list[bytes]) -> None:
        runs = array("L")
        for mapping, own in zip(self._mappings, entries, strict=True):
            for run in _RUN.finditer(own[_TOP_BYTE::8].translate(self._is_wanted)):
                start, end = run.span()
                runs.extend((mapping.start + start * mmap.PAGESIZE, (end - start) * mmap.PAGESIZE))
        if sum(runs[1::2]) <= _MOST_PAGES * mmap.PAGESIZE:
            self._words[1 : 1 + len(runs)] = memoryview(runs)
            self._words[0] = len(runs) // 2

    def populate(self) -> None:
        count = self._words[0]
        if count and not self._populate_at_once(count):
            runs = iter(self._words[1 : 1 + 2 * count])
            for start, size in zip(runs, runs, strict=True):
                _madvise(start, size, self._advice)

    def _populate_at_once(self, count: int) -> bool:
        """Linux can do so since 6.13."""
        try:
            own = os.pidfd_open(os.getpid())
        except (OSError, AttributeError):
            return False
        try:
            for first in range(0, count, _RUNS_A_CALL):
                vector, length = self._address + 16 * first, min(count - first, _RUNS_A_CALL)
                if _syscall(_PROCESS_MADVISE, own, vector, length, self._advice, 0) < 0:
                    return False
            return True
        finally:
            os.close(own)


def _mappings() -> Iterator[_Mapping]:
    for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
        addresses, permissions, _, _, _, *name = line.split(maxsplit=5)
        start, end = (int(address, 16) for address in addresses.split("-"))
        yield _Mapping(start, end - start, permissions, "".join(name))
