"""Resident memory and the page cache, on Linux. Elsewhere every figure is NaN."""

import ctypes
import gc
import math
import os
import re
from pathlib import Path

PROCESS = Path("/proc/self")


def resident():
    """Bytes in use, once the C allocator has handed back what it can."""
    gc.collect()
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    return _status("VmRSS")


def reset_peak():
    """Start `peak` again from the present use, and return that."""
    in_use = resident()
    if PROCESS.exists():
        (PROCESS / "clear_refs").write_text("5")
    return in_use


def peak():
    return _status("VmHWM")


def extra(call):
    """The most that `call` adds while it runs."""
    before = reset_peak()
    call()
    return max(peak() - before, 0)


def cache_pages(paths):
    for path in paths:
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass


def drop_pages(paths):
    for path in paths if PROCESS.exists() else []:
        with path.open("rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _status(field):
    if not PROCESS.exists():
        return math.nan
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", (PROCESS / "status").read_text())[1])
