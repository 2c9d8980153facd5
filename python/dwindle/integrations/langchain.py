"""A LangChain retriever that re-ranks a vector store's hits by decay."""

from typing import Any

from .._config import instance
from .._errors import refuse
from ._common import SCORE, missing_extra

try:
    from langchain_core.callbacks import (
        AsyncCallbackManagerForRetrieverRun,
        CallbackManagerForRetrieverRun,
    )
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables.config import run_in_executor
    from pydantic import ConfigDict, SkipValidation

    from ._reranker import Reranker, count
except ImportError as error:
    raise missing_extra("langchain", error) from error

__all__ = ["DecayRetriever"]


class DecayRetriever(Reranker, BaseRetriever):
    """Fetches `fetch_k` documents from a vector store and keeps the `k` that `rank` puts first.

    A drawer's fields come from each document's metadata, and its relevance from the store's
    score. `scores` says whether that is a `"similarity"` or a `"distance"`; `"auto"` goes by
    whether the scores fall or rise. `search_kwargs` and the keywords of `invoke` reach the store,
    except `k`, which replaces this retriever's. `now` may be a callable, read at each query.
    The results are copies, with their score in `metadata["dwindle_score"]`.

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
    search_kwargs: SkipValidation[dict[str, Any] | None] = None

    def _check(self) -> None:
        if not hasattr(self.vectorstore, "similarity_search_with_score"):
            problem = "has no similarity_search_with_score; give a vector store, not a retriever"
            raise refuse("vectorstore", self.vectorstore, problem)
        count("k", self.k)
        count("fetch_k", self.fetch_k)
        if self.search_kwargs is not None:
            instance("search_kwargs", self.search_kwargs, dict)
        super()._check()

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        k, options = self._plan(kwargs)
        return self._best(self.vectorstore.similarity_search_with_score(query, **options), k)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        k, options = self._plan(kwargs)
        store = self.vectorstore
        if hasattr(store, "asimilarity_search_with_score"):
            hits = await store.asimilarity_search_with_score(query, **options)
        else:
            hits = await run_in_executor(None, store.similarity_search_with_score, query, **options)
        return self._best(hits, k)

    def _plan(self, kwargs: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        """How many documents to keep, and the keywords of the store's search."""
        options = {**(self.search_kwargs or {}), **kwargs}
        k = count("k", options.get("k", self.k))
        options["k"] = max(k, int(self.fetch_k), 1)
        # FAISS filters only its own `fetch_k` nearest, 20 by default, which may all be others'.
        stored = getattr(getattr(self.vectorstore, "index", None), "ntotal", None)
        if isinstance(stored, int):
            options["k"] = min(options["k"], max(stored, 1))  # it allocates all that is asked for
            options.setdefault("fetch_k", max(stored, 1))
        return k, options

    def _best(self, hits: list[tuple[Document, float]], k: int) -> list[Document]:
        metadata = [document.metadata for document, _ in hits]
        best = self._rank(metadata, [value for _, value in hits], k)
        return [
            hits[row][0].model_copy(update={"metadata": {**metadata[row], SCORE: score}})
            for row, score in zip(best.indices.tolist(), best.scores.tolist(), strict=True)
        ]
