"""The result of every top-k."""

from collections.abc import Iterator
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from ._errors import describe
from ._inputs.cells import plain
from ._inputs.columns import objects
from ._public import public

_ROWS_SHOWN = 10


@public
class Hit(NamedTuple):
    """One row of a `Ranking`. `position` and `id` are None where the ranking has none."""

    position: int | None
    id: Any
    score: float


@public
class Ranking:
    """The best rows, best first. Iterate or index it for `Hit`s, or read whole columns.

    - `indices`: int64 positions in the input, as in `df.iloc[best.indices]`; None from
      `DrawerIndex.top`.
    - `scores`: float32.
    - `ids`: a list, or None if the input has no ids.
    - `skipped`: how many rows were left out for missing values or unknown ids.
    - `details`: with `explain=True`, a dict of arrays that shows how each score came about.
    """

    __slots__ = ("details", "ids", "indices", "scores", "skipped")

    def __init__(
        self,
        indices: NDArray[np.int64] | None,
        scores: NDArray[np.float32],
        ids: list[Any] | None = None,
        skipped: int = 0,
        details: dict[str, NDArray[Any]] | None = None,
    ) -> None:
        # Typed loosely, so that `df.iloc[best.indices]` needs no check for None.
        self.indices: NDArray[np.int64] | Any = indices
        self.scores = scores
        self.ids = ids
        self.skipped = skipped
        self.details = details

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Hit]:
        absent = [None] * len(self)
        positions = absent if self.indices is None else self.indices.tolist()
        return map(Hit, positions, absent if self.ids is None else self.ids, self.scores.tolist())

    @overload
    def __getitem__(self, place: int) -> Hit: ...

    @overload
    def __getitem__(self, place: slice) -> list[Hit]: ...

    def __getitem__(self, place: int | slice) -> Hit | list[Hit]:
        if isinstance(place, slice):
            return [self[i] for i in range(len(self))[place]]
        place = range(len(self))[place]
        return Hit(
            None if self.indices is None else int(self.indices[place]),
            None if self.ids is None else self.ids[place],
            float(self.scores[place]),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Ranking, (self.indices, self.scores, self.ids, self.skipped, self.details)

    def __repr__(self) -> str:
        title = f"Ranking of {len(self)}" + (f" ({self.skipped} skipped)" if self.skipped else "")
        hits = self[:_ROWS_SHOWN]
        columns = [["score", *(f"{hit.score:.6g}" for hit in hits)]]
        if self.ids is not None:
            columns.insert(0, ["id", *(_shortened(hit.id) for hit in hits)])
        if self.indices is not None:
            columns.insert(0, ["position", *(str(hit.position) for hit in hits)])
        padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
        lines = ["  ".join(row) for row in zip(*padded, strict=True)] if hits else []
        more = [f"... and {len(self) - len(hits)} more"] if len(self) > len(hits) else []
        return "\n".join([title, *lines, *more])


def with_details(ranking: Ranking, steps: dict[str, NDArray[Any]] | None) -> Ranking:
    """Fill in `details`, if they were asked for: the ids, the steps to each score, the scores."""
    if steps is not None:
        ids = {} if ranking.ids is None else {"id": objects(ranking.ids)}
        ranking.details = {**ids, **steps, "score": ranking.scores.copy()}
    return ranking


def _shortened(id: object) -> str:
    text = " ".join((id if isinstance(id, str) else describe(plain(id))).split())
    return text if len(text) <= 40 else f"{text[:37]}..."
