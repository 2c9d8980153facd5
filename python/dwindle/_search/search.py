"""Re-ranking a store's hits, with as many fetched as it takes to be sure."""

import inspect
from collections.abc import Awaitable, Callable, Sized
from dataclasses import replace
from typing import Any

from .._arguments import LEFT_OUT, RerankArguments, read_filter
from .._errors import InputError, invalid_value
from .._index import DrawerIndex
from .._inputs.checks import flag, instance
from .._inputs.times import Timestamp, read_now
from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import DecayConfig
from .._native import Gathered, Scan, trend, whole_number
from .._public import public
from .._ranking import Ranking
from .._store.store import DrawerStore
from .._table.fields import DISTANCE, ID, RELEVANCE
from .._table.reader import read
from .._table.request import Reading, Request
from .._table.rows import Rows
from .._table.schema import Schema
from .._table.scoring import DRAWERS, Scoring, named_scores, scored_request
from .._table.tables import open_source
from .widening import Widening, beats_the_unfetched

_HITS = replace(DRAWERS, argument="fetch", takes_streams=False)
_IDS_OF_HITS = Reading((ID,), (ID,), "fetch", takes_streams=False)

# The default blend takes at most 5% off a score, and the hundredth hit is usually more than 5%
# below the tenth. So the first fetch usually proves the answer.
_LEAST_FETCH = 100
_FETCHED_PER_WINNER = 10


@public
class SearchResult(Ranking):
    """A `Ranking` of a store's hits.

    - `exact`: whether no hit that was left unfetched could have won.
    - `candidates`: the longest answer that `fetch` gave. `indices` point into it.
    """

    __slots__ = ("candidates", "exact")
    candidates: Any
    exact: bool

    def _title(self) -> str:
        return f"{super()._title()}, {'exact' if self.exact else 'not proven exact'}"


def search(
    fetch: Callable[[int], Any],
    k: int = 10,
    *,
    relevance: str | None = None,
    distance: str | None = None,
    metric: Metric | None = None,
    index: DrawerIndex | DrawerStore | None = None,
    max_fetch: int = 1000,
    now: Timestamp | None = None,
    decay: DecayConfig | None = None,
    blend: Blend = Tilt(),
    schema: Schema = Schema(),
    explain: bool = False,
    exhaustive: bool = False,
    group: Any = LEFT_OUT,
) -> SearchResult:
    """The `k` best hits of a store under decay, fetching more until no other could win.

    `fetch(n)` returns the store's best `n` hits, as a table or rows, and `relevance` or `distance`
    names their score. With `index`, hits need only ids and scores, and those outside `group` are
    skipped. The result's `exact` is false if the hits were not enough to be sure. Many stores stop
    early, so a short answer is proof only with `exhaustive=True`.

    >>> hits = [
    ...     {"id": "old", "score": 0.81, "created_at": "2024-01-01"},
    ...     {"id": "new", "score": 0.80, "created_at": "2026-01-01"},
    ... ]
    >>> found = search(lambda n: hits[:n], 1, relevance="score", now="2026-01-02", exhaustive=True)
    >>> found.ids, found.exact
    (['new'], True)
    """
    state = _Search(
        fetch, k, relevance, distance, metric, index, max_fetch, now, decay, blend, schema, explain,
        exhaustive, group,
    )  # fmt: skip
    for size in state.widening:
        hits = fetch(size)
        if inspect.isawaitable(hits):
            if inspect.iscoroutine(hits):
                hits.close()  # or Python would warn that it was never awaited
            raise InputError("fetch", "must be awaited; use `await dwindle.asearch(...)`")
        if state.take(hits, size):
            break
    return state.result


async def asearch(
    fetch: Callable[[int], Awaitable[Any]],
    k: int = 10,
    *,
    relevance: str | None = None,
    distance: str | None = None,
    metric: Metric | None = None,
    index: DrawerIndex | DrawerStore | None = None,
    max_fetch: int = 1000,
    now: Timestamp | None = None,
    decay: DecayConfig | None = None,
    blend: Blend = Tilt(),
    schema: Schema = Schema(),
    explain: bool = False,
    exhaustive: bool = False,
    group: Any = LEFT_OUT,
) -> SearchResult:
    """`search`, for a `fetch` that is a coroutine function."""
    state = _Search(
        fetch, k, relevance, distance, metric, index, max_fetch, now, decay, blend, schema, explain,
        exhaustive, group,
    )  # fmt: skip
    for size in state.widening:
        pending = fetch(size)
        if not inspect.isawaitable(pending):
            raise InputError("fetch", "returned nothing to await; use dwindle.search")
        if state.take(await pending, size):
            break
    return state.result


