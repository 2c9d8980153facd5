"""The live index."""

import os
from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any, Literal, Self

from numpy.typing import NDArray

from .._drawers import Drawer, from_stored
from .._errors import InputError, SchemaWarning, warn
from .._inputs.checks import FLOAT32_MAX, choice, flag, instance, number
from .._inputs.columns import to_flat_column
from .._inputs.times import Timestamp, parse_now, read_now, warn_if_naive
from .._kernels.blends import Blend, Metric, Tilt, check_blend
from .._kernels.decay import Days, DecayConfig
from .._native import Change, Found, SharedIndex, TimeParser
from .._public import public
from .._ranking import Ranking, with_details
from .._table.fields import NEGATIVE_DISTANCES, pick_relevance
from .._table.schema import Schema
from . import batches, file

_NO_GROUPS = (
    "group was given, but no drawer in this index has a group, so none is found;"
    " name their column with Schema(group=...) when adding them"
)


class _Every(Enum):
    ALL = "all"

    def __repr__(self) -> str:
        return "<all>"


_ALL = _Every.ALL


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
        self._shared = SharedIndex(instance("decay", decay, DecayConfig))

    @property
    def decay(self) -> DecayConfig:
        """The config that scores the drawers. Change it with `set_decay`."""
        return self._current().decay()

    def set_decay(self, config: DecayConfig) -> None:
        """Score with another config from now on. This re-sorts the index."""
        self._write(Change.configure(instance("config", config, DecayConfig)))

    def add(self, drawers: Any, *, replace: bool = False, schema: Schema = Schema()) -> int:
        """Store a table, rows or a stream that has ids, and return how many were stored.

        An id that is already there is an error, unless `replace` lets its whole row be replaced.
        """
        replace, batch = flag("replace", replace), batches.read_new(drawers, schema)
        return self._write(batch.take_as_replace() if replace else batch.take_as_add())

    def update(self, drawers: Any, *, schema: Schema = Schema()) -> int:
        """Change only the given columns of stored drawers, and return how many were changed.

        A null clears an optional field, so rows must all have the same keys.
        """
        return self._write(batches.read_changes(drawers, schema).take_as_update())

    def remove(self, ids: Any) -> int:
        """Remove drawers, and return how many of them were there."""
        return self._write(Change.remove(batches.read_ids(ids)))

    def record_access(
        self, ids: Any, *, now: Timestamp | None = None, unknown: Literal["raise", "skip"] = "raise"
    ) -> None:
        """Count a recall hit for each time an id is listed, and move its last access on."""
        self._write(
            Change.access(batches.read_ids(ids), read_now(now), _skips(unknown)), synced=False
        )

    def top(
        self,
        k: int = 15,
        *,
        now: Timestamp | None = None,
        group: Any = _ALL,
        explain: bool = False,
        domain: Any = _ALL,
        since: Timestamp | None = None,
        until: Timestamp | None = None,
    ) -> Ranking:
        """The `k` drawers with the highest effective importance.

        `group` and `domain` are each one value, or a list, tuple or set of them. `since` and
        `until` keep drawers with `since <= created_at < until`.
        """
        times, groups = TimeParser(), _names("group", group)
        at = parse_now(times, now)
        start = None if since is None else times.instant(since, "since")
        end = None if until is None else times.instant(until, "until")
        warn_if_naive(times)
        index = self._current()
        found = index.top(
            k, at, groups, _names("domain", domain), start, end, flag("explain", explain)
        )
        best = _ranking(found, None)
        if groups and not best.ids and index.is_ungrouped():
            warn(_NO_GROUPS, SchemaWarning)
        return best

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
        group: Any = _ALL,
        metric: Metric | None = None,
    ) -> Ranking:
        """Rank a search's candidates as `rank` would. Its `indices` are places in `ids`.

        An id outside `group` counts as unknown.
        """
        if isinstance(ids, (set, frozenset)) and len(ids) > 1:
            raise InputError("ids", "is a set, which has no order; give a list")
        values = None
        for name, column in pick_relevance(relevance, distance, metric).items():
            single = isinstance(column, (int, float)) or getattr(column, "ndim", 1) == 0
            values = [column] if single else to_flat_column(column, name)
        best, has_negative_distances = rerank_quietly(
            self, batches.read_ids(ids), values, distance is not None, metric, blend, k,
            read_now(now), _names("group", group), _skips(unknown), flag("explain", explain),
        )  # fmt: skip
        if has_negative_distances:
            warn(NEGATIVE_DISTANCES, SchemaWarning)
        return best

    def prune(
        self,
        *,
        now: Timestamp | None = None,
        at_most: float | None = None,
        min_idle_days: Days = 30.0,
        dry_run: bool = False,
        group: Any = _ALL,
        keep: int | None = None,
    ) -> list[Any]:
        """Remove expired drawers, of all groups or of `group`, and return their ids.

        With `at_most`, also remove unpinned drawers whose effective importance is no more than
        that, unless they were created or accessed in the last `min_idle_days`. With `keep`, then
        remove each group's unpinned drawers that are not among its best `keep`, however recent.
        """
        most = None if at_most is None else number("at_most", at_most, -FLOAT32_MAX)
        idle = number("min_idle_days", min_idle_days, in_days=True)
        at, groups = read_now(now), _names("group", group)

        def find(index: SharedIndex, dry_run: bool) -> list[Any]:
            return index.prune(at, groups, most, idle, keep, dry_run)

        return find(self._current(), True) if flag("dry_run", dry_run) else self._prune(find)

    def groups(self) -> dict[Any, int]:
        """How many drawers each group has. Drawers with no group are not counted."""
        return self._current().groups()

    def to_columns(self, *, group: Any = _ALL) -> dict[str, NDArray[Any]]:
        """A copy of the nine fields as NumPy arrays, in order of first insertion."""
        return batches.to_columns(self._current().snapshot(_names("group", group)).arrays(False))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a snapshot and its config to one checksummed file, replaced atomically."""
        file.save(self._current(), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. A damaged, foreign or newer file is a `FormatError`."""
        index = cls.__new__(cls)
        index._shared = file.load(path)
        return index

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_shared": file.dumps(self._shared)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _shared=file.loads(state["_shared"]))

    def __len__(self) -> int:
        return len(self._current())

    def __contains__(self, id: object) -> bool:
        return self._current().contains(id)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._current().ids())

    __reversed__ = None  # or Python would look up the ids len - 1, ..., 0

    def __getitem__(self, id: object) -> Drawer:
        return from_stored(self._current().get(id))

    def __repr__(self) -> str:
        return f"<DrawerIndex of {len(self):,} drawers>"

    # A `DrawerStore` has its own of these three.

    def _current(self) -> SharedIndex:
        return self._shared

    def _write(self, change: Change, *, synced: bool = True) -> int:
        return self._shared.apply(change)

    def _prune(self, find: Callable[[SharedIndex, bool], list[Any]]) -> list[Any]:
        return find(self._shared, False)


