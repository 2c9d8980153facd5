"""`rank` for a Dask frame: the best of each partition, then the best of those."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _rank
from .._config import instance
from .._errors import InputError
from .._inputs.times import Clock, to_datetime
from .._kernels.blends import Blend, Tilt
from .._kernels.decay import DecayConfig
from .._ranking import Ranking
from .._table.fields import TIMES, Fields
from .._table.schema import Schema
from ._common import SCORE, Now, missing_extra, moment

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
) -> pd.DataFrame:
    """The `k` best rows of a Dask frame, as a pandas frame with a `dwindle_score` column.

    The rows, their order and their scores are those of `dwindle.rank(frame.compute(), ...)`, but
    only `k` rows leave each partition. It computes at once, on the current scheduler.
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
    options: dict[str, Any] = {"k": k, "min_score": min_score, "decay": decay, "blend": blend}
    carried = {}
    for name, column in {"relevance": relevance, "distance": distance, "where": where}.items():
        if isinstance(column, dd.Series):
            carried[name] = f"dwindle_{name}"
            frame = frame.assign(**{carried[name]: column})
        elif isinstance(column, str | None):
            options[name] = column
        else:
            advice = "give a column's name, or a Dask series made from the frame"
            raise InputError(name, f"is a {type(column).__name__}; {advice}")

    given = moment(now)
    instant = to_datetime(Clock(tz=schema.tz).now(given))
    query = _Query(options, carried)
    empty = frame._meta
    query.rank(empty, instant, schema)  # a bad argument fails here, before any file is read
    shortlists = frame.map_partitions(
        _shortlist,
        query,
        instant,
        _without_warnings(schema, decay, empty),
        meta=pd.Series(dtype=object),
        enforce_metadata=False,
        clear_divisions=True,
    ).compute()

    rows, positions = _joined(list(shortlists), empty)
    try:
        # Tied rows are still in the frame's order, so ranking again breaks ties the same way.
        best = query.rank(rows, instant if given is None else given, schema)
    except InputError as error:  # partitions that hold Unix times in different units
        raise error if error.row is None else _at_row(error, positions[error.row]) from None
    return query.own_columns(rows).iloc[best.indices].assign(**{SCORE: best.scores})


@dataclasses.dataclass(frozen=True)
class _Query:
    options: dict[str, Any]
    carried: dict[str, str]
    """The arguments that were given as series, and the added columns that they travel in."""

    def rank(self, rows: pd.DataFrame, now: Any, schema: Schema) -> Ranking:
        series = {name: rows[column] for name, column in self.carried.items()}
        return _rank.rank(self.own_columns(rows), now=now, schema=schema, **self.options, **series)

    def own_columns(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.drop(columns=list(self.carried.values())) if self.carried else rows


@dataclasses.dataclass(frozen=True)
class _Shortlist:
    """A partition's best rows, where they are in it, and its length."""

    rows: pd.DataFrame
    positions: NDArray[np.int64]
    length: int


def _shortlist(partition: pd.DataFrame, query: _Query, now: Any, schema: Schema) -> pd.Series:
    found: _Shortlist | InputError
    try:
        best = query.rank(partition, now, schema).indices
        found = _Shortlist(partition.take(best), best, len(partition))
    except InputError as error:
        # Handed back, since only the merge knows how many rows come before this partition.
        found = _at_row(error, error.row)
    return pd.Series([found], dtype=object)


def _joined(
    shortlists: list[_Shortlist | InputError], empty: pd.DataFrame
) -> tuple[pd.DataFrame, list[int]]:
    """Every partition's best rows and their positions in the whole frame, or the first error."""
    frames, positions, start = [], [], 0
    for found in shortlists:
        if isinstance(found, InputError):
            raise found if found.row is None else _at_row(found, start + found.row)
        if len(found.rows):  # an empty partition's dtypes may be anything
            frames.append(found.rows)
            positions += (start + found.positions).tolist()
        start += found.length
    return concat(frames or [empty]), positions


def _at_row(error: InputError, row: int | None) -> InputError:
    """A copy of `error` with no traceback, which would keep a whole partition alive."""
    return InputError(error.argument, error._problem, row)


def _without_warnings(schema: Schema, decay: DecayConfig, empty: pd.DataFrame) -> Schema:
    """A schema that reads the same instants and leaves `NaiveTimeWarning` to the merge."""
    fields = Fields(empty, schema)
    unread = {"last_accessed_at"} if decay.age_from == "created_at" else set()
    columns = [column for column in map(fields.find, TIMES - unread) if column is not None]
    # Typed columns never warn, and are read in place only if no zone is given.
    if schema.tz is not None or all(column.dtype.kind in "Miuf" for column in columns):
        return schema
    return dataclasses.replace(schema, tz="UTC")
