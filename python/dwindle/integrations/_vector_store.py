"""LangChain's `VectorStore`, over one tenant of a `DrawerStore`. `langchain.py` exports it."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Self, TypeVar

from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import VectorStore

from .._errors import InputError, invalid_value
from .._inputs.checks import instance, number
from .._inputs.times import read_now, to_datetime
from .._kernels.blends import Blend, Tilt, WeightedSum
from .._store.group_view import GroupView
from .._store.store import DrawerStore
from .._table.schema import Schema
from ._common import Now
from ._documents import Documents
from ._over_a_store import in_callers_terms

T = TypeVar("T")


class DecayVectorStore(VectorStore):
    """A vector store whose search is a `recall`: by meaning and words, blended with decay.

    `store` is a `GroupView`, or a `DrawerStore` with no groups, and it must have `embed`. A
    `created_at`, `importance`, `expires_at` or `pinned` in a document's metadata, as `schema` names
    and reads them, is also the drawer's. A search's `filter` is the store's `where`, and its other
    keywords go to `recall`. `now` may be a callable, read at each call.

    >>> from langchain_core.embeddings import DeterministicFakeEmbedding
    >>> store = DrawerStore(":memory:", embed=DeterministicFakeEmbedding(size=8))
    >>> notes = DecayVectorStore(store.group("ann"), now="2026-01-02")
    >>> dates = [{"created_at": "2024-01-01"}, {"created_at": "2026-01-01"}]
    >>> notes.add_texts(["tea", "tea"], dates, ids=["old", "new"])
    ['old', 'new']
    >>> notes.as_retriever().invoke("tea")[0].id
    'new'
    """

    def __init__(
        self,
        store: GroupView | DrawerStore,
        *,
        blend: Blend = Tilt(),
        schema: Schema = Schema(),
        now: Now = None,
    ) -> None:
        self.store = instance("store", store, GroupView, DrawerStore)
        """The view or the store that holds the documents."""
        embedder = (store._store if isinstance(store, GroupView) else store)._embedder
        if embedder is None:
            raise InputError("store", "has no model; open it with DrawerStore(path, embed=...)")
        if isinstance(store, DrawerStore) and store.groups():
            raise InputError("store", "has groups; give one tenant's part, store.group(name)")
        self._embed = embedder.given
        self._blend = instance("blend", blend, Tilt, WeightedSum)
        self._schema = instance("schema", schema, Schema)
        self._documents = Documents(store, schema)
        self._now = now
        if not callable(now):
            self._read_now()

    @property
    def embeddings(self) -> Embeddings | None:
        """The store's `embed`, if it is one of LangChain's."""
        return self._embed if isinstance(self._embed, Embeddings) else None

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        embedding: Embeddings,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        path: str | os.PathLike[str] = ":memory:",
        **settings: Any,
    ) -> Self:
        """Add texts to the store at `path`, or to one in memory. `settings` are the class's."""
        store = DrawerStore(path, embed=embedding)
        try:
            vector_store = cls(store, **settings)
            vector_store.add_texts(texts, metadatas, ids=ids)
        except BaseException:
            store.close()
            raise
        return vector_store

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: Sequence[str | None] | None = None,
        batch_size: int | None = None,
        **unknown: Any,
    ) -> list[str]:
        """Store texts in one write, and return their ids. An id that is there is replaced.

        LangChain's `index` passes a `batch_size`, which changes nothing.
        """
        _refuse(unknown)
        texts = _listed("texts", texts)
        metadatas = _one_for_each(texts, "metadatas", metadatas, {})
        # LangChain's own stores take an empty id for none.
        names = [None if id == "" else id for id in _one_for_each(texts, "ids", ids, None)]
        return self._documents.put(texts, metadatas, names, self._read_now())

    def add_documents(self, documents: list[Document], **options: Any) -> list[str]:
        """As `add_texts`. A document keeps its own id, unless `ids` gives it another."""
        documents = _listed("documents", documents)
        for document in documents:
            instance("documents", document, Document)
        if options.get("ids") is None:
            options["ids"] = [document.id for document in documents]
        texts = [document.page_content for document in documents]
        return self.add_texts(texts, [document.metadata for document in documents], **options)

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        """The documents that are there, in the order of `ids` and each once."""
        ids = _listed("ids", ids)
        found = self._documents.find(ids)
        names = [name for name in dict.fromkeys(ids) if name in found]
        return [self._documents.to_document(found[name][0]) for name in names]

    def delete(
        self,
        ids: list[str] | None = None,
        *,
        earlier: Literal["remove", "restore"] | None = None,
        **unknown: Any,
    ) -> bool:
        """Remove documents. `earlier` is that of the store's `remove`."""
        if ids is None:
            advice = "list the documents to delete, or call the store's remove_group for them all"
            raise InputError("ids", f"is required; {advice}")
        _refuse(unknown)
        ids = _listed("ids", ids)
        found = self._documents.find(ids)
        drawers = [(row, drawer) for row, name in enumerate(ids) for drawer in found.get(name, ())]
        with in_callers_terms({}, [row for row, _ in drawers]):
            self.store.remove([drawer.id for _, drawer in drawers], earlier=earlier)
        return True

    def similarity_search_with_score(
        self, query: str, k: int = 4, filter: Mapping[str, Any] | None = None, **options: Any
    ) -> list[tuple[Document, float]]:
        """The best `k` documents with the scores of `recall`, where higher is better."""
        return self._recall(instance("query", query, str), k, filter, options)

    def similarity_search(
        self, query: str, k: int = 4, filter: Mapping[str, Any] | None = None, **options: Any
    ) -> list[Document]:
        """The best `k` documents."""
        return _documents_of(self.similarity_search_with_score(query, k, filter, **options))

    def similarity_search_by_vector(
        self,
        embedding: list[float],
        k: int = 4,
        filter: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> list[Document]:
        """The best `k` documents by meaning and decay, with no words."""
        return _documents_of(self._recall(None, k, filter, options | {"vector": embedding}))

    def max_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **options: Any
    ) -> list[Document]:
        """A `recall` with a `diversity` of `1 - lambda_mult`. That needs no `fetch_k`."""
        return self.similarity_search(query, k, diversity=_diversity(lambda_mult), **options)

    def max_marginal_relevance_search_by_vector(
        self,
        embedding: list[float],
        k: int = 4,
        fetch_k: int = 20,
        lambda_mult: float = 0.5,
        **options: Any,
    ) -> list[Document]:
        """The same, by meaning alone."""
        diversity = _diversity(lambda_mult)
        return self.similarity_search_by_vector(embedding, k, diversity=diversity, **options)

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        return lambda score: min(max(score, 0.0), 1.0)

    def _recall(
        self, text: str | None, k: int, where: Mapping[str, Any] | None, options: dict[str, Any]
    ) -> list[tuple[Document, float]]:
        settings: dict[str, Any] = {"blend": self._blend}
        if options.get("as_of") is None:
            settings["now"] = self._read_now()
        with in_callers_terms({"where": "filter"}):
            found = self.store.recall(text, k, where=where, **(settings | options))
        documents = map(self._documents.to_document, found.drawers)
        return list(zip(documents, found.scores.tolist(), strict=True))

    def _read_now(self) -> datetime:
        now = self._now() if callable(self._now) else self._now
        return to_datetime(read_now(now, self._schema._times))


def _listed(argument: str, values: Iterable[T]) -> list[T]:
    # One text would pass for a list of its letters.
    if isinstance(values, str | Mapping | Document) or not isinstance(values, Iterable):
        raise invalid_value(argument, values, "is not a list; give one, even of one item")
    return list(values)


def _one_for_each(texts: list[str], argument: str, values: Any, default: object) -> list[Any]:
    listed = [] if values is None else _listed(argument, values)
    if listed and len(listed) != len(texts):
        problem = f"has {len(listed)} items for {len(texts)} texts; give one for each text"
        raise InputError(argument, problem)
    return listed or [default] * len(texts)


def _refuse(unknown: dict[str, Any]) -> None:
    """LangChain's signatures take any keyword, which would hide one such as `namespace=`."""
    for keyword in unknown:
        raise InputError(keyword, "is not an argument of this call; leave it out")


def _diversity(lambda_mult: float) -> float:
    return 1 - number("lambda_mult", lambda_mult, 0, 1)


def _documents_of(hits: list[tuple[Document, float]]) -> list[Document]:
    return [document for document, _ in hits]
