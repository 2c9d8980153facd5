"""The live index."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, Literal, Self

from numpy.typing import NDArray

from .. import _native
from .._drawers import Drawer, from_stored
from .._errors import InputError
from .._inputs.checks import FLOAT32_MAX, file_name, flag, instance, number
from .._inputs.columns import to_flat_column
from .._inputs.times import Timestamp, read_moment, read_now
from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import Days, DecayConfig, decay_from_json
from .._public import public
from .._ranking import Ranking
from .._table.fields import CREATED_AT, DRAWER, ID
from .._table.reader import read
from .._table.request import Reading, Request
from .._table.schema import Schema
from .._table.scoring import pick_scores
from .arguments import ALL, read_filter, read_ids, read_period, skips


def readings(fields: Iterable[_native.Field]) -> tuple[Reading, Reading]:
    """How `add` and `update` read these fields."""
    others = [field for field in fields if field not in (ID, CREATED_AT)]
    return (
        Reading((ID, CREATED_AT, *others), (ID, CREATED_AT), is_add=True),
        Reading((ID, CREATED_AT, *others), (ID,), takes_streams=False, is_update=True),
    )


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

    _ADDED, _UPDATED = readings(DRAWER.values())
    _shared: _native.Drawers

    def __init__(self, decay: DecayConfig = DecayConfig()) -> None:
        self._shared = _native.Index(instance("decay", decay, DecayConfig))

    @property
    def decay(self) -> DecayConfig:
        """The config that scores the drawers. Change it with `set_decay`."""
        return self._index.decay()

    def set_decay(self, config: DecayConfig) -> None:
        """Score with another config from now on. This re-sorts the index."""
        self._shared.set_decay(instance("config", config, DecayConfig))

    def add(self, drawers: Any, *, replace: bool = False, schema: Schema = Schema()) -> int:
        """Store a table, rows or a stream that has ids, and return how many were stored.

        An id that is already there is an error, unless `replace` lets its whole row be replaced,
        in the same group. Once there are groups, a row with none needs `Schema(group=False)`.
        """
        replace, new = flag("replace", replace), self._read(drawers, self._ADDED, schema)
        return self._shared.add(new, replace, schema.group is False)

    def update(self, drawers: Any, *, schema: Schema = Schema(), group: Any = ALL) -> int:
        """Change only the given columns of stored drawers, and return how many were changed.

        A null clears an optional field, but never a group, so rows must all have the same keys.
        An id outside `group` counts as unknown.
        """
        groups = read_filter("group", group)
        return self._shared.update(self._read(drawers, self._UPDATED, schema), groups)

    def remove(self, ids: Any, *, group: Any = ALL) -> int:
        """Remove drawers, and return how many of them were there, or were in `group`."""
        return self._shared.remove(read_ids(ids), read_filter("group", group))

    def remove_group(self, group: Any) -> int:
        """Remove one group's drawers, and return how many it had."""
        return self._shared.remove_group(group)

    def record_access(
        self,
        ids: Any,
        *,
        now: Timestamp | None = None,
        unknown: Literal["raise", "skip"] = "raise",
        group: Any = ALL,
    ) -> None:
        """Count a recall hit for each time an id is listed, and move its last access on.

        An id outside `group` counts as unknown.
        """
        groups = read_filter("group", group)
        self._shared.record_access(read_ids(ids), groups, read_now(now), skips(unknown))

    def top(
        self,
        k: int = 15,
        *,
        now: Timestamp | None = None,
        group: Any = ALL,
        explain: bool = False,
        domain: Any = ALL,
        since: Timestamp | None = None,
        until: Timestamp | None = None,
        as_of: Timestamp | None = None,
    ) -> Ranking:
        """The `k` drawers with the highest effective importance.

        `group` and `domain` are each one value, or a list, tuple or set of them. `since` and
        `until` keep drawers with `since <= created_at < until`. `as_of` is a `now` that leaves out
        the drawers created after it.
        """
        found = self._shared.top(
            k,
            read_moment(now, as_of),
            read_filter("group", group),
            read_filter("domain", domain),
            read_period(since, until),
            flag("explain", explain),
        )
        return Ranking(*found)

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
        group: Any = ALL,
        metric: Metric | None = None,
    ) -> Ranking:
        """Rank a search's candidates as `rank` would. Its `indices` are places in `ids`.

        An id that is listed twice counts once, at its best score. One outside `group` counts as
        unknown.
        """
        if isinstance(ids, (set, frozenset)) and len(ids) > 1:
            raise InputError("ids", "is a set, which has no order; give a list")
        scores = None
        for field, column in pick_scores(relevance, distance, metric):
            is_single = isinstance(column, (int, float)) or getattr(column, "ndim", 1) == 0
            scores = [column] if is_single else to_flat_column(column, field.name)
        found = self._shared.rerank(
            read_ids(ids),
            scores,
            metric,
            blend,
            k,
            read_now(now),
            read_filter("group", group),
            skips(unknown),
            flag("explain", explain),
        )
        return Ranking(*found)

    def prune(
        self,
        *,
        now: Timestamp | None = None,
        at_most: float | None = None,
        min_idle_days: Days = 30.0,
        dry_run: bool = False,
        group: Any = ALL,
        keep: int | None = None,
    ) -> list[Any]:
        """Remove expired drawers, of all groups or of `group`, and return their ids.

        With `at_most`, also remove unpinned drawers whose effective importance is no more than
        that. With `keep`, then remove each group's unpinned drawers that are not among its best
        `keep`. Both spare a drawer that was created or accessed in the last `min_idle_days`.
        """
        return self._shared.prune(
            read_now(now),
            read_filter("group", group),
            None if at_most is None else number("at_most", at_most, -FLOAT32_MAX),
            number("min_idle_days", min_idle_days, in_days=True),
            keep,
            flag("dry_run", dry_run),
        )

    def groups(self) -> dict[Any, int]:
        """How many drawers each group has. Drawers with no group are not counted."""
        return self._shared.groups()

    def to_columns(self, *, group: Any = ALL) -> dict[str, NDArray[Any]]:
        """A copy of the fields as NumPy arrays, in order of first insertion."""
        return self._shared.to_columns(read_filter("group", group))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a snapshot and its config to one checksummed file, replaced atomically."""
        self._shared.save(file_name(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. A damaged, foreign or newer file is a `FormatError`."""
        index = cls.__new__(cls)
        index._shared = _native.Index.load(file_name(path), decay_from_json)
        return index

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_shared": self._index.to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(
            state, _shared=_native.Index.from_bytes(state["_shared"], decay_from_json)
        )

    def __len__(self) -> int:
        return len(self._shared)

    def __contains__(self, id: object) -> bool:
        return self._shared.contains(id)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._shared.ids())

    __reversed__ = None  # or Python would look up the ids len - 1, ..., 0

    def __getitem__(self, id: object) -> Drawer:
        return from_stored(self._shared.get(id))

    def __repr__(self) -> str:
        return f"<DrawerIndex of {len(self):,} drawers>"

    @property
    def _index(self) -> _native.Index:
        assert isinstance(self._shared, _native.Index), "a store has its own of each caller"
        return self._shared

    def _read(self, drawers: Any, reading: Reading, schema: Schema) -> _native.NewDrawers:
        new = _native.NewDrawers(instance("schema", schema, Schema)._times)
        read(drawers, Request(reading, schema, could_matter=self._could_matter), new)
        return new

    def _could_matter(self, field: str) -> bool:
        return field != "domain" or self._shared.has_domains()
