"""Calls the model that a store was given as `embed`, always outside the store's locks.

Rust decides which rows need a vector (`drawers/embedding.rs`), and whether the model is the store's
own (`drawers/model.rs`).
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeAlias

from .. import _native
from .._errors import InputError, invalid_value
from .._inputs.columns import to_objects
from .progress import Progress

# Hosted models take at least this many texts in one request, and Ctrl-C is heard between batches.
_TEXTS_PER_BATCH = 64


class Embeddings(Protocol):
    """As LangChain's are."""

    def embed_documents(self, texts: list[str], /) -> Any: ...

    def embed_query(self, text: str, /) -> Any: ...


Embed: TypeAlias = Callable[[list[str]], Any] | Embeddings


class Embedder:
    def __init__(self, embed: Any) -> None:
        self.given = embed
        self._of_documents: Callable[[list[str]], Any]
        self._of_queries: Callable[[list[str]], Any]
        if hasattr(embed, "embed_documents") and hasattr(embed, "embed_query"):
            self._of_documents = embed.embed_documents
            self._of_queries = lambda texts: [embed.embed_query(text) for text in texts]
        elif inspect.iscoroutinefunction(embed):
            raise invalid_value("embed", embed, "is async; give a plain function that waits for it")
        elif hasattr(embed, "encode") and hasattr(embed, "forward"):
            # A SentenceTransformer can be called, but with tokens and not with texts.
            raise InputError("embed", "is a whole model; give its method, as in embed=model.encode")
        elif callable(embed):
            self._of_documents = self._of_queries = embed
        else:
            advice = "give a function from a list of texts to their vectors, such as model.encode"
            raise invalid_value("embed", embed, f"cannot be called; {advice}")
        self._model: _native.Model | None = None

    def write(
        self,
        store: _native.Store,
        new: _native.NewDrawers,
        attempt: Callable[[_native.PendingVectors], int | None],
    ) -> int:
        """Embeds what each attempt at a write asks for, until one asks for nothing."""
        pending = _native.PendingVectors(self._model)
        while (written := attempt(pending)) is None:
            pending.model = self.checked_model(store)
            total = len(pending)
            with Progress(total) as progress:
                while texts := pending.next_texts(new, _TEXTS_PER_BATCH):
                    pending.take(self._embed(self._of_documents, texts))
                    progress.show(total - len(pending))
        return written

    def query(self, store: _native.Store, text: str) -> tuple[Any, _native.Model]:
        """A query's vector, and the model that made it, which recall checks against the file."""
        model = self._model or self.checked_model(store)
        return self._embed(self._of_queries, [text]).first(), model

    def checked_model(self, store: _native.Store) -> _native.Model:
        """Refuses a model that did not make the store's vectors."""
        if self._model is None:
            self._model = _native.Model(self._embed(self._of_documents, [_native.Model.SENTENCE]))
        if (samples := store.check_model(self._model)) is not None:
            self._model.check_samples(samples, self._embed(self._of_documents, samples.contents))
        return self._model

    def _embed(self, embed: Callable[[list[str]], Any], texts: list[str]) -> _native.Embeddings:
        count = len(texts)
        answer = embed(texts) if texts else []
        if isinstance(answer, Iterator):
            answer = list(answer)
        advice = "it must give one vector for each text, as a list of vectors or a 2-D array"
        try:
            vectors = to_objects(answer, "vector")
        except InputError:
            raise InputError("embed", f"gave a {type(answer).__name__}; {advice}") from None
        if len(answer) != count:
            raise InputError("embed", f"gave {len(answer)} rows for {count} texts; {advice}")
        return _native.Embeddings(vectors, count, self._model)
