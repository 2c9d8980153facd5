"""The live index."""

import os
from collections.abc import Iterator
from typing import Any, Literal, Self

from numpy.typing import NDArray

from . import _native
from ._arguments import (
    LEFT_OUT,
    RerankArguments,
    read_candidates,
    read_drawers,
    read_filter,
    read_filters,
    read_groups,
    read_ids,
    read_pruning,
    readings,
    skips,
)
from ._drawers import Drawer, from_stored
from ._inputs.checks import file_name, flag, instance
from ._inputs.times import Timestamp, read_moment, read_now
from ._kernels.blends import Blend, Metric, Tilt
from ._kernels.decay import Days, DecayConfig, decay_from_json
from ._public import public
from ._ranking import Ranking
from ._table.fields import DRAWER
from ._table.schema import Schema

_ADDED, _UPDATED = readings(DRAWER.values(), is_store=False)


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
        self._shared = _native.Index(instance("decay", decay, DecayConfig))

    @property
    def decay(self) -> DecayConfig:
        """The config that scores the drawers. Change it with `set_decay`."""
        return self._shared.decay()

    def set_decay(self, config: DecayConfig) -> None:
        """Score with another config from now on. This re-sorts the index."""
        self._shared.set_decay(instance("config", config, DecayConfig))

    def add(self, drawers: Any, *, replace: bool = False, schema: Schema = Schema()) -> int:
        """Store a `Drawer`, rows, a table or a stream, and return how many were stored.

        An id that is already there is an error, unless `replace` lets its whole row be replaced,
        in the same group. Once there are groups, a row with none needs `Schema(group=False)`.
        """
        replace = flag("replace", replace)
        return self._shared.add(read_drawers(drawers, _ADDED, schema, self._shared), replace)

    def update(self, drawers: Any, *, schema: Schema = Schema(), group: Any = LEFT_OUT) -> int:
        """Change only the given columns of stored drawers, and return how many were changed.

        A null clears an optional field, but never a group, so rows must all have the same keys.
        An id outside `group` is unknown, and a drawer moves only if `group` covers its old and its
        new group.
        """
        groups = read_groups(group)
        return self._shared.update(read_drawers(drawers, _UPDATED, schema, self._shared), groups)

    def remove(self, ids: Any, *, group: Any = LEFT_OUT) -> int:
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
        group: Any = LEFT_OUT,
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
        group: Any = LEFT_OUT,
        explain: bool = False,
        domain: Any = LEFT_OUT,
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
            read_filters(domain, since, until),
            flag("explain", explain),
        )
        return Ranking(**found)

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
        group: Any = LEFT_OUT,
        metric: Metric | None = None,
    ) -> Ranking:
        """Rank a search's candidates as `rank` would. Its `indices` are places in `ids`.

        An id that is listed twice counts once, at its best score. One outside `group` counts as
        unknown.
        """
        ids, scores = read_candidates(ids, relevance, distance, metric)
        groups = read_filter("group", group)
        arguments = RerankArguments(
            k, metric, blend, read_now(now), groups, skips(unknown), flag("explain", explain)
        )
        return Ranking(**self._shared.rerank(ids, scores, arguments))

    def prune(
        self,
        *,
        now: Timestamp | None = None,
        at_most: float | None = None,
        min_idle_days: Days = 30.0,
        dry_run: bool = False,
        group: Any = LEFT_OUT,
        keep: int | None = None,
    ) -> list[Any]:
        """Remove expired drawers, of all groups or of `group`, and return their ids.

        With `at_most`, also remove unpinned drawers whose effective importance is no more than
        that. With `keep`, then remove each group's unpinned drawers that are not among its best
        `keep`. Both spare a drawer that was created or accessed in the last `min_idle_days`.
        """
        pruning = read_pruning(
            now=now,
            group=group,
            at_most=at_most,
            keep=keep,
            min_idle_days=min_idle_days,
            dry_run=dry_run,
        )
        return self._shared.prune(pruning)

    def groups(self) -> dict[Any, int]:
        """How many drawers each group has. Drawers with no group are not counted."""
        return self._shared.groups()

    def to_columns(self, *, group: Any = LEFT_OUT) -> dict[str, NDArray[Any]]:
        """A copy of the fields as NumPy arrays, in order of first insertion."""
        return self._shared.to_columns(read_filter("group", group))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a snapshot and its config to one file. It replaces only an earlier such file."""
        self._shared.save(file_name(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. A damaged, foreign or newer file is a `FormatError`."""
        index = cls.__new__(cls)
        index._shared = _native.Index.load(file_name(path), decay_from_json)
        return index

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_shared": self._shared.to_bytes()}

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
