"""The core's table of fields (`rust/core/src/fields.rs`), by role and name."""

from .._native import Field, fields

_ALL = fields()


def _of(role: str) -> dict[str, Field]:
    return {field.name: field for field in _ALL if field.role == role}


DRAWER: dict[str, Field] = _of("drawer")
"""The fields of a drawer that tables, indexes and stores all read."""
STORED: dict[str, Field] = _of("stored")
"""The fields of a drawer that only a store reads."""
ARGUMENT: dict[str, Field] = _of("argument")
REWARD: dict[str, Field] = _of("reward")
RECORD: dict[str, Field] = _of("record")

ID: Field = DRAWER["id"]
CREATED_AT: Field = DRAWER["created_at"]
GROUP: Field = DRAWER["group"]
RELEVANCE: Field = ARGUMENT["relevance"]
DISTANCE: Field = ARGUMENT["distance"]
WHERE: Field = ARGUMENT["where"]
PER: Field = ARGUMENT["per"]
LATEST_PER: Field = ARGUMENT["latest_per"]
IMPORTANCE: Field = DRAWER["importance"]
CONTENT: Field = STORED["content"]
VECTOR: Field = STORED["vector"]
REST: Field = ARGUMENT["rest"]
