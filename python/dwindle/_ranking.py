"""The result of every top-k."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from ._errors import describe, shortened
from ._inputs.cells import to_builtin
from ._public import public

_ROWS_SHOWN = 10


@public
class Hit(NamedTuple):
    """One row of a `Ranking`. `position` and `id` are None where the ranking has none."""

    position: int | Any
    id: Any
    score: float


@public
class Ranking:
    """The best rows, best first. Iterate or index it for `Hit`s, or read whole columns.

    - `indices`: int64 positions in the input, as in `df.iloc[best.indices]`; None from
      `top` and `recall`.
    - `scores`: float32.
    - `ids`: a list, or None if the input has no ids.
    - `skipped`: how many rows were left out for missing values or unknown ids.
    - `details`: with `explain=True`, a dict of arrays that shows how each score came about.
    - `per`: with `per=`, each hit's value of it; else None.
    """

    __slots__ = ("details", "ids", "indices", "per", "scores", "skipped")

    def __init__(
        self,
        indices: NDArray[np.int64] | None,
        scores: NDArray[np.float32],
        ids: list[Any] | None = None,
        skipped: int = 0,
        details: dict[str, NDArray[Any]] | None = None,
        per: list[Any] | None = None,
    ) -> None:
        # Typed loosely, so that `df.iloc[best.indices]` or `best.ids[0]` needs no check for None.
        self.indices: NDArray[np.int64] | Any = indices
        self.scores = scores
        self.ids: list[Any] | Any = ids
        self.skipped = skipped
        self.details: dict[str, NDArray[Any]] | Any = details
        self.per: list[Any] | Any = per

    def to_dict(self) -> dict[str, list[Any]]:
        """The columns as plain lists, which `json.dumps` and any DataFrame take.

        A pinned drawer's half-life is None, and an id that JSON lacks, such as a UUID, is its text
        (hexadecimal, for bytes).
        """
        columns = {"position": self.indices, "id": self.ids, "score": self.scores, "per": self.per}
        columns |= {
            name: steps for name, steps in (self.details or {}).items() if name not in columns
        }
        return {name: _to_json_list(cells) for name, cells in columns.items() if cells is not None}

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
        columns = (self.indices, self.scores, self.ids, self.skipped, self.details, self.per)
        # What a kind of ranking adds is set after it is made.
        added = [name for name in self.__slots__ if name not in Ranking.__slots__]
        return type(self), columns, (None, {name: getattr(self, name) for name in added})

    def __repr__(self) -> str:
        title, rows, more = self._shown()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        return "\n".join([title, *lines, *more])

    def _repr_html_(self) -> str:
        from html import escape

        title, rows, more = self._shown()
        tags = ["th", *["td"] * len(rows)]
        body = "".join(
            f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"
            for tag, row in zip(tags, rows, strict=False)
        )
        return f"<table><caption>{escape(title)}</caption>{body}</table>{''.join(more)}"

    def _title(self) -> str:
        return f"Ranking of {len(self)}" + (f" ({self.skipped} skipped)" if self.skipped else "")

    def _shown(self) -> tuple[str, list[tuple[str, ...]], list[str]]:
        """A title, the first rows under their header, and a line about any more."""
        hits = self[:_ROWS_SHOWN]
        columns = [["score", *(f"{hit.score:.6g}" for hit in hits)]]
        for name, cells in (("id", self.ids), ("position", self.indices), ("per", self.per)):
            if cells is not None:
                columns.insert(0, [name, *map(_shortened, cells[:_ROWS_SHOWN])])
        more = [f"... and {len(self) - len(hits)} more"] if len(self) > len(hits) else []
        return self._title(), list(zip(*columns, strict=True)) if hits else [], more


def _shortened(id: object) -> str:
    text = id[:1000] if isinstance(id, str) else describe(to_builtin(id))
    return shortened(" ".join(text.split()), 40)


def _to_json_list(column: NDArray[Any] | list[Any]) -> list[Any]:
    cells = column.tolist() if isinstance(column, np.ndarray) else list(column)
    if isinstance(column, np.ndarray) and column.dtype != object:
        is_json = bool(np.isfinite(column).all())
    else:
        is_json = {int, str, type(None)}.issuperset(map(type, cells))
    return cells if is_json else list(map(_to_json, cells))


def _to_json(cell: object) -> object:
    value = to_builtin(cell)
    if isinstance(value, tuple | list):
        return list(map(_to_json, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        return value.hex()
    return value if isinstance(value, int | str | None) else str(value)
