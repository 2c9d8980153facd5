"""How many hits to fetch, and when that was enough. This is Fagin's threshold algorithm."""

from collections.abc import Iterator
from typing import Any

from .._native import best_unfetched
from .._ranking import Ranking
from .._table.scoring import Scoring

# The second fetch is then 300 by default, which is the most that Chroma Cloud allows.
_GROWTH = 3


class Widening:
    """Iterate it for the sizes to fetch, from `first` to `most`, and `note` each answer.

    It goes on while the answers grow. A short one proves nothing: many stores stop early.
    """

    __slots__ = ("_first", "_is_growing", "_longest", "_most")

    def __init__(self, first: int, most: int) -> None:
        self._first, self._most = first, most
        self._longest = -1
        self._is_growing = True

    def __iter__(self) -> Iterator[int]:
        size = min(self._first, self._most)
        yield size
        while self._is_growing and size < self._most:
            # A step that would leave less than a doubling goes all the way.
            size = size * _GROWTH if 2 * size * _GROWTH <= self._most else self._most
            yield size

    def note(self, hits: int) -> bool:
        """Take the length of an answer, and say whether no other has been longer."""
        is_longest = hits >= self._longest
        self._is_growing = hits > self._longest
        self._longest = max(self._longest, hits)
        return is_longest


def beats_the_unfetched(best: Ranking, k: int, scores: Any, scoring: Scoring) -> bool:
    """Whether `k` winners all score above the most that a hit beyond those with `scores` could."""
    return k == 0 or (len(best) == k and bool(best.scores[-1] > best_unfetched(scores, scoring)))
