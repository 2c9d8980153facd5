"""The live index, its file, and the store that keeps it in SQLite."""
