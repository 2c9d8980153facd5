"""A record of the confidence store, and its score."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any, Self

from .. import _native
from .._config import reading_saved, saved_values
from .._errors import invalid_value
from .._inputs.cells import to_builtin
from .._inputs.checks import count, number
from .._inputs.sources import RecordSource, read_source
from .._kernels.confidence import HOOK_ACTIONS, HookAction
from .._public import public

# The years 1 to 9999, in Unix seconds.
_FIRST_SECOND = -62_135_596_800
_LAST_SECOND = 253_402_300_799


@public
@dataclass(frozen=True)
class ConfidenceScore:
    """A confidence in [0, 1], and the counts behind it.

    `last_challenged` is in whole Unix seconds. Challenges are counted but do not lower `value`.

    >>> ConfidenceScore.for_new_record("import").value
    0.7
    """

    value: float
    confirmation_count: int = 0
    contributor_count: int = 0
    last_challenged: int | None = None
    challenge_count: int = 0

    def __post_init__(self) -> None:
        vars(self).update(
            value=number("value", self.value, 0, 1),
            confirmation_count=count("confirmation_count", self.confirmation_count),
            contributor_count=count("contributor_count", self.contributor_count),
            last_challenged=_unix_seconds("last_challenged", self.last_challenged),
            challenge_count=count("challenge_count", self.challenge_count),
        )

    @staticmethod
    def base_for_source(source: RecordSource | int | str) -> float:
        """The score that a record from this source starts with."""
        return _native.base_scores()[read_source(source)]

    @classmethod
    def for_new_record(cls, source: RecordSource | int | str) -> Self:
        """The source's base score, with every counter at zero."""
        return cls(cls.base_for_source(source))

    def to_dict(self) -> dict[str, Any]:
        """The five fields, as plain JSON values."""
        return asdict(self)

    @classmethod
    def from_dict(cls, d: Mapping[str, Any]) -> Self:
        """The score that `to_dict` described. Anything else is a `FormatError`."""
        with reading_saved("the saved score"):
            return cls(*saved_values("it", d, [field.name for field in fields(cls)]))


@public
@dataclass(frozen=True)
class Record:
    """A record as it was when the store was asked.

    `last_accessed_at` is None until the first access. `confirmed` means confirmed, and not
    challenged since. `action` is what the gate says a hook should do, given `score`.
    """

    key: str
    content: str
    source: RecordSource
    ref_url: str | None
    created_at: datetime
    last_accessed_at: datetime | None
    confirmed: bool
    score: ConfidenceScore
    action: HookAction


def to_record(found: tuple[Any, ...]) -> Record:
    """Make a `Record` of the tuple that the native store gives."""
    key, content, source, ref_url, created_at, accessed_at, confirmed, score, action = found
    return Record(
        key,
        content,
        RecordSource(source),
        ref_url,
        created_at,
        accessed_at,
        confirmed,
        ConfidenceScore(*score),
        HOOK_ACTIONS[action],
    )


def _unix_seconds(name: str, value: object) -> int | None:
    if value is None:
        return None
    found = to_builtin(value)
    if isinstance(found, int | float) and _FIRST_SECOND <= found <= _LAST_SECOND and found % 1 == 0:
        return int(found)
    raise invalid_value(name, value, "is not allowed; give whole Unix seconds, or None")
