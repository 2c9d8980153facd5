"""Ranking and scoring whole tables."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._inputs.checks import FLOAT32_MAX, flag, number
from ._inputs.times import Timestamp
from ._kernels.blends import Blend, Metric, Tilt
from ._kernels.decay import DecayConfig
from ._ranking import Ranking
from ._table.fields import key_names, pick_relevance
from ._table.query import Query
from ._table.schema import Schema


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
    metric: Metric | None = None,
    per: str | tuple[str, ...] | None = None,
    latest_per: str | tuple[str, ...] | None = None,
) -> Ranking:
    """The `k` best drawers of a table, an iterable of rows or a stream of tables, best first.

    The score is effective importance, blended with `relevance` (higher is better) or `distance`
    (lower is better) if one is given. Those two and the boolean `where` are columns, or names of
    columns. Expired drawers and scores under `min_score` are left out. `explain=True` fills in
    the result's `details`. `metric` says what kind of distance a store gives.

    With `per`, a column's name or a tuple of names, it gives the best `k` for each distinct value.
    With `latest_per`, only the latest of the rows that share a value can win.

    >>> notes = [
    ...     {"id": "old", "importance": 0.9, "created_at": "2025-01-01"},
    ...     {"id": "new", "importance": 0.6, "created_at": "2026-01-01"},
    ... ]
    >>> rank(notes, now="2026-01-02").ids
    ['new', 'old']
    """
    extras = pick_relevance(relevance, distance, metric)
    if where is not None:
        extras["where"] = where
    if per is not None:
        extras["per"] = key_names("per", per)
    if latest_per is not None:
        extras["latest_per"] = key_names("latest_per", latest_per)
    query = Query(extras, now, metric, decay, blend, schema)
    explain = explain is not False and flag("explain", explain)
    best = query.rank(drawers, k, least_score(min_score), explain, per)
    query.warn()
    return best


def score(
    drawers: Any,
    *,
    now: Timestamp | None = None,
    relevance: Any = None,
    distance: Any = None,
    decay: DecayConfig = DecayConfig(),
    blend: Blend = Tilt(),
    schema: Schema = Schema(),
    metric: Metric | None = None,
    latest_per: str | tuple[str, ...] | None = None,
) -> NDArray[np.float32]:
    """The score that `rank` gives each drawer, in input order; NaN for those it leaves out.

    >>> score({"created_at": ["2026-01-01", "2026-04-01"]}, now="2026-04-01")
    array([0.5, 1. ], dtype=float32)
    """
    extras = pick_relevance(relevance, distance, metric)
    if latest_per is not None:
        extras["latest_per"] = key_names("latest_per", latest_per)
    query = Query(extras, now, metric, decay, blend, schema, ids=False)
    scores = query.score(drawers)
    query.warn()
    return scores


def least_score(min_score: float | None) -> float:
    return -math.inf if min_score is None else number("min_score", min_score, -FLOAT32_MAX)
