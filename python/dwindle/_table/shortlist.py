"""What is kept of a stream's rows once their batch is gone."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEW = 4096


class Shortlist:
    """Columns for every row that may be a winner, until it is seen to have dropped out."""

    def __init__(self) -> None:
        self._positions: list[NDArray[np.int64]] = []
        self._columns: list[dict[str, NDArray[Any]]] = []
        self._weight = 0
        self._limit = _FEW

    def add(
        self,
        positions: NDArray[np.int64],
        columns: dict[str, NDArray[Any]],
        winners: Callable[[], NDArray[np.int64]],
    ) -> None:
        """`positions` rise, and come after all before them."""
        if not columns or (self._columns and not len(positions)):
            return
        self._positions.append(positions)
        self._columns.append(columns)
        self._weight += len(positions) + 16
        if self._weight > self._limit:
            kept = np.sort(winners())
            self._positions, self._columns = [kept], [self.at(kept)]
            self._weight, self._limit = len(kept), 2 * len(kept) + _FEW

    def at(self, positions: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
        if not self._columns:
            return {}
        places = np.concatenate(self._positions).searchsorted(positions)
        parts = self._columns
        return {name: np.concatenate([part[name] for part in parts])[places] for name in parts[0]}
