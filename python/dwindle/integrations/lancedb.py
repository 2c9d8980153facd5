"""A LanceDB reranker that orders a query's rows by decay."""

import inspect
from typing import Any

from .._errors import InputError, missing_extra
from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import DecayConfig
from .._table.names import spellings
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


class DecayReranker(Reranker):  # type: ignore[misc]
    """Orders the rows of a vector, full-text or hybrid query as `rank` does.

    A drawer's fields come from the table's columns, and its score goes to `_relevance_score`.
    A vector query needs the `metric` of its `_distance`. A hybrid query's relevance is reciprocal
    rank fusion, with K = 60. LanceDB applies `limit` before it reranks, so ask for more rows than
    you keep. `now` may be a callable.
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
            best, _ = settings.rank(rows, scores, len(rows))
            rows, ranked = rows.take(best.indices), best.scores.tolist()
        stale = [name for name in rows.column_names if name in ("_distance", "_score", _SCORE)]
        return rows.drop_columns(stale).append_column(_SCORE, pa.array(ranked, pa.float32()))

    def _require_expiry(self, rows: pa.Table) -> None:
        """A `select` that leaves out `expires_at` would serve expired rows."""
        if self.schema.expires_at is not None or spellings("expires_at", rows.column_names):
            return
        for name in spellings("expires_at", _columns_of_table(self)):
            advice = f"select {name!r} too, or pass Schema(expires_at=False) to serve expired rows"
            raise InputError("expires_at", f"is in the table, but was not selected; {advice}")


def _columns_of_table(reranker: Reranker) -> list[str]:
    """LanceDB hands a reranker only the selected columns, so this asks the query that called it.
    An async query cannot be asked, and shows none."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        query = (
            frame.f_locals.get("self")
            if frame.f_globals.get("__name__") == "lancedb.query"
            else None
        )
        if getattr(query, "_reranker", None) is reranker:
            schema = getattr(getattr(query, "_table", None), "schema", None)
            return list(schema.names) if isinstance(schema, pa.Schema) else []
    return []
