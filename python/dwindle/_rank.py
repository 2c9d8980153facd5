"""Ranking and scoring whole tables."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._config import FLOAT32_MAX, flag, instance, number
from ._errors import InputError
from ._inputs.times import Timestamp
from ._kernels.blends import Blend, Tilt, weights_of
from ._kernels.decay import DecayConfig
from ._ranking import Ranking, with_details
from ._table.fields import Fields, pick_relevance
from ._table.schema import Schema

_SCORED = ("importance", "created_at", "access_count", "pinned", "expires_at")


def rank(
    drawers: Any,
    k: int = 10,
    *,
    now: Timestamp | None = None,
    relevance: Any = None,
    distance: Any = None,
    where: Any = None,
    min_score: float | None = None,
    decay: DecayConfig = DecayConfig(),
    blend: Blend = Tilt(),
    schema: Schema = Schema(),
    explain: bool = False,
) -> Ranking:
    """The `k` best drawers of a table or an iterable of rows, best first.

    The score is effective importance, blended with `relevance` (higher is better) or `distance`
    (lower is better) if one is given. Those two and the boolean `where` are columns, or names of
    columns. Expired drawers and scores under `min_score` are left out. `explain=True` fills in
    the result's `details`.

    >>> notes = [
    ...     {"id": "old", "importance": 0.9, "created_at": "2025-01-01"},
    ...     {"id": "new", "importance": 0.6, "created_at": "2026-01-01"},
    ... ]
    >>> rank(notes, now="2026-01-02").ids
    ['new', 'old']
    """
    least = -math.inf if min_score is None else number("min_score", min_score, -FLOAT32_MAX)
    fields = Fields(drawers, schema)
    try:
        rows, at = _read(fields, decay, now, relevance, distance)
        if where is not None:
            fields.read_extra("where", where)
        positions, scores, skipped, steps = _native.rank_table(
            fields.native, rows, decay, at, weights_of(blend), k, least, flag("explain", explain)
        )
    except InputError as error:
        raise fields.earliest(error) from None
    _finish(fields, skipped)
    return with_details(Ranking(positions, scores, fields.ids_at(positions, rows), skipped), steps)


def score(
    drawers: Any,
    *,
    now: Timestamp | None = None,
    relevance: Any = None,
    distance: Any = None,
    decay: DecayConfig = DecayConfig(),
    blend: Blend = Tilt(),
    schema: Schema = Schema(),
) -> NDArray[np.float32]:
    """The score that `rank` gives each drawer, in input order; NaN for those it leaves out.

    >>> score({"created_at": ["2026-01-01", "2026-04-01"]}, now="2026-04-01")
    array([0.5, 1. ], dtype=float32)
    """
    fields = Fields(drawers, schema)
    try:
        rows, at = _read(fields, decay, now, relevance, distance)
        scores, skipped = _native.score_table(fields.native, rows, decay, at, weights_of(blend))
    except InputError as error:
        raise fields.earliest(error) from None
    _finish(fields, skipped)
    return scores


def _read(
    fields: Fields, decay: DecayConfig, now: Timestamp | None, relevance: Any, distance: Any
) -> tuple[int, int]:
    """Read every column that the score needs. Returns the number of rows, and `now`."""
    instance("decay", decay, DecayConfig)
    rows = fields.require("created_at")
    fields.read(_SCORED if decay.age_from == "created_at" else (*_SCORED, "last_accessed_at"))
    fields.read_half_lives(decay)
    for name, column in pick_relevance(relevance, distance):
        fields.read_extra(name, column)
    return rows, fields.clock.now(now)


def _finish(fields: Fields, skipped: int) -> None:
    # The scan always skips, so that only a table with nulls pays for the search for blank rows.
    if skipped and fields.schema.missing == "raise":
        fields.lacking()
    fields.clock.warn()
