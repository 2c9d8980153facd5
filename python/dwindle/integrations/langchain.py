"""For LangChain: a retriever that re-ranks any vector store's hits by decay, and a vector store."""

from collections.abc import Iterable
from typing import Any

from .._errors import invalid_value, missing_extra
from .._inputs.checks import instance
from .._native import whole_number
from .._ranking import Ranking
from .._search.widening import Widening, beats_the_unfetched
from ._common import SCORE

try:
    from langchain_core.callbacks import (
        AsyncCallbackManagerForRetrieverRun,
        CallbackManagerForRetrieverRun,
    )
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables.config import run_in_executor
    from pydantic import ConfigDict, SkipValidation

    from ._reranker import Reranker
    from ._vector_store import DecayVectorStore
except ImportError as error:
    raise missing_extra("langchain", error) from error

__all__ = ["DecayRetriever", "DecayVectorStore"]


class DecayRetriever(Reranker, BaseRetriever):
    """Fetches `fetch_k` documents from a vector store and keeps the `k` that `rank` puts first.

    A drawer's fields come from each document's metadata, and its relevance from the store's
    score. `scores` says whether that is a `"similarity"` or a `"distance"`, which needs a
    `metric`; `"auto"` checks that the scores rise if there is a `metric`, and fall if there is
    none. `search_kwargs` and the keywords of `invoke` reach the store, except `k`, which replaces
    this retriever's. `now` may be a callable, read at each query. With `max_fetch_k`, it fetches
    more, up to that many, until no other document could win or the answers stop growing. The
    results are copies, with `metadata["dwindle_score"]`.

    >>> from langchain_core.embeddings import DeterministicFakeEmbedding
    >>> from langchain_core.vectorstores import InMemoryVectorStore
    >>> dates = [{"created_at": "2024-01-01"}, {"created_at": "2026-01-01"}]
    >>> embedding = DeterministicFakeEmbedding(size=8)
    >>> store = InMemoryVectorStore.from_texts(["tea", "tea"], embedding, dates)
    >>> [best] = DecayRetriever(vectorstore=store, k=1, now="2026-01-02").invoke("tea")
    >>> best.metadata["created_at"]
    '2026-01-01'
    """

    model_config = ConfigDict(extra="forbid")  # LangChain's default hides a misspelt setting

    vectorstore: Any
    k: SkipValidation[int] = 4
    fetch_k: SkipValidation[int] = 100
    max_fetch_k: SkipValidation[int | None] = None
    search_kwargs: SkipValidation[dict[str, Any] | None] = None

    def _check(self) -> None:
        if not hasattr(self.vectorstore, "similarity_search_with_score"):
            problem = "has no similarity_search_with_score; give a vector store, not a retriever"
            raise invalid_value("vectorstore", self.vectorstore, problem)
        whole_number("k", self.k)
        whole_number("fetch_k", self.fetch_k)
        most = self.max_fetch_k
        if most is not None and whole_number("max_fetch_k", most) < self.fetch_k:
            problem = f"is less than fetch_k; give at least {self.fetch_k}"
            raise invalid_value("max_fetch_k", most, problem)
        if self.search_kwargs is not None:
            instance("search_kwargs", self.search_kwargs, dict)
        super()._check()

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        store = self.vectorstore
        retrieval = _Retrieval(self, kwargs)
        for size in retrieval.sizes:
            hits = store.similarity_search_with_score(query, k=size, **retrieval.options)
            if retrieval.take(hits):
                break
        return retrieval.best

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        store = self.vectorstore
        retrieval = _Retrieval(self, kwargs)
        for size in retrieval.sizes:
            options = retrieval.options | {"k": size}
            if hasattr(store, "asimilarity_search_with_score"):
                hits = await store.asimilarity_search_with_score(query, **options)
            else:
                search = store.similarity_search_with_score
                hits = await run_in_executor(None, search, query, **options)
            if retrieval.take(hits):
                break
        return retrieval.best


class _Retrieval:
    """The state of one query. The sync and async methods share it, and only do the fetching."""

    best: list[Document]
    """The best documents of the longest answer so far."""

    def __init__(self, retriever: DecayRetriever, kwargs: dict[str, Any]) -> None:
        self._settings = retriever._settings()
        self._scoring = self._settings.scoring()
        self.options = {**(retriever.search_kwargs or {}), **kwargs}
        """The keywords of the store's search."""
        self._k = whole_number("k", self.options.pop("k", retriever.k))
        first = max(self._k, int(retriever.fetch_k), 1)
        most = max(first, int(retriever.max_fetch_k or 0))
        # FAISS filters only its own `fetch_k` nearest, 20 by default, which may all be others'.
        stored = getattr(getattr(retriever.vectorstore, "index", None), "ntotal", None)
        if isinstance(stored, int):
            self.options.setdefault("fetch_k", max(stored, 1))
            most = min(most, max(stored, 1))  # FAISS allocates room for as many as are asked for
        self._widening = Widening(first, most) if first < most else None
        self.sizes: Iterable[int] = self._widening or (most,)

    def take(self, hits: list[tuple[Document, float]]) -> bool:
        """Rank one answer of the store. Returns True if no more need be fetched."""
        if self._widening and not self._widening.record(len(hits)):
            return False
        metadata = [document.metadata for document, _ in hits]
        scores = [score for _, score in hits]
        rows, blended = self._settings.rank_hits(metadata, scores, self._k, self._scoring)
        self.best = [
            hits[row][0].model_copy(update={"metadata": {**metadata[row], SCORE: score}})
            for row, score in zip(rows.tolist(), blended.tolist(), strict=True)
        ]
        return not self._widening or beats_the_unfetched(
            Ranking(rows, blended), self._k, scores, self._scoring
        )