def rerank_quietly(
    index: DrawerIndex,
    ids: Any,
    values: Any,
    are_distances: bool,
    metric: Metric | None,
    blend: Blend,
    k: int,
    now: int,
    groups: list[Any] | None,
    skip_unknown: bool,
    explain: bool,
) -> tuple[Ranking, bool]:
    """The ranking, and whether any distances were below zero."""
    found = index._current().rerank(
        ids,
        values,
        are_distances,
        metric,
        check_blend(blend),
        k,
        now,
        groups,
        skip_unknown,
        explain,
    )
    return _ranking(found, found.winners.positions), found.has_negative_distances


def _names(argument: str, given: object) -> list[Any] | None:
    """What a filter lists; None for no filter."""
    if given is None:
        advice = f"give the {argument}'s name, or leave the argument out to mean every drawer"
        raise InputError(argument, f"is None; {advice}")
    if given is _ALL:
        return None
    return list(given) if isinstance(given, (list, tuple, set, frozenset)) else [given]


def _skips(unknown: str) -> bool:
    return (
        not (type(unknown) is str and unknown == "raise")
        and choice("unknown", unknown, ("raise", "skip")) == "skip"
    )


def _ranking(found: Found, positions: NDArray[Any] | None) -> Ranking:
    return with_details(
        Ranking(positions, found.winners.scores, found.ids, found.skipped), found.steps
    )
