"""Where a record came from."""

from enum import IntEnum

from .._errors import invalid_value
from .._public import public
from .cells import to_builtin


@public
class RecordSource(IntEnum):
    """Who wrote a record, which sets its base score: 0.8, 0.7, 0.6, 0.5 or 0.1, in this order."""

    DEVELOPER_MANUAL = 0
    IMPORT = 1
    CLAUDE_ENRICH = 2
    SESSION_HOOK = 3
    STATIC_ANALYSIS = 4


_BY_NAME = {source.name.replace("_", "").lower(): source for source in RecordSource}


def source_code(name: str, row: int | None = None) -> RecordSource:
    """The source with this name, in any letter case and with or without underscores."""
    found = _BY_NAME.get(name.strip().replace("_", "").replace("-", "").lower())
    if found is None:
        known = ", ".join(source.name.lower() for source in RecordSource)
        raise invalid_value("source", name, f"is unknown; give one of {known}", row)
    return found


def read_source(source: object) -> RecordSource:
    """One source, given as a member, a code or a name."""
    found = to_builtin(source)
    if isinstance(found, str):
        return source_code(found)
    if isinstance(found, int | float) and found in range(len(RecordSource)):
        return RecordSource(int(found))
    advice = "give a RecordSource, its name, or its code (0-4)"
    raise invalid_value("source", source, f"is unknown; {advice}")
