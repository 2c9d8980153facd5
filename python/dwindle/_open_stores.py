"""The stores' files that this process has open, which nothing but SQLite may touch."""

import os
import weakref
from contextlib import suppress

OPEN_STORES: weakref.WeakKeyDictionary[object, str] = weakref.WeakKeyDictionary()


def is_open_store(name: str) -> bool:
    """Closing another descriptor of such a file drops SQLite's locks, which loses writes."""
    for owner in OPEN_STORES.keyrefs():
        with suppress(OSError, KeyError, TypeError):  # no such file, or closed meanwhile
            if os.path.samefile(name, OPEN_STORES[owner()]):
                return True
    return False
