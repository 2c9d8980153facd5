"""A LlamaIndex postprocessor that re-ranks retrieved nodes by decay."""

from typing import Any, Self

from .._kernels.blends import Tilt, WeightedSum
from .._kernels.decay import DecayConfig
from .._table.schema import Schema
from ._common import missing_extra

try:
    from llama_index.core.postprocessor.types import BaseNodePostprocessor
    from llama_index.core.schema import NodeWithScore, QueryBundle
    from pydantic import SkipValidation

    from ._reranker import Reranker, count
except ImportError as error:
    raise missing_extra("llama-index", error) from error

__all__ = ["DecayPostprocessor"]


class DecayPostprocessor(Reranker, BaseNodePostprocessor):
    """Keeps the `top_k` nodes that `rank` puts first, each with its score from `rank`.

    A drawer's fields come from each node's metadata, and its relevance from the node's score.
    `scores` says whether that is a `"similarity"` or a `"distance"`; `"auto"` goes by whether the
    scores fall or rise. Nodes that all lack a score rank by effective importance. `now` may be a
    callable, read at each query. The nodes passed in keep their own scores.

    >>> from llama_index.core.schema import TextNode
    >>> old = TextNode(text="old", metadata={"created_at": "2024-01-01"})
    >>> new = TextNode(text="new", metadata={"created_at": "2026-01-01"})
    >>> found = [NodeWithScore(node=old, score=0.81), NodeWithScore(node=new, score=0.80)]
    >>> [hit.text for hit in DecayPostprocessor(now="2026-01-02").postprocess_nodes(found)]
    ['new', 'old']
    """

    top_k: SkipValidation[int] = 4

    @classmethod
    def class_name(cls) -> str:
        """The name that LlamaIndex knows this component by."""
        return "DecayPostprocessor"

    @classmethod
    def from_dict(cls, data: dict[str, Any], **kwargs: Any) -> Self:
        """The postprocessor that `to_dict` describes, with `kwargs` replacing its settings."""
        settings = {**data, **kwargs}
        if "schema" in settings:
            settings["schema_"] = settings.pop("schema")
        for name, kind in {"decay": DecayConfig, "blend": WeightedSum, "schema_": Schema}.items():
            if isinstance(fields := settings.get(name), dict):
                settings[name] = (Tilt if "weight" in fields else kind)(**fields)
        return super().from_dict(settings)

    def _check(self) -> None:
        count("top_k", self.top_k)
        super()._check()

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        metadata = [hit.node.metadata for hit in nodes]
        best = self._rank(metadata, [hit.score for hit in nodes], self.top_k)
        return [
            NodeWithScore(node=nodes[row].node, score=score)
            for row, score in zip(best.indices.tolist(), best.scores.tolist(), strict=True)
        ]
