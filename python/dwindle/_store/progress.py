"""A line on the terminal that counts the texts of a long write as they are embedded."""

import sys
import time
from typing import Self

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 0.2


class Progress:
    """It shows nothing for quick work, or where standard error is not a terminal."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._next_at = time.monotonic() + _QUIET_SECONDS
        self._width = 0

    def show(self, done: int) -> None:
        if time.monotonic() >= self._next_at and sys.stderr is not None and sys.stderr.isatty():
            self._next_at = time.monotonic() + _SECONDS_BETWEEN_LINES
            line = f"dwindle: embedded {done:,} of {self._total:,} texts"
            self._width = len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=sys.stderr, flush=True)
