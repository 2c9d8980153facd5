"""A Haystack component that re-ranks retrieved documents by decay."""

from dataclasses import replace
from typing import Any, Self

from .._errors import missing_extra
from .._inputs.checks import whole_number
from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import DecayConfig
from .._table.schema import Schema
from ._common import Now, Settings, given_scores, rank_hits, read_configs

try:
    from haystack import Document, component, default_from_dict, default_to_dict
except ImportError as error:
    raise missing_extra("haystack", error) from error

__all__ = ["DecayRanker"]


@component
class DecayRanker:
    """Keeps the `top_k` documents that `rank` puts first, as copies with their scores from `rank`.

    A drawer's fields come from each document's `meta`, and its relevance from its `score`, which
    with a `metric` is a distance. Documents that all lack a score rank by effective importance.
    `now` may be a callable, read at each run, but such a ranker cannot be saved.

    >>> old = Document(content="old", meta={"created_at": "2024-01-01"}, score=0.81)
    >>> new = Document(content="new", meta={"created_at": "2026-01-01"}, score=0.80)
    >>> [hit.content for hit in DecayRanker(now="2026-01-02").run([old, new])["documents"]]
    ['new', 'old']
    """

    def __init__(
        self,
        top_k: int = 10,
        *,
        decay: DecayConfig = DecayConfig(),
        blend: Blend = Tilt(),
        schema: Schema = Schema(),
        metric: Metric | None = None,
        now: Now = None,
    ) -> None:
        self.top_k = whole_number("top_k", top_k)
        self.decay, self.blend, self.schema, self.metric, self.now = (
            decay,
            blend,
            schema,
            metric,
            now,
        )
        self._settings().check()

    @component.output_types(documents=list[Document])
    def run(self, documents: list[Document], top_k: int | None = None) -> dict[str, list[Document]]:
        """The best documents, under `"documents"`. `top_k` replaces the ranker's own."""
        k = self.top_k if top_k is None else whole_number("top_k", top_k)
        scores = given_scores([document.score for document in documents])
        query = self._settings().query(scores, self.metric is not None)
        best = rank_hits(query, [document.meta for document in documents], k)
        query.warn()
        return {"documents": [replace(documents[hit.position], score=hit.score) for hit in best]}

    def to_dict(self) -> dict[str, Any]:
        """The ranker as Haystack saves components."""
        return default_to_dict(self, top_k=self.top_k, **self._settings().to_dict())

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """The ranker that `to_dict` described."""
        settings = read_configs(data.get("init_parameters", {}))
        return default_from_dict(cls, {**data, "init_parameters": settings})

    def _settings(self) -> Settings:
        return Settings(self.decay, self.blend, self.schema, self.metric, self.now)