class _Search:
    """The state of one search. `search` and `asearch` share it, and only do the fetching.

    Making it checks every argument, so that a bad one fails before anything is fetched.
    """

    result: SearchResult
    """The ranking of the longest answer so far."""

    def __init__(
        self,
        fetch: object,
        k: int,
        relevance: str | None,
        distance: str | None,
        metric: Metric | None,
        index: DrawerIndex | DrawerStore | None,
        max_fetch: int,
        now: Timestamp | None,
        decay: DecayConfig | None,
        blend: Blend,
        schema: Schema,
        explain: bool,
        exhaustive: bool,
        group: Any,
    ) -> None:
        if not callable(fetch):
            raise invalid_value(
                "fetch", fetch, "is no function; give one that returns the best n hits"
            )
        self._k = whole_number("k", k)
        most = whole_number("max_fetch", max_fetch)
        if most < self._k:
            raise invalid_value("max_fetch", most, f"is less than k; give at least {self._k}")
        if index is not None and decay is not None:
            raise InputError("decay", "comes from the index; leave it out, or call index.set_decay")
        self._index = None if index is None else instance("index", index, DrawerIndex, DrawerStore)
        self._groups = read_filter("group", group)
        if self._groups is not None and index is None:
            raise InputError("group", "needs index=; without one, filter the hits in fetch")
        self._explain = flag("explain", explain)
        self._exhaustive = flag("exhaustive", exhaustive)
        self._scores = named_scores(relevance, distance, metric)
        # With an index, this config only bounds the unfetched hits. Any config will do for that:
        # the bound is the score of a new drawer of importance 1, which is the same under all.
        decay = DecayConfig() if decay is None else decay
        self._request = scored_request(_HITS, decay, schema, (self._scores,))
        if index is not None:
            self._request = Request(_IDS_OF_HITS, schema, (self._scores,))
        self._schema = schema
        moment = read_now(now, schema._times), False
        self._scoring = Scoring(decay, blend, metric, schema._times, moment)
        Scan(self._scoring, self._k)  # only to check the settings
        first = max(_LEAST_FETCH, _FETCHED_PER_WINNER * self._k)
        self.widening = Widening(first if 2 * first <= most else most, most)

    def take(self, hits: Any, asked: int) -> bool:
        """Rank one answer of `fetch`. Returns True if the result is now known to be exact."""
        table = open_source(hits, _HITS, self._schema.missing == "skip")
        found, scores, saw_everything = self._rank(table)
        self._check_direction(scores)
        if not self.widening.record(len(scores)):
            return False
        self.result = result = SearchResult(**found)
        result.ids = result.ids if len(scores) else []
        was_iterator = isinstance(table, Rows) and not isinstance(hits, Sized)
        result.candidates = table.rows if was_iterator else hits  # type: ignore[union-attr]
        result.exact = (
            saw_everything
            or (self._exhaustive and len(scores) < asked)
            or beats_the_unfetched(result, self._k, scores, self._scoring)
        )
        return result.exact

    def _rank(self, table: Any) -> tuple[Any, Any, bool]:
        """Returns the arguments of a `Ranking`, the store's scores, and whether the hits included
        every drawer of the index."""
        field = self._scores[0]
        if self._index is None:
            scan = Scan(self._scoring, self._k, explain=self._explain, distinct=True)
            scores = dict(read(table, self._request, scan))[field]
            return scan.finish(), scores, False
        scoring = self._scoring
        now, _ = scoring.moment
        hits = Gathered(scoring.times, (field,))
        scores = dict(read(table, self._request, hits))[field]
        arguments = RerankArguments(
            self._k,
            scoring.metric,
            scoring.blend,
            now,
            self._groups,
            skip_unknown=True,
            explain=self._explain,
        )
        ranked = self._index._shared.rerank_hits(hits, arguments)
        return ranked["ranking"], scores, ranked["saw_everything"]

    def _check_direction(self, scores: Any) -> None:
        """Refuse scores that only get better, which suggests the wrong kind of score."""
        field, name = self._scores
        rises, falls, _ = trend(scores, self._scoring.metric)
        better, worse = (rises, falls) if field is RELEVANCE else (falls, rises)
        if better >= 2 and not worse:
            other = RELEVANCE if field is DISTANCE else DISTANCE
            problem = f"only gets better from hit to hit, so it is probably a {other.name}"
            advice = "with no metric" if other is RELEVANCE else "with its metric="
            raise invalid_value(field.name, name, f"{problem}; pass it as {other.name}=, {advice}")
