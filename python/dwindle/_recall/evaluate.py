"""How well settings rank labelled queries."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, invalid_value
from .._inputs.from_numpy import objects
from .._inputs.times import Timestamp
from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import DecayConfig
from .._native import Queries
from .._public import public
from .._table.fields import named_relevance
from .._table.query import Query, as_values
from .._table.schema import Schema
from .._table.tables import open_table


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
    A `label` above 0 is relevant. `asked_at` is each query's own `now`.

    >>> log = {"query": [1, 1], "clicked": [False, True], "score": [0.81, 0.80]}
    >>> log["created_at"] = ["2024-01-01", "2026-01-01"]
    >>> evaluate(log, query="query", label="clicked", relevance="score", now="2026-01-02").mrr
    1.0
    """
    extras = named_columns(query, label, relevance, distance, metric, asked_at)
    log = LabelledLog(
        candidates,
        k,
        Query(extras, now, metric, decay, blend, schema, ids=False, accesses=asked_at is not None),
    )
    measures = log.queries.measure(decay, blend)
    means = {name: float(values.mean()) for name, values in measures.items()}
    return Evaluation(
        **means, queries=len(log.queries), per_query={"query": log.query_values(), **measures}
    )


def named_columns(
    query: str,
    label: str,
    relevance: str | None,
    distance: str | None,
    metric: Metric | None,
    asked_at: str | None,
) -> dict[str, Any]:
    names = {"query": query, "label": label} | ({} if asked_at is None else {"asked_at": asked_at})
    for argument, name in names.items():
        if not isinstance(name, str):
            raise invalid_value(argument, name, "is not a column's name; give one")
    return named_relevance(relevance, distance, metric) | names


class LabelledLog:
    """Candidates that have been read and checked."""

    def __init__(self, candidates: Any, k: int, reader: Query) -> None:
        self._table = table = open_table(candidates, reader.may_skip, "candidates")
        self._reader = reader
        self.fields = reader.find(table).keys()
        """The fields that the table has."""
        fields, self.queries = reader.scan(
            table, lambda scoring, fields: Queries(scoring, fields, k)
        )
        self._rows = len(fields)
        if self.queries.has_missing and not reader.may_skip:
            reader.rows_to_skip(table, fields, self._rows)
        if not len(self.queries):
            advice = "give some rows a label above 0, and a created_at no later than asked_at"
            raise InputError(
                "label", f"marks no row as relevant, so there is nothing to measure; {advice}"
            )
        reader.warn()

    def query_values(self) -> NDArray[Any]:
        cells = self._table.take(
            self._reader.extras["query"], self.queries.positions(), "query", self._rows
        )
        values = as_values(cells)
        fits = set(map(type, values)) == {int} and -(2**63) <= min(values) <= max(values) < 2**63
        return np.array(values, np.int64) if fits else objects(values)


def as_table(title: str, rows: dict[str, str]) -> str:
    width = max(map(len, rows))
    return "\n".join([title, *(f"{name:<{width}}  {value}" for name, value in rows.items())])
