"""The settings of the two adapters that are pydantic models."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from .._errors import InputError
from .._inputs.checks import choice
from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import DecayConfig
from .._native import read_numbers
from .._table.query import Query
from .._table.schema import Schema
from ._common import Now, Settings, given_scores


class Reranker(BaseModel):
    """Both frameworks' components are pydantic models, so this mixes into either."""

    model_config = ConfigDict(arbitrary_types_allowed=True, extra="forbid", populate_by_name=True)

    # `_check` stands in for pydantic, which would coerce these and wrap an InputError in its own.
    scores: SkipValidation[Literal["auto", "similarity", "distance"]] = "auto"
    now: SkipValidation[Now] = None
    decay: SkipValidation[DecayConfig] = DecayConfig()
    blend: SkipValidation[Blend] = Tilt()
    metric: SkipValidation[Metric | None] = None
    # Given as `schema=`. Models have a method of that name, which a field must not hide.
    schema_: SkipValidation[Schema] = Field(default=Schema(), alias="schema")

    if not TYPE_CHECKING:  # type checkers make a better signature from the fields

        def __init__(self, **fields: Any) -> None:
            super().__init__(**fields)
            self._check()

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """A pickle from before a setting existed takes its default."""
        fields = type(self).model_fields.items()
        defaults = {
            name: field.default for name, field in fields if name in ("metric", "max_fetch_k")
        }
        super().__setstate__({**state, "__dict__": defaults | state["__dict__"]})

    def _settings(self) -> Settings:
        return Settings(self.decay, self.blend, self.schema_, self.metric, self.now)

    def _check(self) -> None:
        choice("scores", self.scores, ("auto", "similarity", "distance"))
        if self.metric is not None and self.scores == "similarity":
            raise InputError(
                "metric", 'applies only to distances; leave it or scores="similarity" out'
            )
        self._settings().check()

    def _query(self, scores: list[Any]) -> Query:
        """For hits that have these scores from their store."""
        kind = self.scores
        are_distances = self.metric is not None or (
            _rises(scores) if kind == "auto" else kind == "distance"
        )
        return self._settings().query(given_scores(scores), are_distances)


def _rises(scores: list[Any]) -> bool:
    """Whether scores that came best first are distances.

    Equal scores show no direction and need none: read either way, they leave the order to decay.
    """
    if set(map(type, scores)) == {float} and sorted(scores, reverse=True) == scores:
        return False
    numbers = read_numbers(scores, "relevance")
    rows = np.flatnonzero(numbers == numbers)
    known = numbers[rows]
    rises, falls = rows[1:][known[1:] > known[:-1]], rows[1:][known[1:] < known[:-1]]
    if len(rises) and len(falls):
        row = int(max(rises[0], falls[0]))
        advice = 'say which they are with scores="similarity" or scores="distance"'
        raise InputError("scores", f"({scores[row]}) both rise and fall; {advice}", row)
    return bool(len(rises))
