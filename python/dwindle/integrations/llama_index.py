"""A LlamaIndex postprocessor that re-ranks retrieved nodes by decay."""

import inspect
import json
from collections.abc import Callable
from typing import Any, Self, TypeVar

from .._errors import missing_extra
from .._native import whole_number
from ._common import read_saved

try:
    from llama_index.core.postprocessor.types import BaseNodePostprocessor
    from llama_index.core.schema import NodeWithScore, QueryBundle
    from pydantic import SkipValidation

    from ._reranker import Reranker
except ImportError as error:
    raise missing_extra("llama-index", error) from error

__all__ = ["DecayPostprocessor"]

_Method = TypeVar("_Method", bound=Callable[..., Any])


def _with_signature(method: _Method) -> _Method:
    """Cache a method's signature. LlamaIndex's tracing asks for it at every call, and working it
    out takes longer than the ranking."""
    vars(method)["__signature__"] = inspect.signature(method)
    return method


class DecayPostprocessor(Reranker, BaseNodePostprocessor):
    """Keeps the `top_k` nodes that `rank` puts first, each with its score from `rank`.

    A drawer's fields come from each node's metadata, and its relevance from the node's score.
    `scores` says whether that is a `"similarity"` or a `"distance"`, which needs a `metric`;
    `"auto"` checks that the scores rise if there is a `metric`, and fall if there is none. Nodes
    that all lack a score rank by effective importance. `now` may be a callable, read at each query.
    The nodes passed in keep their own scores.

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
        settings = {
            "schema" if name == "schema_" else name: value
            for name, value in [*data.items(), *kwargs.items()]
        }
        return super().from_dict(read_saved(settings, given=kwargs))

    def to_json(self, **kwargs: Any) -> str:
        """`to_dict` as strict JSON. A zone is its name, and `now` is text."""
        data = self.to_dict(**kwargs)
        settings = self._settings().to_dict()
        settings["schema_"] = settings["schema"]
        return json.dumps({name: settings.get(name, value) for name, value in data.items()})

    def __getstate__(self) -> dict[str, Any]:
        """LlamaIndex's `__getstate__` deletes any field that cannot be pickled, even from the live
        object. Losing a callable `now` would change results, so it runs on a copy without `now`."""
        state = super(DecayPostprocessor, self.model_copy(update={"now": None})).__getstate__()
        state["__dict__"]["now"] = self.now
        return state

    def _check(self) -> None:
        self.top_k = whole_number("top_k", self.top_k)  # NumPy's integers cannot be saved
        super()._check()

    @_with_signature
    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        metadata = [hit.node.metadata for hit in nodes]
        scores = [hit.score for hit in nodes]
        settings = self._settings()
        rows, blended = settings.rank_hits(metadata, scores, self.top_k, settings.scoring())
        return [
            NodeWithScore(node=nodes[row].node, score=score)
            for row, score in zip(rows.tolist(), blended.tolist(), strict=True)
        ]
