"""Re-ranking a store's hits, with as many fetched as it takes to be sure."""

import inspect
from collections.abc import Awaitable, Callable, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, at_callers_row, invalid_value
from .._index.index import DrawerIndex, rerank_quietly
from .._inputs.checks import flag, instance, whole_number
from .._inputs.times import Timestamp
from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import DecayConfig
from .._native import read_numbers
from .._public import public
from .._ranking import Ranking
from .._table.fields import NEGATIVE_DISTANCES, Reader, named_relevance
from .._table.query import Query
from .._table.rows import Rows
from .._table.schema import Schema
from .._table.tables import Table, open_table
from .widening import beats_the_unfetched, fetch_sizes

# Under the default blend, a hundred hits usually reach 5% below the tenth, which is enough.
_LEAST_FETCH, _FETCHED_PER_WINNER = 100, 10


@public
class SearchResult(Ranking):
    """A `Ranking` of a store's hits.

    - `exact`: whether no hit that was left unfetched could have won.
    - `candidates`: what the last `fetch` returned. `indices` point into it.
    """

    __slots__ = ("candidates", "exact")
    candidates: Any
    exact: bool

    def __reduce__(self) -> tuple[Any, ...]:
        _, columns, (_, state) = super().__reduce__()
        return (
            SearchResult,
            columns,
            (None, {**state, "exact": self.exact, "candidates": self.candidates}),
        )

    def _title(self) -> str:
        return f"{super()._title()}, {'exact' if self.exact else 'not proven exact'}"


def search(
    fetch: Callable[[int], Any],
    k: int = 10,
    *,
    relevance: str | None = None,
    distance: str | None = None,
    metric: Metric | None = None,
    index: DrawerIndex | None = None,
    max_fetch: int = 1000,
    now: Timestamp | None = None,
    decay: DecayConfig | None = None,
    blend: Blend = Tilt(),
    schema: Schema = Schema(),
    explain: bool = False,
) -> SearchResult:
    """The `k` best hits of a store under decay, fetching more until no other could win.

    `fetch(n)` returns the store's best `n` hits, as a table or rows, and `relevance` or `distance`
    names their score. With `index`, hits need only ids and scores. The result's `exact` is false
    if `max_fetch` hits were not enough to be sure.

    >>> hits = [
    ...     {"id": "old", "score": 0.81, "created_at": "2024-01-01"},
    ...     {"id": "new", "score": 0.80, "created_at": "2026-01-01"},
    ... ]
    >>> found = search(lambda n: hits[:n], k=1, relevance="score", now="2026-01-02")
    >>> found.ids, found.exact
    (['new'], True)
    """
    state = _Search(
        fetch, k, relevance, distance, metric, index, max_fetch, now, decay, blend, schema, explain
    )
    for size in state.sizes:
        hits = fetch(size)
        if inspect.isawaitable(hits):
            getattr(hits, "close", int)()
            raise InputError("fetch", "must be awaited; use `await dwindle.asearch(...)`")
        if state.take(hits, size):
            break
    return state.finish()


async def asearch(
    fetch: Callable[[int], Awaitable[Any]],
    k: int = 10,
    *,
    relevance: str | None = None,
    distance: str | None = None,
    metric: Metric | None = None,
    index: DrawerIndex | None = None,
    max_fetch: int = 1000,
    now: Timestamp | None = None,
    decay: DecayConfig | None = None,
    blend: Blend = Tilt(),
    schema: Schema = Schema(),
    explain: bool = False,
) -> SearchResult:
    """`search`, for a `fetch` that is a coroutine function."""
    state = _Search(
        fetch, k, relevance, distance, metric, index, max_fetch, now, decay, blend, schema, explain
    )
    for size in state.sizes:
        pending = fetch(size)
        if not inspect.isawaitable(pending):
            raise InputError("fetch", "returned nothing to await; use dwindle.search")
        if state.take(await pending, size):
            break
    return state.finish()


