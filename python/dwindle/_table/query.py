"""One call of `rank` or `score`, over a table or a stream."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError
from .._inputs.cells import to_builtin
from .._inputs.checks import instance
from .._inputs.from_numpy import objects
from .._inputs.times import Timestamp, parse_now
from .._kernels.blends import Blend, check_blend
from .._kernels.decay import DecayConfig
from .._native import Fields, Ranker, Scoring, Winners, is_null
from .._ranking import Ranking, with_details
from .fields import NEGATIVE_DISTANCES, Reader
from .rows import Rows
from .schema import Schema
from .shortlist import Shortlist
from .tables import Columns, Stream, Table, open_drawers, read_each

T = TypeVar("T")

_SCORED = ("importance", "created_at", "access_count", "pinned", "expires_at")
_WANTED = {
    (ids, domains, accesses): ("id",) * ids
    + _SCORED
    + ("domain",) * domains
    + ("last_accessed_at",) * accesses
    for ids in (False, True)
    for domains in (False, True)
    for accesses in (False, True)
}
_NOT_ON_STREAMS = {
    False: "must be a column's name when the drawers are a stream",
    True: "needs every row at once; collect the stream into one table first",
}
_NO_ACCESSES = (
    'age_from is "last_accessed_at", but the table has no such column, so age counts from'
    " created_at; name it with Schema(last_accessed_at=...), or pass Schema(last_accessed_at=False)"
)


class Query(Reader):
    """Nothing here warns, so that a caller may rank several times and then call `warn`."""

    __slots__ = ("_from_access", "_skipped", "scoring", "winners")
    winners: Winners

    def __init__(
        self,
        extras: dict[str, Any],
        now: Timestamp | None,
        metric: str | None,
        decay: DecayConfig,
        blend: Blend,
        schema: Schema,
        ids: bool = True,
        accesses: bool = False,
    ) -> None:
        """With `accesses`, last accesses are read even if age does not count from them."""
        if type(decay) is not DecayConfig:
            instance("decay", decay, DecayConfig)
        self._from_access = decay.age_from == "last_accessed_at"
        wanted = _WANTED[ids, bool(decay.domain_half_lives), self._from_access or accesses]
        Reader.__init__(self, schema, wanted, ("created_at",), extras)
        self._skipped = 0
        self.scoring = Scoring(decay, check_blend(blend), metric, parse_now(self.times, now))

    def rank(
        self, drawers: Any, k: int, min_score: float, explain: bool, per: Any = None
    ) -> Ranking:
        """`per` is the argument as the caller gave it."""
        ranker, source, self._skipped = (
            Ranker(k, min_score),
            open_drawers(drawers, self.may_skip),
            0,
        )
        if not isinstance(source, (Rows, Columns)):
            return self._rank_stream(ranker, source, explain, per)
        self.find(source)
        fields, _ = self.scan(source, ranker.offer)
        self.winners = winners = ranker.finish()
        rows = winners.positions
        best = Ranking(rows, winners.scores, self._ids(source, fields, rows), self._skipped)
        if per is not None:
            values = objects(self._values(source, fields, winners.set_positions, per))
            best.per = values.repeat(winners.set_sizes).tolist()
        return with_details(best, self.scoring.explain(fields, rows)) if explain else best

    def score(self, drawers: Any) -> NDArray[np.float32]:
        source, self._skipped = open_drawers(drawers, self.may_skip), 0
        if isinstance(source, (Rows, Columns)):
            self.find(source)
            return self.scan(source, Scoring.score)[1]
        parts: list[NDArray[np.float32]] = [np.empty(0, np.float32)]
        self._scan_stream(
            source, Scoring.score, lambda _table, _fields, scores, _start: parts.append(scores)
        )
        return np.concatenate(parts)

    def scan(self, table: Table, scan: Callable[[Scoring, Fields], T]) -> tuple[Fields, T]:
        """Read a table whose columns have been found, and run a native scan of it."""
        names = self.names
        fields = self.read(table, [item for item in names.items() if item[0] != "id"])
        try:
            result = scan(self.scoring, fields)
        except InputError as error:
            raise self.first_error(error, table, fields) from None
        # The scan always skips, so that only a table with nulls pays for the search for blank rows.
        if skipped := fields.skipped:
            self._skipped += skipped
            if not self.may_skip:
                self.rows_to_skip(table, fields, len(fields))
        if self.suspicion is None:
            if fields.has_negative_distances:
                self.suspicion = NEGATIVE_DISTANCES
            elif self._from_access and "last_accessed_at" not in names and len(fields):
                ignored = isinstance(table, Rows) or self.schema.last_accessed_at is False
                self.suspicion = None if ignored else _NO_ACCESSES
        return fields, result

    def _scan_stream(
        self,
        tables: Stream,
        scan: Callable[[Scoring, Fields], T],
        keep: Callable[[Table, Fields, T, int], object],
    ) -> None:
        def read(table: Table, start: int) -> int:
            if not self.find_in_batch(table):
                return 0
            fields, result = self.scan(table, scan)
            keep(table, fields, result, start)
            return len(fields)

        for argument, value in self.extras.items():
            if not isinstance(value, str) and argument != "per":
                tables.close()
                raise InputError(argument, _NOT_ON_STREAMS[argument == "latest_per"])
        read_each(tables, read)

    def _rank_stream(self, ranker: Ranker, tables: Stream, explain: bool, per: Any) -> Ranking:
        shortlist = Shortlist()

        def keep(table: Table, fields: Fields, _: None, start: int) -> None:
            rows = ranker.winners_in_batch()
            columns: dict[str, NDArray[Any]] = self.scoring.explain(fields, rows) if explain else {}
            if (ids := self._ids(table, fields, rows)) is not None:
                columns["id"] = objects(ids)
            if per is not None:
                columns["per"] = objects(self._values(table, fields, rows, per))
            shortlist.add(rows + start, columns, ranker.positions)

        self._scan_stream(tables, ranker.offer, keep)
        self.winners = ranker.finish()
        steps = shortlist.at(self.winners.positions)
        ids = steps.pop("id").tolist() if "id" in steps else None
        best = Ranking(self.winners.positions, self.winners.scores, ids, self._skipped)
        if per is not None:
            best.per = steps.pop("per", np.empty(0)).tolist()
        return with_details(best, steps) if explain else best

    def _ids(self, table: Table, fields: Fields, rows: NDArray[np.int64]) -> list[Any] | None:
        """No other id becomes a Python object."""
        name = self.names.get("id")
        if name is None or table.is_empty:
            return None if name is None else []
        return table.take(name, rows, "id", len(fields))

    def _values(self, table: Table, fields: Fields, rows: NDArray[np.int64], per: Any) -> list[Any]:
        """These rows' values of `per`."""
        if table.is_empty:
            return []
        parts = [
            as_values(table.take(name, rows, "per", len(fields))) for name in self.extras["per"]
        ]
        return parts[0] if isinstance(per, str) else list(zip(*parts, strict=True))


def as_values(cells: list[Any]) -> list[Any]:
    """Cells that name sets of rows, the same whichever library held them. A UUID stays one."""

    def value(cell: Any) -> Any:
        if type(cell) is int or (type(cell) is str and cell.strip()):
            return cell
        if is_null(cell):
            return None
        found = to_builtin(cell)
        return int(found) if isinstance(found, float) else cell if hasattr(cell, "urn") else found

    return cells if set(map(type, cells)) == {int} else list(map(value, cells))
