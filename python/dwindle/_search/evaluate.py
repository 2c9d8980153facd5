"""How well settings rank labelled queries."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, invalid_value
from .._inputs.columns import take
from .._inputs.from_numpy import objects
from .._inputs.times import Timestamp, read_now
from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import DecayConfig
from .._native import Queries
from .._public import public
from .._table.fields import ARGUMENT, ID
from .._table.reader import find_columns, read
from .._table.request import Pairs
from .._table.rows import Rows
from .._table.schema import Schema
from .._table.scoring import DRAWERS, Scoring, column_name, named_scores, scored_request
from .._table.tables import Columns, open_source

_CANDIDATES = replace(DRAWERS, argument="candidates", takes_streams=False, carries_ids=False)


@public
@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The means of three measures at `k`, over the `queries` that have a relevant row.

    `per_query` is a dict of arrays under `query`, `ndcg`, `recall` and `mrr`.
    """

    ndcg: float
    recall: float
    mrr: float
    queries: int
    per_query: dict[str, NDArray[Any]]

    def __repr__(self) -> str:
        rows = {"ndcg": self.ndcg, "recall": self.recall, "mrr": self.mrr}
        return as_table(
            f"Evaluation of {self.queries:,} queries",
            {name: f"{mean:.4f}" for name, mean in rows.items()},
        )


def evaluate(
    candidates: Any,
    k: int = 10,
    *,
    query: str,
    label: str,
    relevance: str | None = None,
    distance: str | None = None,
    metric: Metric | None = None,
    asked_at: str | None = None,
    now: Timestamp | None = None,
    decay: DecayConfig = DecayConfig(),
    blend: Blend = Tilt(),
    schema: Schema = Schema(),
) -> Evaluation:
    """nDCG, recall and mean reciprocal rank at `k`, with each query ranked as `rank` would.

    `candidates` has a row for each query and candidate, and the other names are its columns.
    A `label` above 0 is relevant. `asked_at` is each query's own `now`. A row with a null score
    was not fetched. Rows that tie count as the mean over their orders.

    >>> log = {"query": [1, 1], "clicked": [False, True], "score": [0.81, 0.80]}
    >>> log["created_at"] = ["2024-01-01", "2026-01-01"]
    >>> evaluate(log, query="query", label="clicked", relevance="score", now="2026-01-02").mrr
    1.0
    """
    names = named_columns(query, label, relevance, distance, metric, asked_at)
    queries, _ = read_log(
        candidates, k, names, metric, now, decay, blend, schema, accesses=asked_at is not None
    )
    measures = queries.measure(decay, blend)
    means = {name: mean(values) for name, values in measures.items()}
    per_query = {"query": _as_array(queries.values), **measures}
    return Evaluation(**means, queries=len(queries), per_query=per_query)


def named_columns(
    query: str,
    label: str,
    relevance: str | None,
    distance: str | None,
    metric: Metric | None,
    asked_at: str | None,
) -> Pairs:
    names = {"query": query, "label": label} | ({} if asked_at is None else {"asked_at": asked_at})
    judgements = [column_name(ARGUMENT[argument], name) for argument, name in names.items()]
    return named_scores(relevance, distance, metric), *judgements


def read_log(
    candidates: Any,
    k: int,
    names: Pairs,
    metric: Metric | None,
    now: Timestamp | None,
    decay: DecayConfig,
    blend: Blend,
    schema: Schema,
    *,
    accesses: bool,
) -> tuple[Queries, set[str]]:
    """Read a log. Returns its queries that have a relevant row, and the names of its fields."""
    request = scored_request(_CANDIDATES, decay, schema, names, accesses=accesses)
    moment = read_now(now, schema._times), False
    queries = Queries(Scoring(decay, blend, metric, schema._times, moment), k)
    table = open_source(candidates, _CANDIDATES, schema.missing == "skip")
    columns = read(table, request, queries)
    if unchecked := queries.take_unchecked_ids():
        assert isinstance(table, Columns | Rows)
        ids = table.column(find_columns(table, request).names()[ID])
        _refuse_repeats(take(ids, np.arange(len(ids)), "id"), unchecked)
    if not len(queries):
        problem = "marks no row as relevant, so there is nothing to measure"
        advice = "give some rows a label above 0, and a created_at no later than asked_at"
        raise InputError("label", f"{problem}; {advice}")
    return queries, {field.name for field, _ in columns}


def _refuse_repeats(ids: list[Any], queries: list[NDArray[np.int64]]) -> None:
    """Refuse an id that is twice in one query. This is for the ids that Rust cannot compare, such
    as bytes and tuples. `queries` has the row numbers of each query."""
    for rows in queries:
        seen = set()
        for row in rows.tolist():
            try:
                key = ids[row]
                hash(key)
            except TypeError:
                key = repr(key)
            if key in seen:
                problem = "is in one query twice, and would be counted twice; keep its best row"
                raise invalid_value("id", ids[row], problem, row)
            seen.add(key)


def mean(values: NDArray[np.float64]) -> float:
    """The mean, from an exact sum, so that the order of the values makes no difference."""
    return math.fsum(values.tolist()) / len(values)


def _as_array(values: list[Any]) -> NDArray[Any]:
    fits = set(map(type, values)) == {int} and -(2**63) <= min(values) <= max(values) < 2**63
    return np.array(values, np.int64) if fits else objects(values)


def as_table(title: str, rows: dict[str, str]) -> str:
    width = max(map(len, rows))
    return "\n".join([title, *(f"{name:<{width}}  {value}" for name, value in rows.items())])
