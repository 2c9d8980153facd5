"""`rank` for a Dask frame: the best of each partition, then the best of those."""

import dataclasses
import math

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, missing_extra, moved
from .._inputs.checks import FLOAT32_MAX, instance, number
from .._inputs.times import read_now
from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import DecayConfig
from .._native import Scan
from .._ranking import Ranking
from .._table.fields import ARGUMENT, PER, WHERE
from .._table.reader import find_columns, read
from .._table.request import Request
from .._table.schema import Schema
from .._table.scoring import DRAWERS, Scoring, key_names, pick_scores, scored_request
from .._table.tables import Columns, open_source
from ._common import SCORE, Now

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
    arguments = pick_scores(relevance, distance, metric) + (
        () if where is None else ((WHERE, where),)
    )
    names = []
    carried = {}
    for field, column in arguments + (() if per is None else key_names(PER, per)):
        if isinstance(column, dd.Series):
            carried[field.name] = f"dwindle_{field.name}"
            frame = frame.assign(**{carried[field.name]: column})
        elif isinstance(column, str):
            names.append((field.name, column))
        else:
            advice = "give a column's name, or a Dask series made from the frame"
            raise InputError(field.name, f"is a {type(column).__name__}; {advice}")

    at = read_now(now() if callable(now) else now, instance("schema", schema, Schema)._times)
    least = -math.inf if min_score is None else number("min_score", min_score, -FLOAT32_MAX)
    job = _Job(k, least, at, metric, decay, blend, schema, names, carried)
    empty = frame._meta
    job.check(empty)
    shortlists = frame.map_partitions(
        _shortlist,
        job,
        meta=pd.Series(dtype=object),
        enforce_metadata=False,
        clear_divisions=True,
    ).compute()

    rows, positions = _joined(list(shortlists), empty)
    try:
        # The rows are still in the frame's order, so ties and sets come out in the same order.
        best, _ = job.rank(rows)
    except InputError as error:  # partitions that hold keys of different kinds
        row = error.row
        raise error if row is None else moved(error, positions[row] - row) from None
    return job.own_columns(rows).iloc[best.indices].assign(**{SCORE: best.scores})


@dataclasses.dataclass(frozen=True)
class _Job:
    """The settings of one call, which are sent to every worker."""

    k: int
    min_score: float
    now: int
    metric: Metric | None
    decay: DecayConfig
    blend: Blend
    schema: Schema
    names: list[tuple[str, str]]
    """Each argument that was given as a column's name, and that name."""
    carried: dict[str, str]
    """Each argument that was given as a series, and the column that was added to hold it."""

    def check(self, empty: pd.DataFrame) -> None:
        """Fail on a bad argument or a missing column, before any file is read."""
        self.rank(empty)
        table = open_source(self.own_columns(empty), DRAWERS, False)
        assert isinstance(table, Columns)
        # The keys in a column of dicts cannot be checked until there are rows.
        if not self.schema._naming.prefixes and not any("." in name for _, name in self.names):
            find_columns(table, self._request(empty))

    def rank(self, rows: pd.DataFrame) -> tuple[Ranking, NDArray[np.int64]]:
        """The ranking of these rows, and the position of the first row of each value of `per`."""
        request = self._request(rows)
        scoring = Scoring(
            self.decay, self.blend, self.metric, self.schema._times, (self.now, False)
        )
        has_sets = any(argument == "per" for argument, _ in self.names)
        scan = Scan(scoring, self.k, self.min_score, per_as_tuple=True if has_sets else None)
        read(self.own_columns(rows), request, scan)
        return Ranking(**scan.finish()), scan.set_positions()

    def _request(self, rows: pd.DataFrame) -> Request:
        given = [(argument, rows[column]) for argument, column in self.carried.items()]
        arguments = tuple((ARGUMENT[argument], value) for argument, value in [*self.names, *given])
        return scored_request(DRAWERS, self.decay, self.schema, arguments)

    def own_columns(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.drop(columns=list(self.carried.values())) if self.carried else rows


@dataclasses.dataclass(frozen=True)
class _Shortlist:
    """A partition's best rows, where they are in it, and its length."""

    rows: pd.DataFrame
    positions: NDArray[np.int64]
    length: int


def _shortlist(partition: pd.DataFrame, job: _Job) -> pd.Series:
    found: _Shortlist | InputError
    try:
        best, first_rows = job.rank(partition)
        # The values of `per` come in order of their first rows, so keep those even if they lost.
        rows = np.union1d(best.indices, first_rows)
        found = _Shortlist(partition.take(rows), rows, len(partition))
    except InputError as error:
        # Returned, not raised: only the merge knows how many rows come before this partition.
        found = moved(error, 0)
    return pd.Series([found], dtype=object)


def _joined(
    shortlists: list[_Shortlist | InputError], empty: pd.DataFrame
) -> tuple[pd.DataFrame, list[int]]:
    """Every partition's best rows and their positions in the whole frame, or the first error."""
    frames = []
    positions = []
    start = 0
    for found in shortlists:
        if isinstance(found, InputError):
            raise moved(found, start)
        if len(found.rows):  # an empty partition's dtypes may be anything
            frames.append(found.rows)
            positions += (start + found.positions).tolist()
        start += found.length
    return concat(frames or [empty]), positions
