"""The settings and the ranking step of the adapters that re-rank a vector store's hits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from .. import _native
from .._config import choice, instance
from .._errors import InputError, refuse
from .._inputs.cells import is_null
from .._inputs.times import Clock
from .._kernels.blends import Blend, Tilt, weights_of
from .._kernels.decay import DecayConfig
from .._rank import rank
from .._ranking import Ranking
from .._table.schema import Schema
from ._common import Now, moment


class Reranker(BaseModel):
    """Both frameworks' components are pydantic models, so this mixes into either."""

    model_config = ConfigDict(arbitrary_types_allowed=True, extra="forbid", populate_by_name=True)

    # `_check` stands in for pydantic, which would coerce these and wrap an InputError in its own.
    scores: SkipValidation[Literal["auto", "similarity", "distance"]] = "auto"
    now: SkipValidation[Now] = None
    decay: SkipValidation[DecayConfig] = DecayConfig()
    blend: SkipValidation[Blend] = Tilt()
    # Given as `schema=`. Models have a method of that name, which a field must not hide.
    schema_: SkipValidation[Schema] = Field(default=Schema(), alias="schema")

    if not TYPE_CHECKING:  # type checkers make a better signature from the fields

        def __init__(self, **fields: Any) -> None:
            super().__init__(**fields)
            self._check()

    def _check(self) -> None:
        """Refuse a bad setting when the adapter is made, not at its first query."""
        choice("scores", self.scores, ("auto", "similarity", "distance"))
        instance("decay", self.decay, DecayConfig)
        instance("schema", self.schema_, Schema)
        weights_of(self.blend)
        if not callable(self.now):
            Clock(tz=self.schema_.tz).now(self.now)

    def _rank(
        self, metadata: list[dict[str, Any]], values: Sequence[float | None], k: int
    ) -> Ranking:
        """Rank hits, given the metadata of each and the store's score for it."""
        column: dict[str, Any] = {}
        if any(value is not None for value in values):
            is_distance = _rises(values) if self.scores == "auto" else self.scores == "distance"
            column["distance" if is_distance else "relevance"] = list(values)
        now = moment(self.now)
        best = rank(
            metadata, k, now=now, decay=self.decay, blend=self.blend, schema=self.schema_, **column
        )
        if best.skipped and self.schema_.missing == "raise":
            # `rank` took a hit with only null metadata for a spreadsheet's blank line.
            row = next(
                row for row, cells in enumerate(metadata) if all(map(is_null, cells.values()))
            )
            raise InputError("created_at", 'is missing; fill it in, or use missing="skip"', row)
        return best


def count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < 0:
        raise refuse(name, value, "is not allowed; give a whole number >= 0")
    return int(value)


def _rises(values: Sequence[Any]) -> bool:
    """Whether scores that came best first are distances.

    Equal scores show no direction and need none: read either way, they leave the order to decay.
    """
    numbers = _native.read_numbers(list(values), "relevance", False)
    rows = np.flatnonzero(numbers == numbers)
    known = numbers[rows]
    rises, falls = rows[1:][known[1:] > known[:-1]], rows[1:][known[1:] < known[:-1]]
    if len(rises) and len(falls):
        row = int(max(rises[0], falls[0]))
        advice = 'say which they are with scores="similarity" or scores="distance"'
        raise InputError("scores", f"({values[row]}) both rise and fall; {advice}", row)
    return bool(len(rises))
