"""`rank` for a Dask frame: the best of each partition, then the best of those."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, missing_extra, moved
from .._inputs.checks import instance
from .._inputs.times import parse_now, to_datetime
from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import DecayConfig
from .._native import TimeParser
from .._rank import least_score
from .._ranking import Ranking
from .._table.fields import key_names, pick_relevance
from .._table.query import Query
from .._table.schema import Schema
from ._common import SCORE, Now, moment

try:
    import dask.dataframe as dd
    import pandas as pd
    from dask.dataframe.dispatch import concat
except ImportError as error:
    raise missing_extra("dask", error) from error

__all__ = ["rank"]


def rank(
    frame: dd.DataFrame,
    k: int = 10,
    *,
    now: Now = None,
    relevance: str | dd.Series | None = None,
    distance: str | dd.Series | None = None,
    where: str | dd.Series | None = None,
    min_score: float | None = None,
    decay: DecayConfig = DecayConfig(),
    blend: Blend = Tilt(),
    schema: Schema = Schema(),
    metric: Metric | None = None,
    per: str | tuple[str, ...] | None = None,
) -> pd.DataFrame:
    """The `k` best rows of a Dask frame, as a pandas frame with a `dwindle_score` column.

    The rows, their order and their scores are those of `dwindle.rank(frame.compute(), ...)`, but
    only `k` rows (for each value of `per`) leave each partition. It computes at once, on the
    current scheduler.
    `relevance`, `distance` and `where` are names of columns, or Dask series made from `frame`.
    `now` may be a callable, and is read once for all workers.

    >>> notes = pd.DataFrame({"created_at": ["2026-01-01", "2026-04-01", "2025-10-03"]})
    >>> rank(dd.from_pandas(notes, npartitions=2), k=2, now="2026-04-01")
       created_at  dwindle_score
    1  2026-04-01            1.0
    0  2026-01-01            0.5
    """
    if not isinstance(frame, dd.DataFrame):
        advice = "give a Dask DataFrame, or use dwindle.rank"
        raise InputError("frame", f"is a {type(frame).__name__}; {advice}")
    instance("schema", schema, Schema)
    extras = pick_relevance(relevance, distance, metric) | (
        {} if where is None else {"where": where}
    )
    names: dict[str, Any] = {} if per is None else {"per": key_names("per", per)}
    carried = {}
    for name, column in extras.items():
        if isinstance(column, dd.Series):
            carried[name] = f"dwindle_{name}"
            frame = frame.assign(**{carried[name]: column})
        elif isinstance(column, str):
            names[name] = column
        else:
            advice = "give a column's name, or a Dask series made from the frame"
            raise InputError(name, f"is a {type(column).__name__}; {advice}")

    given = moment(now)
    instant = to_datetime(parse_now(TimeParser(*schema._times), given))
    job = _Job(k, least_score(min_score), metric, decay, blend, schema, names, carried)
    empty = frame._meta
    job.rank(empty, instant)  # a bad argument fails here, before any file is read
    shortlists = frame.map_partitions(
        _shortlist,
        job,
        instant,
        meta=pd.Series(dtype=object),
        enforce_metadata=False,
        clear_divisions=True,
    ).compute()

    rows, positions = _joined(list(shortlists), empty)
    try:
        # The rows are still in the frame's order, so ties and sets come out in the same order.
        best, query = job.rank(rows, instant if given is None else given)
    except InputError as error:  # partitions that hold Unix times in different units
        raise (
            error if error.row is None else moved(error, positions[error.row] - error.row)
        ) from None
    query.warn()
    return job.own_columns(rows).iloc[best.indices].assign(**{SCORE: best.scores})


@dataclasses.dataclass(frozen=True)
class _Job:
    k: int
    min_score: float
    metric: Metric | None
    decay: DecayConfig
    blend: Blend
    schema: Schema
    names: dict[str, Any]
    """The arguments that name columns."""
    carried: dict[str, str]
    """The arguments that were given as series, and the added columns that they travel in."""

    def rank(self, rows: pd.DataFrame, now: Any) -> tuple[Ranking, Query]:
        extras = self.names | {name: rows[column] for name, column in self.carried.items()}
        query = Query(extras, now, self.metric, self.decay, self.blend, self.schema)
        return query.rank(self.own_columns(rows), self.k, self.min_score, False), query

    def own_columns(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.drop(columns=list(self.carried.values())) if self.carried else rows


@dataclasses.dataclass(frozen=True)
class _Shortlist:
    """A partition's best rows, where they are in it, and its length."""

    rows: pd.DataFrame
    positions: NDArray[np.int64]
    length: int


def _shortlist(partition: pd.DataFrame, job: _Job, now: Any) -> pd.Series:
    found: _Shortlist | InputError
    try:
        best, query = job.rank(partition, now)
        # A set's first row decides its place among the sets, even if it is no winner.
        firsts = query.winners.set_positions
        rows = np.union1d(best.indices, best.indices if firsts is None else firsts)
        found = _Shortlist(partition.take(rows), rows, len(partition))
    except InputError as error:
        # Handed back, since only the merge knows how many rows come before this partition.
        found = moved(error, 0)
    return pd.Series([found], dtype=object)


def _joined(
    shortlists: list[_Shortlist | InputError], empty: pd.DataFrame
) -> tuple[pd.DataFrame, list[int]]:
    """Every partition's best rows and their positions in the whole frame, or the first error."""
    frames, positions, start = [], [], 0
    for found in shortlists:
        if isinstance(found, InputError):
            raise moved(found, start)
        if len(found.rows):  # an empty partition's dtypes may be anything
            frames.append(found.rows)
            positions += (start + found.positions).tolist()
        start += found.length
    return concat(frames or [empty]), positions
