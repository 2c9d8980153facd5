"""Memory as Linux counts it, which includes what Rust allocates. For child processes."""

import re
from pathlib import Path


def _status(name):
    return 1024 * int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def peak_growth(call):
    """By how many bytes resident memory rises during a call, at its highest.

    Run under `FRESH_PAGES`, or a copy could hide in memory that was freed earlier.
    """
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _status("VmRSS")
    call()
    return _status("VmHWM") - before


FRESH_PAGES = {
    "MALLOC_MMAP_THRESHOLD_": "65536",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "NUMPY_MADVISE_HUGEPAGE": "0",
}
