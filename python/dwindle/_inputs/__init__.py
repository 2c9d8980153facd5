"""The caller's objects, in forms that Rust borrows. Nothing here knows of a config."""
