"""How many hits to fetch, and when that was enough. This is Fagin's threshold algorithm."""

from collections.abc import Iterator
from typing import Any

from .._native import best_unfetched
from .._ranking import Ranking
from .._table.scoring import Scoring

# The second fetch is then 300 by default, which is the most that Chroma Cloud allows.
_GROWTH = 3


class Widening:
    """Yields the numbers of hits to fetch, from `first` up to `most`. `record` each answer.

    It stops once an answer is no longer than the ones before. An answer with fewer hits than were
    asked for does not stop it, since many stores cut their answers short.
    """

    __slots__ = ("_first", "_is_growing", "_longest", "_most")

    def __init__(self, first: int, most: int) -> None:
        self._first = first
        self._most = most
        self._longest = -1
        self._is_growing = True

    def __iter__(self) -> Iterator[int]:
        size = min(self._first, self._most)
        yield size
        while self._is_growing and size < self._most:
            # If the next size would be more than half of `most`, go straight to `most`.
            size = size * _GROWTH if 2 * size * _GROWTH <= self._most else self._most
            yield size

    def record(self, hits: int) -> bool:
        """Record the length of an answer. Returns False if an earlier answer was longer."""
        is_longest = hits >= self._longest
        self._is_growing = hits > self._longest
        self._longest = max(self._longest, hits)
        return is_longest


def beats_the_unfetched(best: Ranking, k: int, scores: Any, scoring: Scoring) -> bool:
    """Whether there are `k` winners, and all score higher than any unfetched hit could.

    `scores` are the store's scores of the hits that were fetched.
    """
    return k == 0 or (len(best) == k and bool(best.scores[-1] > best_unfetched(scores, scoring)))
