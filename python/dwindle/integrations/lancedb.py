"""A LanceDB reranker that orders a query's rows by decay."""

import math

from .._errors import missing_extra
from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import DecayConfig
from .._table.schema import Schema
from ._common import Now, Settings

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
    `metric` says what a vector query's `_distance` is. A hybrid query's relevance is reciprocal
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
        self.decay, self.blend, self.schema, self.metric, self.now = (
            decay,
            blend,
            schema,
            metric,
            now,
        )
        self._settings().check()

    def rerank_vector(self, query: str | None, vector_results: pa.Table) -> pa.Table:
        """LanceDB calls this for a vector query."""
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

    def _settings(self) -> Settings:
        return Settings(self.decay, self.blend, self.schema, self.metric, self.now)

    def _reordered(self, rows: pa.Table, scores: str) -> pa.Table:
        ranked = []
        if len(rows):
            query = self._settings().query(scores, scores == "_distance")
            best = query.rank(rows, len(rows), -math.inf, False)
            query.warn()
            rows, ranked = rows.take(best.indices), best.scores.tolist()
        stale = [name for name in rows.column_names if name in ("_distance", "_score", _SCORE)]
        return rows.drop_columns(stale).append_column(_SCORE, pa.array(ranked, pa.float32()))
