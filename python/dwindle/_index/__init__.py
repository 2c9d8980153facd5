"""The live index, its file, and the store that keeps it in SQLite."""

from .index import DrawerIndex

__all__ = ["DrawerIndex"]  # released pickles of its methods look for it here
