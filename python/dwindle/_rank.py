"""Ranking and scoring whole tables."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._inputs.checks import FLOAT32_MAX, flag, number
from ._inputs.times import Timestamp, read_moment
from ._kernels.blends import Blend, Metric, Tilt
from ._kernels.decay import DecayConfig
from ._native import Scan, Scores
from ._ranking import Ranking
from ._table.fields import LATEST_PER, PER, WHERE
from ._table.reader import read
from ._table.schema import Schema
from ._table.scoring import DRAWERS, WITHOUT_IDS, Scoring, key_names, pick_scores, scored_request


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
    as_of: Timestamp | None = None,
) -> Ranking:
    """The `k` best drawers of a table, an iterable of rows or a stream of tables, best first.

    The score is effective importance, blended with `relevance` (higher is better) or `distance`
    (lower is better) if one is given; a distance needs its `metric`. `relevance`, `distance` and
    the boolean `where` are columns, or names of columns. Expired drawers and scores under
    `min_score` are left out. `explain=True` fills in the result's `details`.

    With `per`, a column's name or a tuple of names, it gives the best `k` for each distinct value.
    With `latest_per`, only the latest of the rows that share a value can win. `as_of` is a `now`
    that leaves out the drawers created after it.

    >>> notes = [
    ...     {"id": "old", "importance": 0.9, "created_at": "2025-01-01"},
    ...     {"id": "new", "importance": 0.6, "created_at": "2026-01-01"},
    ... ]
    >>> rank(notes, now="2026-01-02").ids
    ['new', 'old']
    """
    arguments = pick_scores(relevance, distance, metric)
    if where is not None:
        arguments += ((WHERE, where),)
    if per is not None:
        arguments += key_names(PER, per)
    if latest_per is not None:
        arguments += key_names(LATEST_PER, latest_per)
    request = scored_request(DRAWERS, decay, schema, arguments)
    scoring = Scoring(decay, blend, metric, schema._times, read_moment(now, as_of, schema._times))
    least = -math.inf if min_score is None else number("min_score", min_score, -FLOAT32_MAX)
    is_explained = explain is not False and flag("explain", explain)
    per_as_tuple = None if per is None else not isinstance(per, str)
    scan = Scan(scoring, k, least, is_explained, per_as_tuple)
    read(drawers, request, scan)
    return Ranking(**scan.finish())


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
    as_of: Timestamp | None = None,
) -> NDArray[np.float32]:
    """The score that `rank` gives each drawer, in input order; NaN for those it leaves out.

    >>> score({"created_at": ["2026-01-01", "2026-04-01"]}, now="2026-04-01")
    array([0.5, 1. ], dtype=float32)
    """
    arguments = pick_scores(relevance, distance, metric)
    if latest_per is not None:
        arguments += key_names(LATEST_PER, latest_per)
    request = scored_request(WITHOUT_IDS, decay, schema, arguments)
    moment = read_moment(now, as_of, schema._times)
    scores = Scores(Scoring(decay, blend, metric, schema._times, moment))
    read(drawers, request, scores)
    return scores.finish()