class _Search:
    """Everything but the fetching. Arguments are checked before the first."""

    def __init__(
        self,
        fetch: object,
        k: int,
        relevance: str | None,
        distance: str | None,
        metric: Metric | None,
        index: DrawerIndex | None,
        max_fetch: int,
        now: Timestamp | None,
        decay: DecayConfig | None,
        blend: Blend,
        schema: Schema,
        explain: bool,
    ) -> None:
        if not callable(fetch):
            raise invalid_value(
                "fetch", fetch, "is no function; give one that returns the best n hits"
            )
        self._k, most = whole_number("k", k), whole_number("max_fetch", max_fetch)
        if most < self._k:
            raise invalid_value("max_fetch", most, f"is less than k; give at least {self._k}")
        if index is not None and decay is not None:
            raise InputError("decay", "comes from the index; leave it out, or call index.set_decay")
        self._index = None if index is None else instance("index", index, DrawerIndex)
        extras = named_relevance(relevance, distance, metric)
        [(self._argument, self._name)] = extras.items()
        self._metric, self._blend, self._explain = metric, blend, flag("explain", explain)
        # No config lets a drawer score more than a new one of importance 1 does.
        self._query = Query(
            extras, now, metric, DecayConfig() if decay is None else decay, blend, schema
        )
        self.sizes = fetch_sizes(max(_LEAST_FETCH, _FETCHED_PER_WINNER * self._k), most)

    def take(self, hits: Any, asked: int) -> bool:
        """Rank one fetch, and say whether that was enough."""
        table = open_table(hits, self._query.may_skip, "fetch")
        if self._index is None:
            best = self._query.rank(table, self._k, -np.inf, self._explain)
            values = self._values(table)
        else:
            best, values = self._rerank(table, self._index)
        self._check_direction(values)
        result = self._result = SearchResult(
            best.indices, best.scores, best.ids if len(values) else [], best.skipped, best.details
        )
        result.candidates = (
            table.rows if isinstance(table, Rows) and not isinstance(hits, Sized) else hits
        )
        result.exact = len(values) < asked or beats_the_unfetched(
            best, self._k, self._argument, values, self._query.scoring
        )
        return result.exact

    def finish(self) -> SearchResult:
        self._query.warn()
        return self._result

    def _values(self, table: Table) -> NDArray[np.float64]:
        return read_numbers(
            [] if table.is_empty else table.borrow(self._name, self._argument), self._argument
        )

    def _rerank(self, table: Table, index: DrawerIndex) -> tuple[Ranking, NDArray[np.float64]]:
        query = self._query
        reader = Reader(query.schema, ("id",), ("id",), query.extras)
        name = reader.find(table).get("id")
        fields, values = reader.read(table, reader.names.items()), self._values(table)
        places = np.flatnonzero(values == values)
        if len(places) < len(values):
            reader.rows_to_skip(table, fields, len(fields))
        ids = [] if name is None or table.is_empty else table.take(name, places, "id", len(fields))
        try:
            best, negative = rerank_quietly(
                index, ids, values[places], self._argument == "distance", self._metric, self._blend,
                self._k, query.scoring.now, None, True, self._explain,
            )  # fmt: skip
        except InputError as error:
            raise at_callers_row(error, places) from None
        best.indices = places[best.indices]
        best.skipped += len(values) - len(places)
        query.suspicion = (
            query.suspicion or reader.suspicion or (NEGATIVE_DISTANCES if negative else None)
        )
        return best, values

    def _check_direction(self, values: NDArray[np.float64]) -> None:
        gains = np.diff(values[values == values]) * (1 if self._argument == "relevance" else -1)
        if np.count_nonzero(gains > 0) >= 2 and not (gains < 0).any():
            other = "distance" if self._argument == "relevance" else "relevance"
            problem = f"only gets better from hit to hit, so it is probably a {other}"
            raise invalid_value(self._argument, self._name, f"{problem}; pass it as {other}=")
