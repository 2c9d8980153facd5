"""A LangChain retriever that re-ranks a vector store's hits by decay."""

from collections.abc import Iterator
from typing import Any

from .._errors import invalid_value, missing_extra
from .._inputs.checks import instance, whole_number
from .._native import read_numbers
from .._recall.widening import beats_the_unfetched, fetch_sizes
from ._common import SCORE, rank_hits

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
except ImportError as error:
    raise missing_extra("langchain", error) from error

__all__ = ["DecayRetriever"]


class DecayRetriever(Reranker, BaseRetriever):
    """Fetches `fetch_k` documents from a vector store and keeps the `k` that `rank` puts first.

    A drawer's fields come from each document's metadata, and its relevance from the store's
    score. `scores` says whether that is a `"similarity"` or a `"distance"`; `"auto"` goes by
    whether the scores fall or rise. `search_kwargs` and the keywords of `invoke` reach the store,
    except `k`, which replaces this retriever's. `now` may be a callable, read at each query.
    A `metric` implies distances. With `max_fetch_k`, it fetches more, up to that many, until no
    other document could win. The results are copies, with `metadata["dwindle_score"]`.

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
        if (
            self.max_fetch_k is not None
            and whole_number("max_fetch_k", self.max_fetch_k) < self.fetch_k
        ):
            raise invalid_value(
                "max_fetch_k",
                self.max_fetch_k,
                f"is less than fetch_k; give at least {self.fetch_k}",
            )
        if self.search_kwargs is not None:
            instance("search_kwargs", self.search_kwargs, dict)
        super()._check()

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        for k, size, options in self._fetches(kwargs):
            best = self._best(
                self.vectorstore.similarity_search_with_score(query, **options), k, size
            )
            if best is not None:
                return best
        raise AssertionError("the last fetch always gives an answer")

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        store = self.vectorstore
        for k, size, options in self._fetches(kwargs):
            if hasattr(store, "asimilarity_search_with_score"):
                hits = await store.asimilarity_search_with_score(query, **options)
            else:
                hits = await run_in_executor(
                    None, store.similarity_search_with_score, query, **options
                )
            if (best := self._best(hits, k, size)) is not None:
                return best
        raise AssertionError("the last fetch always gives an answer")

    def _fetches(self, kwargs: dict[str, Any]) -> Iterator[tuple[int, int | None, dict[str, Any]]]:
        """How many documents to keep, how many to fetch (None for the last time), and the keywords
        of the store's search."""
        options = {**(self.search_kwargs or {}), **kwargs}
        k = whole_number("k", options.get("k", self.k))
        first = max(k, int(self.fetch_k), 1)
        most = max(first, int(self.max_fetch_k or 0))
        # FAISS filters only its own `fetch_k` nearest, 20 by default, which may all be others'.
        stored = getattr(getattr(self.vectorstore, "index", None), "ntotal", None)
        if isinstance(stored, int):
            options.setdefault("fetch_k", max(stored, 1))
            most = min(most, max(stored, 1))  # it allocates all that is asked for
        for size in dict.fromkeys([min(first, most), *fetch_sizes(first, most)]):
            yield k, None if size == most else size, {**options, "k": size}

    def _best(
        self, hits: list[tuple[Document, float]], k: int, asked: int | None
    ) -> list[Document] | None:
        """None if more than `asked` must be fetched."""
        metadata, query = (
            [document.metadata for document, _ in hits],
            self._query([score for _, score in hits]),
        )
        best = rank_hits(query, metadata, k)
        if asked is not None and len(hits) >= asked:
            for name, scores in query.extras.items():
                if not beats_the_unfetched(
                    best, k, name, read_numbers(scores, name), query.scoring
                ):
                    return None
        query.warn()
        return [
            hits[row][0].model_copy(update={"metadata": {**metadata[row], SCORE: score}})
            for row, score in zip(best.indices.tolist(), best.scores.tolist(), strict=True)
        ]
