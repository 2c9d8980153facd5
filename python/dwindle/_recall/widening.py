"""How many hits to fetch, and when that was enough. This is Fagin's threshold algorithm."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .._native import Fields, Scoring, TimeParser
from .._ranking import Ranking

_GROWTH = 4


def fetch_sizes(first: int, most: int) -> Iterator[int]:
    """From `first` to `most`, each at least twice the last."""
    size = first
    while 0 < 2 * size <= most:
        yield size
        size *= _GROWTH
    yield most


def beats_the_unfetched(
    best: Ranking, k: int, name: str, values: NDArray[np.float64], scoring: Scoring
) -> bool:
    """Whether `k` winners all score above the most that a hit beyond these could.

    That is the score of the worst of `values`, the hits' relevances or distances, on a new drawer
    of importance 1.
    """
    known = values[values == values]
    if len(best) < k or not len(known):
        return False
    worst = float(known.min() if name == "relevance" else known.max())
    newest = Fields({"created_at": [scoring.now], name: [worst]}, 1, TimeParser("us"))
    return not k or bool(best.scores[-1] > scoring.score(newest)[0])
