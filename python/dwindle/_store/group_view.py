"""One tenant's part of a store. Each call is the store's own, with the group filled in."""

import builtins
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import NDArray

from .._arguments import LEFT_OUT
from .._drawers import Drawer, from_stored
from .._errors import invalid_value
from .._inputs.cells import to_builtin
from .._inputs.times import Timestamp
from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import Days
from .._public import public
from .._ranking import Ranking
from .._table.schema import Schema
from .results import Page, RecallResult

if TYPE_CHECKING:
    from .store import DrawerStore


@public
class GroupView:
    """What `DrawerStore.group` gives: the store's calls, for one group and with no `group=`.

    It can neither see nor change another group, whose ids are unknown to it. Its rows need no
    group, and a row that names another is an error.
    """

    __slots__ = ("_name", "_store")

    def __init__(self, store: "DrawerStore", name: Any) -> None:
        key = to_builtin(name)
        if not (
            key.strip() if isinstance(key, str) else type(key) is not bool and isinstance(key, int)
        ):
            raise invalid_value("name", name, "is not one group; give an integer, a str or a UUID")
        self._store = store
        self._name = name

    @property
    def name(self) -> Any:
        """The group, which need not have any drawers yet."""
        return self._name

    def add(
        self,
        drawers: Any,
        *,
        replace: bool = False,
        skip: Literal["id", "content"] | None = None,
        schema: Schema = Schema(),
    ) -> int:
        """Store drawers in this group, as `DrawerStore.add` does."""
        return self._store._add(drawers, replace, skip, schema, self._name)

    def update(self, drawers: Any, *, schema: Schema = Schema()) -> int:
        """Change some fields of this group's drawers, as `DrawerStore.update` does."""
        return self._store._update(drawers, schema, self._name, self._name)

    def remove(self, ids: Any, *, earlier: Literal["remove", "restore"] | None = None) -> int:
        """Remove some of this group's drawers, as `DrawerStore.remove` does."""
        return self._store.remove(ids, group=self._name, earlier=earlier)

    def record_access(
        self,
        ids: Any,
        *,
        now: Timestamp | None = None,
        unknown: Literal["raise", "skip"] = "raise",
    ) -> None:
        """Count a recall hit for each time an id is listed."""
        self._store.record_access(ids, now=now, unknown=unknown, group=self._name)

    def recall(
        self,
        text: str | None = None,
        k: int = 10,
        *,
        vector: Any = None,
        where: Mapping[str, Any] | None = None,
        episode: Any = LEFT_OUT,
        domain: Any = LEFT_OUT,
        since: Timestamp | None = None,
        until: Timestamp | None = None,
        now: Timestamp | None = None,
        as_of: Timestamp | None = None,
        blend: Blend = Tilt(),
        keyword_weight: float = 0.4,
        diversity: float = 0.0,
        min_score: float | None = None,
        explain: bool = False,
    ) -> RecallResult:
        """This group's exact best `k` drawers for a query, as `DrawerStore.recall` gives them."""
        return self._store.recall(
            text,
            k,
            vector=vector,
            group=self._name,
            where=where,
            episode=episode,
            domain=domain,
            since=since,
            until=until,
            now=now,
            as_of=as_of,
            blend=blend,
            keyword_weight=keyword_weight,
            diversity=diversity,
            min_score=min_score,
            explain=explain,
        )

    def top(
        self,
        k: int = 15,
        *,
        now: Timestamp | None = None,
        as_of: Timestamp | None = None,
        where: Mapping[str, Any] | None = None,
        episode: Any = LEFT_OUT,
        domain: Any = LEFT_OUT,
        since: Timestamp | None = None,
        until: Timestamp | None = None,
        explain: bool = False,
    ) -> Ranking:
        """This group's `k` drawers with the highest effective importance."""
        return self._store.top(
            k,
            now=now,
            as_of=as_of,
            group=self._name,
            where=where,
            episode=episode,
            domain=domain,
            since=since,
            until=until,
            explain=explain,
        )

    def list(
        self,
        limit: int = 100,
        *,
        domain: Any = LEFT_OUT,
        episode: Any = LEFT_OUT,
        fact_key: Any = LEFT_OUT,
        where: Mapping[str, Any] | None = None,
        since: Timestamp | None = None,
        until: Timestamp | None = None,
        history: bool = False,
        oldest_first: bool = False,
        after: str | None = None,
        now: Timestamp | None = None,
    ) -> Page:
        """A page of this group's drawers, newest first, as `DrawerStore.list` gives it."""
        return self._store.list(
            limit,
            group=self._name,
            domain=domain,
            episode=episode,
            fact_key=fact_key,
            where=where,
            since=since,
            until=until,
            history=history,
            oldest_first=oldest_first,
            after=after,
            now=now,
        )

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
        metric: Metric | None = None,
    ) -> Ranking:
        """Rank another search's candidates among this group's drawers."""
        return self._store.rerank(
            ids,
            relevance,
            k,
            distance=distance,
            now=now,
            blend=blend,
            unknown=unknown,
            explain=explain,
            group=self._name,
            metric=metric,
        )

    def prune(
        self,
        *,
        now: Timestamp | None = None,
        at_most: float | None = None,
        min_idle_days: Days = 30.0,
        dry_run: bool = False,
        keep: int | None = None,
    ) -> builtins.list[Any]:
        """Prune this group, as `DrawerStore.prune` does."""
        return self._store.prune(
            now=now,
            at_most=at_most,
            min_idle_days=min_idle_days,
            dry_run=dry_run,
            group=self._name,
            keep=keep,
        )

    def to_columns(self) -> dict[str, NDArray[Any]]:
        """A copy of this group's fields as NumPy arrays, in order of first insertion."""
        return self._store.to_columns(group=self._name)

    def __len__(self) -> int:
        return self._store._shared.len([self._name])

    def __contains__(self, id: object) -> bool:
        return self._store._shared.contains(id, [self._name])

    def __iter__(self) -> Iterator[Any]:
        return iter(self._store._shared.ids([self._name]))

    __reversed__ = None  # or Python would look up the ids len - 1, ..., 0

    def __getitem__(self, id: object) -> Drawer:
        return from_stored(self._store._shared.get(id, [self._name]))

    def __repr__(self) -> str:
        return f"<GroupView {self._name!r} of {self._store!r}>"
