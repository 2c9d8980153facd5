"""A Haystack component that re-ranks retrieved documents by decay."""

import copy
from typing import Any, Self

from .._errors import missing_extra
from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import DecayConfig
from .._native import whole_number
from .._table.schema import Schema
from ._common import Now, Scores, Settings, read_saved

try:
    from haystack import Document, component, default_from_dict, default_to_dict
except ImportError as error:
    raise missing_extra("haystack", error) from error

__all__ = ["DecayRanker"]


@component
class DecayRanker:
    """Keeps the `top_k` documents that `rank` puts first, as copies with their scores from `rank`.

    A drawer's fields come from each document's `meta`, and its relevance from its `score`.
    `scores` says whether that is a `"similarity"` or a `"distance"`, which needs a `metric`;
    `"auto"` checks that the scores rise if there is a `metric`, and fall if there is none.
    Documents that all lack a score rank by effective importance. `now` may be a callable, read at
    each run, but such a ranker cannot be saved.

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
        scores: Scores = "auto",
    ) -> None:
        self.top_k = whole_number("top_k", top_k)
        self.decay = decay
        self.blend = blend
        self.schema = schema
        self.metric = metric
        self.now = now
        self.scores = scores
        self._settings().check()

    @component.output_types(documents=list[Document])
    def run(self, documents: list[Document], top_k: int | None = None) -> dict[str, list[Document]]:
        """The best documents, under `"documents"`. `top_k` replaces the ranker's own."""
        k = self.top_k if top_k is None else whole_number("top_k", top_k)
        metadata = [hit.meta for hit in documents]
        scores = [hit.score for hit in documents]
        settings = self._settings()
        rows, blended = settings.rank_hits(metadata, scores, k, settings.scoring())
        best = [copy.copy(documents[row]) for row in rows.tolist()]
        # `dataclasses.replace` would take longer than the ranking, and plain assignment warns.
        for document, score in zip(best, blended.tolist(), strict=True):
            vars(document)["score"] = score
        return {"documents": best}

    def to_dict(self) -> dict[str, Any]:
        """The ranker as Haystack saves components."""
        return default_to_dict(self, top_k=self.top_k, **self._settings().to_dict())

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """The ranker that `to_dict` described."""
        settings = read_saved(data.get("init_parameters", {}))
        return default_from_dict(cls, {**data, "init_parameters": settings})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(read_saved({"scores": "auto"} | state))

    def _settings(self) -> Settings:
        return Settings(self.decay, self.blend, self.schema, self.metric, self.now, self.scores)
