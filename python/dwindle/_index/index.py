"""The live index."""

import os
from collections.abc import Iterator
from enum import Enum
from typing import TYPE_CHECKING, Any, Literal, Self

from numpy.typing import NDArray

from .. import _native
from .._config import FLOAT32_MAX, choice, flag, instance, number
from .._drawers import Drawer
from .._errors import InputError
from .._inputs.times import Timestamp, read_now
from .._kernels.blends import Blend, Tilt, weights_of
from .._kernels.decay import Days, DecayConfig
from .._public import public
from .._ranking import Ranking, with_details
from .._table.fields import as_cells_or_arrays, count_rows, find_nans, pick_relevance, read_numbers
from .._table.schema import Schema
from . import batches as _batches
from . import file as _index_file

if TYPE_CHECKING:
    from .._native import _Winners


class _Everyone(Enum):
    ALL = "all"

    def __repr__(self) -> str:
        return "<all>"


@public
class DrawerIndex:
    """Holds the scoring columns of drawers, and finds the best without a full scan.

    Answers equal those of `rank(index.to_columns(), ...)` bit for bit, for any `now`. Ids are all
    integers or all text, and so are groups; where `ids` are taken, one bare id will do. Every
    write is all or nothing, and any number of threads may read and write at once.

    >>> index = DrawerIndex(DecayConfig(half_life_days=30))
    >>> days = ["2026-01-01", "2026-03-01"]
    >>> index.add({"id": [1, 2], "importance": [0.9, 0.5], "created_at": days})
    2
    >>> index.top(now="2026-03-02").ids
    [2, 1]
    """

    def __init__(self, decay: DecayConfig = DecayConfig()) -> None:
        self._shared = _native.SharedIndex(instance("decay", decay, DecayConfig))

    @property
    def decay(self) -> DecayConfig:
        """The config that scores the drawers. Change it with `set_decay`."""
        return self._shared.decay()

    def set_decay(self, config: DecayConfig) -> None:
        """Score with another config from now on. This re-sorts the index."""
        self._shared.set_decay(instance("config", config, DecayConfig))

    def add(self, drawers: Any, *, replace: bool = False, schema: Schema = Schema()) -> int:
        """Store a table or rows that have ids, and return how many were stored.

        An id that is already there is an error, unless `replace` lets its whole row be replaced.
        """
        return self._shared.put(
            *_batches.read_batch(drawers, schema, partial=False), flag("replace", replace)
        )

    def update(self, drawers: Any, *, schema: Schema = Schema()) -> int:
        """Change only the given columns of stored drawers, and return how many were changed.

        A null clears an optional field, so rows must all have the same keys.
        """
        return self._shared.put(*_batches.read_batch(drawers, schema, partial=True), None)

    def remove(self, ids: Any) -> int:
        """Remove drawers, and return how many of them were there."""
        return self._shared.remove(_batches.read_keys(ids, "ids"))

    def record_access(
        self, ids: Any, *, now: Timestamp | None = None, unknown: Literal["raise", "skip"] = "raise"
    ) -> None:
        """Count a recall hit for each time an id is listed, and set its last access to `now`."""
        self._shared.record_access(_batches.read_keys(ids, "ids"), read_now(now), _skips(unknown))

    def top(
        self,
        k: int = 15,
        *,
        now: Timestamp | None = None,
        group: Any = _Everyone.ALL,
        explain: bool = False,
    ) -> Ranking:
        """The `k` drawers with the highest effective importance, of all or of one `group`."""
        ranking = _ranking(
            *self._shared.top(k, read_now(now), _group(group), flag("explain", explain))
        )
        ranking.indices = None
        return ranking

    def rerank(
        self,
        ids: Any,
        relevance: Any = None,
        k: int = 10,
        *,
        distance: Any = None,
        now: Timestamp | None = None,
        blend: Blend = Tilt(),
        unknown: Literal["raise", "skip"] = "raise",
        explain: bool = False,
    ) -> Ranking:
        """Rank a search's candidates as `rank` would. Its `indices` are places in `ids`."""
        if isinstance(ids, set | frozenset) and len(ids) > 1:
            raise InputError("ids", "is a set, which has no order; give a list")
        columns = {}
        for name, column in pick_relevance(relevance, distance):
            if isinstance(column, int | float) or getattr(column, "ndim", 1) == 0:
                column = [column]
            count_rows(column, name)
            columns[name] = read_numbers(as_cells_or_arrays(column, name), name)
            if (nulls := find_nans(columns[name])).any():
                raise InputError(name, "is missing; give one for each id", int(nulls.argmax()))
        ids, at = _batches.read_keys(ids, "ids"), read_now(now)
        return _ranking(
            *self._shared.rerank(
                ids, columns, weights_of(blend), k, at, _skips(unknown), flag("explain", explain)
            )
        )

    def prune(
        self,
        *,
        now: Timestamp | None = None,
        at_most: float | None = None,
        min_idle_days: Days = 30.0,
        dry_run: bool = False,
    ) -> list[Any]:
        """Remove expired drawers, and return their ids.

        With `at_most`, also remove unpinned drawers whose effective importance is no more than
        that, unless they were created or accessed in the last `min_idle_days`.
        """
        most = None if at_most is None else number("at_most", at_most, -FLOAT32_MAX)
        idle = number("min_idle_days", min_idle_days, in_days=True)
        return self._shared.prune(read_now(now), most, idle, flag("dry_run", dry_run))

    def to_columns(self, *, group: Any = _Everyone.ALL) -> dict[str, NDArray[Any]]:
        """A copy of the nine fields as NumPy arrays, in order of first insertion."""
        return _batches.to_columns(self._shared.snapshot(_group(group), False)[1])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a snapshot and its config to one checksummed file, replaced atomically."""
        _index_file.save(self._shared, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. A damaged, foreign or newer file is a `FormatError`."""
        index = cls.__new__(cls)
        index._shared = _index_file.load(path)
        return index

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_shared": _index_file.dumps(self._shared)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _shared=_index_file.loads(state["_shared"]))

    def __len__(self) -> int:
        return len(self._shared)

    def __contains__(self, id: object) -> bool:
        return self._shared.contains(id)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._shared.ids())

    __reversed__ = None  # or Python would look up the ids len - 1, ..., 0

    def __getitem__(self, id: object) -> Drawer:
        return _batches.to_drawer(self._shared.get(id))

    def __repr__(self) -> str:
        return f"<DrawerIndex of {len(self):,} drawers>"


def _group(group: object) -> object:
    if group is None:
        advice = "give the group's name, or leave the argument out to mean every drawer"
        raise InputError("group", f"is None; {advice}")
    return None if group is _Everyone.ALL else group


def _skips(unknown: str) -> bool:
    return choice("unknown", unknown, ("raise", "skip")) == "skip"


def _ranking(ids: list[Any], winners: "_Winners") -> Ranking:
    positions, scores, skipped, steps = winners
    return with_details(Ranking(positions, scores, ids, skipped), steps)
