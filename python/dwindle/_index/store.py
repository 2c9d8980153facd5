"""Whole drawers, kept in an SQLite file that processes share."""

import os
from typing import Any, NoReturn, Self

from .. import _native
from .._drawers import Drawer, from_stored
from .._errors import InputError
from .._inputs.checks import file_name, flag, instance, number, store_name
from .._inputs.times import Timestamp, read_moment
from .._kernels.blends import Blend, Tilt
from .._kernels.decay import DecayConfig, decay_from_json
from .._public import public
from .._ranking import Ranking
from .._table.fields import DRAWER, STORED
from .arguments import ALL, read_filter, read_period
from .index import DrawerIndex, readings


@public
class RecallResult(Ranking):
    """A `Ranking` with `drawers`: the whole `Drawer`s, in the same order."""

    __slots__ = ("drawers",)
    drawers: list[Drawer]


@public
class DrawerStore(DrawerIndex):
    """Whole drawers in one SQLite file, which the threads and processes of a machine share.

    It has the calls of a `DrawerIndex`, and `recall`. Every call sees every write that had
    returned, in any process, before it began. Writes are on disk when they return, but for
    `record_access`, which `flush` or `close` makes so. A new file takes `decay`. A process loads
    a group when it first ranks it, and keeps about `cache_mb` of them.

    >>> with DrawerStore("drawers.db") as store:
    ...     store.add([Drawer("Prefers green tea", group="ann")])
    ...     store.recall("what tea does she like?", group="ann").drawers[0].content
    1
    'Prefers green tea'
    """

    _ADDED, _UPDATED = readings([*DRAWER.values(), *STORED.values()])
    _shared: _native.Store

    def __init__(
        self,
        path: str | os.PathLike[str],
        decay: DecayConfig | None = None,
        *,
        cache_mb: float = 1024,
    ) -> None:
        first = DecayConfig() if decay is None else instance("decay", decay, DecayConfig)
        self._shared = _native.Store(store_name(path), first, number("cache_mb", cache_mb) * 2**20)
        if decay is not None and not self._shared.has_decay(decay):
            with self:
                advice = "leave it out to use that, and call set_decay to change it"
                raise InputError("decay", f"is not the store's own, {self.decay}; {advice}")

    @property
    def decay(self) -> DecayConfig:
        """The config that every process scores with. Change it with `set_decay`."""
        return decay_from_json(self._shared.decay())

    def recall(
        self,
        text: str | None = None,
        k: int = 10,
        *,
        vector: Any = None,
        group: Any = ALL,
        domain: Any = ALL,
        since: Timestamp | None = None,
        until: Timestamp | None = None,
        now: Timestamp | None = None,
        as_of: Timestamp | None = None,
        blend: Blend = Tilt(),
        keyword_weight: float = 0.4,
        diversity: float = 0.0,
        explain: bool = False,
    ) -> RecallResult:
        """The exact best `k` drawers for a query, by relevance blended with decay.

        Relevance is the cosine with `vector`, the BM25 of `text`, or with both a mix in which the
        words have `keyword_weight`. `group` is required if the store has groups, and the other
        filters are those of `top`. `diversity`, in [0, 1], passes over drawers that are like those
        already taken. It writes nothing, and embeds nothing.
        """
        if text is None and vector is None:
            raise InputError("text", "or vector is required; to rank by decay alone, call top")
        if group is None:
            advice = "give the group's name, or leave it out if the store has no groups"
            raise InputError("group", f"is None; {advice}")
        found, drawers = self._shared.recall(
            None if text is None else instance("text", text, str),
            vector,
            k,
            read_moment(now, as_of),
            read_filter("group", group),
            read_filter("domain", domain),
            read_period(since, until),
            blend,
            number("keyword_weight", keyword_weight, 0, 1),
            number("diversity", diversity, 0, 1),
            flag("explain", explain),
        )
        result = RecallResult(*found)
        result.drawers = list(map(from_stored, drawers))
        return result

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Write one consistent copy, which is itself a store, while others go on writing."""
        self._shared.backup(file_name(path))

    def restore(self, path: str | os.PathLike[str]) -> None:
        """Replace the drawers and the config, in every process, from a backup or a saved index."""
        self._shared.restore(file_name(path), decay_from_json)

    def flush(self) -> None:
        """Make `record_access` survive a power cut, and erase what was removed or overwritten."""
        self._shared.flush()

    def close(self) -> None:
        """Flush, and let go of the file and the memory. Closing twice is harmless."""
        self._shared.close()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> NoReturn:
        """A store is not loaded: open it, and `restore` a saved index into it."""
        raise TypeError("open a DrawerStore with DrawerStore(path); restore reads a saved index")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> NoReturn:
        raise TypeError("a DrawerStore cannot be pickled or copied; open its path in each process")

    def __repr__(self) -> str:
        return f"<DrawerStore {self._shared.path!r}>"
