"""Real embeddings, kept on disk so that a second run, or one that was stopped, repeats no work."""

import sqlite3
import sys
from contextlib import closing
from functools import cached_property

import numpy as np

# What each model was trained to see before a question, and before a document.
PREFIXES = {
    "sentence-transformers/all-MiniLM-L6-v2": ("", ""),
    "intfloat/e5-small-v2": ("query: ", "passage: "),
}
TEXTS_PER_COMMIT = 128


class Model:
    def __init__(self, name, cache_folder):
        self.name = name
        self.short_name = name.rpartition("/")[2]
        self.question_prefix, self.document_prefix = PREFIXES[name]
        cache_folder.mkdir(parents=True, exist_ok=True)
        self.cache = cache_folder / f"{self.short_name}.sqlite"

    def of_questions(self, texts):
        return self._vectors([self.question_prefix + text for text in texts])

    def of_documents(self, texts):
        return self._vectors([self.document_prefix + text for text in texts])

    @cached_property
    def _encoder(self):
        # The import takes seconds, which a run from the cache is spared.
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(self.name)

    def _vectors(self, texts):
        """Each text's vector, with a length of 1."""
        with closing(sqlite3.connect(self.cache)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)")

            def cached(text):
                return cache.execute("SELECT vector FROM vectors WHERE text = ?", [text]).fetchone()

            # Texts of like length need the least padding.
            missing = sorted({text for text in texts if cached(text) is None}, key=len)
            if missing:
                print(f"{self.short_name}: embedding {len(missing)} texts", file=sys.stderr)
            for start in range(0, len(missing), TEXTS_PER_COMMIT):
                batch = missing[start : start + TEXTS_PER_COMMIT]
                vectors = np.float32(self._encoder.encode(batch, normalize_embeddings=True))
                rows = zip(batch, map(np.ndarray.tobytes, vectors), strict=True)
                with cache:
                    cache.executemany("INSERT INTO vectors VALUES (?, ?)", rows)
            return np.array([np.frombuffer(cached(text)[0], np.float32) for text in texts])
