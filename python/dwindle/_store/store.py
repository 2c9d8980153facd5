"""Whole drawers, kept in an SQLite file that processes share."""

import builtins
import math
import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Literal, NoReturn, Self

from numpy.typing import NDArray

from .. import _native
from .._arguments import (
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
from .._drawers import Drawer, from_stored
from .._errors import InputError
from .._inputs.checks import FLOAT32_MAX, choice, file_name, flag, instance, number, store_name
from .._inputs.times import Timestamp, read_moment, read_now
from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import Days, DecayConfig, decay_from_json
from .._public import public
from .._ranking import Ranking
from .._table.fields import DRAWER, STORED
from .._table.schema import Schema
from .arguments import AddArguments, ListArguments, RecallArguments
from .embedding import Embed, Embedder
from .group_view import GroupView
from .results import Page, RecallResult

_ADDED, _UPDATED = readings([*DRAWER.values(), *STORED.values()], is_store=True)


@public
class DrawerStore:
    """Whole drawers in one SQLite file, which the threads and processes of a machine share.

    Every call sees every write that had returned, in any process, before it began. Every write is
    all or nothing, and is on disk when it returns, but for `record_access`.

    A new file takes `decay`. `embed` is a function from a list of texts to their vectors, or an
    object with `embed_documents` and `embed_query`. A process loads a group when it first ranks it,
    and keeps about `cache_mb` of groups in memory.

    >>> with DrawerStore("drawers.db") as store:
    ...     ann = store.group("ann")
    ...     ann.add(Drawer("Prefers green tea"))
    ...     ann.recall("what tea does she like?").drawers[0].content
    1
    'Prefers green tea'
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        decay: DecayConfig | None = None,
        *,
        embed: Embed | None = None,
        cache_mb: float = 1024,
    ) -> None:
        first = DecayConfig() if decay is None else instance("decay", decay, DecayConfig)
        self._embedder = None if embed is None else Embedder(embed)
        self._shared = _native.Store(store_name(path), first, number("cache_mb", cache_mb) * 2**20)
        if decay is not None and not self._shared.has_decay(decay):
            with self:
                advice = "leave it out to use that, and call set_decay to change it"
                raise InputError("decay", f"is not the store's own, {self.decay}; {advice}")

    @property
    def decay(self) -> DecayConfig:
        """The config that every process scores with. Change it with `set_decay`."""
        return decay_from_json(self._shared.decay())

    def set_decay(self, config: DecayConfig) -> None:
        """Score with another config from now on, in every process."""
        self._shared.set_decay(instance("config", config, DecayConfig))

    def group(self, name: Any) -> GroupView:
        """One tenant's part of the store, which can neither see nor change any other."""
        return GroupView(self, name)

    def add(
        self,
        drawers: Any,
        *,
        replace: bool = False,
        skip: Literal["id", "content"] | None = None,
        schema: Schema = Schema(),
    ) -> int:
        """Store a `Drawer`, rows, a table or a stream, and return how many drawers were stored.

        An id that is already there is an error, unless `replace` lets its whole drawer be replaced,
        or `skip="id"` passes over the row. `skip="content"` also passes over a copy of a drawer
        that is ranked now. A column that is not read is an error, unless `schema.rest` allows it.
        """
        return self._add(drawers, replace, skip, schema, LEFT_OUT)

    def update(self, drawers: Any, *, schema: Schema = Schema(), group: Any = LEFT_OUT) -> int:
        """Change only the given columns of stored drawers, and return how many were changed.

        A null clears an optional field, so rows must all have the same keys. An id outside `group`
        is unknown, and a drawer moves only if `group` covers its old and its new group.
        """
        return self._update(drawers, schema, group, LEFT_OUT)

    def remove(
        self,
        ids: Any,
        *,
        group: Any = LEFT_OUT,
        earlier: Literal["remove", "restore"] | None = None,
    ) -> int:
        """Remove drawers, and return how many went. An id outside `group` is passed over.

        If a fact's earlier version would hold again, `earlier` must say whether to "remove" the
        earlier versions too, or to "restore" that one.
        """
        choice("earlier", earlier, ("remove", "restore", None))
        groups = read_filter("group", group)
        return self._shared.remove(read_ids(ids), groups, earlier, read_now(None))

    def remove_group(self, group: Any) -> int:
        """Remove one group's drawers, erase them from the files, and return how many it had."""
        return self._shared.remove_groups([group])

    def record_access(
        self,
        ids: Any,
        *,
        now: Timestamp | None = None,
        unknown: Literal["raise", "skip"] = "raise",
        group: Any = LEFT_OUT,
    ) -> None:
        """Count a recall hit for each time an id is listed. An id outside `group` is unknown."""
        groups = read_filter("group", group)
        self._shared.record_access(read_ids(ids), groups, read_now(now), skips(unknown))

    def recall(
        self,
        text: str | None = None,
        k: int = 10,
        *,
        vector: Any = None,
        group: Any = LEFT_OUT,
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
        """The exact best `k` drawers for a query, by relevance blended with decay.

        Relevance is by the meaning of `vector`, by the words of `text`, or by both, where the words
        have `keyword_weight`. A store that has `embed` makes the vector from the text. `group` is
        required if the store has groups. `where` filters on metadata. `diversity`, in [0, 1],
        passes over drawers that are like those already taken. It writes nothing.
        """
        if text is None and vector is None:
            raise InputError("text", "or vector is required; to rank by decay alone, call top")
        least = -math.inf if min_score is None else number("min_score", min_score, -FLOAT32_MAX)
        query = RecallArguments(
            text=None if text is None else instance("text", text, str),
            k=k,
            min_score=least,
            moment=read_moment(now, as_of),
            blend=blend,
            keyword_weight=number("keyword_weight", keyword_weight, 0, 1),
            diversity=number("diversity", diversity, 0, 1),
            explain=flag("explain", explain),
        )
        groups = read_groups(group)
        filters = read_filters(domain, since, until, episode, where)
        embedder = self._embedder
        model = None
        if embedder and text is not None and vector is None and query.keyword_weight < 1:
            vector, model = embedder.query(self._shared, text)
        while (found := self._shared.recall(query, groups, filters, vector, model)) is None:
            assert embedder is not None, "only a recall that embeds has a model to check"
            embedder.checked_model(self._shared)
        ranking, drawers = found
        result = RecallResult(**ranking)
        result.drawers = [*map(from_stored, drawers)]
        return result

    def top(
        self,
        k: int = 15,
        *,
        now: Timestamp | None = None,
        as_of: Timestamp | None = None,
        group: Any = LEFT_OUT,
        where: Mapping[str, Any] | None = None,
        episode: Any = LEFT_OUT,
        domain: Any = LEFT_OUT,
        since: Timestamp | None = None,
        until: Timestamp | None = None,
        explain: bool = False,
    ) -> Ranking:
        """The `k` drawers with the highest effective importance, under the filters of `recall`."""
        found = self._shared.top(
            k,
            read_moment(now, as_of),
            read_groups(group),
            read_filters(domain, since, until, episode, where),
            flag("explain", explain),
        )
        return Ranking(**found)

    def list(
        self,
        limit: int = 100,
        *,
        group: Any = LEFT_OUT,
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
        """A page of the drawers that `top` would rank, newest first.

        `history` adds the expired, superseded and future ones. For the next page, pass a page's
        `next` as `after`.
        """
        listing = ListArguments(
            limit=limit,
            now=read_now(now),
            history=flag("history", history),
            oldest_first=flag("oldest_first", oldest_first),
            after=None if after is None else instance("after", after, str),
        )
        filters = read_filters(domain, since, until, episode, where, fact_key)
        drawers, cursor = self._shared.list(listing, read_groups(group), filters)
        return Page([*map(from_stored, drawers)], cursor)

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
        """Rank another search's candidates, as `DrawerIndex.rerank` does."""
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
    ) -> builtins.list[Any]:
        """Remove drawers as `DrawerIndex.prune` does, and return the ids that went or were emptied.

        A version of a fact stays for as long as an earlier one does, since it hides that one. If it
        has expired, its content, metadata and vector are erased instead.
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

    def groups(self, prefix: str | None = None) -> dict[Any, int]:
        """How many drawers each group has, or each whose name is text that starts with `prefix`."""
        return self._shared.groups(None if prefix is None else instance("prefix", prefix, str))

    def to_columns(self, *, group: Any = LEFT_OUT) -> dict[str, NDArray[Any]]:
        """A copy of the fields as NumPy arrays, in order of first insertion."""
        return self._shared.to_columns(read_filter("group", group))

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Write one consistent copy, which is itself a store, while others go on writing.

        It replaces only an empty file, or a backup that is closed and unchanged.
        """
        self._shared.backup(file_name(path))

    def restore(self, path: str | os.PathLike[str]) -> None:
        """Replace the drawers and the config, in every process, from a backup or a saved index."""
        self._shared.restore(file_name(path), decay_from_json)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `DrawerIndex.load` reads, unless that would lose a field."""
        self._shared.save(file_name(path))

    def flush(self) -> None:
        """Make `record_access` survive a power cut, and erase what was removed or overwritten."""
        self._shared.flush()

    def close(self) -> None:
        """Flush, and let go of the file and the memory. Closing twice is harmless."""
        self._shared.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._shared.len(None)

    def __contains__(self, id: object) -> bool:
        return self._shared.contains(id, None)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._shared.ids(None))

    __reversed__ = None  # or Python would look up the ids len - 1, ..., 0

    def __getitem__(self, id: object) -> Drawer:
        return from_stored(self._shared.get(id, None))

    def __getstate__(self) -> NoReturn:
        raise TypeError("a DrawerStore cannot be pickled or copied; open its path in each process")

    def __repr__(self) -> str:
        return f"<DrawerStore {self._shared.path!r}>"

    def _add(
        self,
        drawers: Any,
        replace: bool,
        skip: Literal["id", "content"] | None,
        schema: Schema,
        own_group: object,
        inherited_key: str | None = None,
    ) -> int:
        replace = flag("replace", replace)
        if choice("skip", skip, ("id", "content", None)) and replace:
            raise InputError(
                "skip", "keeps what replace=True would overwrite; give only one of them"
            )
        new = read_drawers(drawers, _ADDED, schema, self._shared, own_group)
        arguments = AddArguments(replace, skip, read_now(None), inherited_key)
        return self._write(new, partial(self._shared.add, new, arguments, schema.vector is False))

    def _update(self, drawers: Any, schema: Schema, group: object, own_group: object) -> int:
        groups = read_groups(group)
        new = read_drawers(drawers, _UPDATED, schema, self._shared, own_group)
        return self._write(new, partial(self._shared.update, new, groups, schema.vector is False))

    def _write(
        self,
        new: _native.NewDrawers,
        attempt: Callable[[_native.PendingVectors | None], int | None],
    ) -> int:
        if self._embedder is not None:
            return self._embedder.write(self._shared, new, attempt)
        written = attempt(None)
        assert written is not None, "only a write that embeds is tried again"
        return written
