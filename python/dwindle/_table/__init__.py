"""Reading tables, rows and streams: `reader.read` does for every call what its `Request` asks."""
