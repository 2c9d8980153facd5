"""A LanceDB reranker that orders a query's rows by decay."""

import inspect
from collections import deque
from typing import Any

from .._errors import InputError, describe, missing_extra
from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import DecayConfig
from .._table.fields import DRAWER
from .._table.names import looks_like, spellings
from .._table.schema import Schema
from .._table.scoring import require_metric
from ._common import Now, Settings, read_saved

try:
    import pyarrow as pa
    from lancedb.rerankers import Reranker, RRFReranker
except ImportError as error:
    raise missing_extra("lancedb", error) from error

__all__ = ["DecayReranker"]

_SCORE = "_relevance_score"
_EXPIRES_AT = DRAWER["expires_at"]


class DecayReranker(Reranker):  # type: ignore[misc]
    """Orders the rows of a vector, full-text or hybrid query as `rank` does.

    A drawer's fields come from the table's columns, and its score goes to `_relevance_score`.
    A vector query needs the `metric` of its `_distance`. A hybrid query's relevance is reciprocal
    rank fusion, with K = 60. LanceDB applies `limit` before it reranks, so ask for more rows than
    you keep. A `select` must keep `expires_at`, if the table has it. `now` may be a callable.
    """

    def __init__(
        self,
        *,
        decay: DecayConfig = DecayConfig(),
        blend: Blend = Tilt(),
        schema: Schema = Schema(),
        metric: Metric | None = None,
        now: Now = None,
    ) -> None:
        super().__init__()
        self.decay = decay
        self.blend = blend
        self.schema = schema
        self.metric = metric
        self.now = now
        self._settings().check()

    def rerank_vector(self, query: str | None, vector_results: pa.Table) -> pa.Table:
        """LanceDB calls this for a vector query."""
        require_metric(self.metric, "for a vector query")
        return self._reordered(vector_results, "_distance")

    def rerank_fts(self, query: str, fts_results: pa.Table) -> pa.Table:
        """LanceDB calls this for a full-text query."""
        return self._reordered(fts_results, "_score")

    def rerank_hybrid(
        self, query: str, vector_results: pa.Table, fts_results: pa.Table
    ) -> pa.Table:
        """LanceDB calls this for a hybrid query."""
        return self._reordered(
            RRFReranker(K=60).rerank_hybrid(query, vector_results, fts_results), _SCORE
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(read_saved(state))

    def _settings(self) -> Settings:
        return Settings(self.decay, self.blend, self.schema, self.metric, self.now)

    def _reordered(self, rows: pa.Table, scores: str) -> pa.Table:
        ranked = []
        if len(rows):
            self._require_expiry(rows)
            settings = self._settings()
            if scores != "_distance":
                settings = settings._replace(metric=None)
            order, blended = settings.rank(rows, scores, len(rows), settings.scoring())
            rows = rows.take(order)
            ranked = blended.tolist()
        stale = [name for name in rows.column_names if name in ("_distance", "_score", _SCORE)]
        return rows.drop_columns(stale).append_column(_SCORE, pa.array(ranked, pa.float32()))

    def _require_expiry(self, rows: pa.Table) -> None:
        """Refuse a `select` that leaves out `expires_at`, which would serve expired rows."""
        if self.schema.expires_at is not None:
            return  # it is turned off, or it is named and the reader will refuse its absence
        selected = self._paths(rows.schema)
        if spellings("expires_at", selected.values()) or (table := _schema_of_table()) is None:
            return
        for path, name in self._paths(table).items():
            if path not in selected and looks_like(name, _EXPIRES_AT, False):
                problem = f"seems to be the table's {describe(path)}, which was not selected"
                advice = "select it too, or pass Schema(expires_at=False) to serve expired rows"
                raise InputError("expires_at", f"{problem}; {advice}")

    def _paths(self, columns: pa.Schema) -> dict[str, str]:
        """The dotted paths that a field could be read from, each mapped to its last part."""
        prefixes = (self.schema.root, (self.schema.created_at or "").rpartition(".")[0])
        paths = {}
        waiting = deque(("", field) for field in columns)
        while waiting:
            parent, field = waiting.popleft()
            path = f"{parent}.{field.name}" if parent else field.name
            prefix, _, name = path.rpartition(".")
            if not prefix or spellings(prefix, prefixes):
                paths[path] = name
            if pa.types.is_struct(field.type) and any(prefixes):
                waiting.extend((path, child) for child in field.type)
        return paths


def _schema_of_table() -> pa.Schema | None:
    """The schema of the table whose query is calling the reranker, or None if no query is.

    LanceDB gives a reranker only the selected columns, and has no hook that leads to their table.
    So this looks for the query on the call stack.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__") == "lancedb.query":
            table = getattr(frame.f_locals.get("self"), "_table", None)
            if table is not None:
                # An async table's `schema` must be awaited, which a reranker cannot do.
                schema = table._schema_sync() if hasattr(table, "_schema_sync") else table.schema
                return schema if isinstance(schema, pa.Schema) else None
    return None
