"""Seeded embeddings and text with the structure of real ones.

The constants were fitted to 20,000 English sentences under all-MiniLM-L6-v2. There, cosines had a
mean of 0.09 and a deviation of 0.09, a query's tenth best was 0.54, and the first 10 and 100
principal axes held 24% and 75% of the variance.
"""

import numpy as np

ROWS_PER_TOPIC = 40
VOCABULARY = 30_000
_AT_ONCE = 50_000


def embeddings(rows, dimensions=384, mean_cosine=0.09):
    """Unit vectors in topics, and 50 queries that are drawn as they are."""
    rng, total = np.random.default_rng(0), rows + 50
    rotation = np.linalg.qr(rng.standard_normal((dimensions, dimensions)))[0].astype(np.float32)
    place = np.arange(dimensions) * 384 / dimensions
    spread = np.sqrt(np.exp(-place / 170) / (place + 4) ** 0.65).astype(np.float32)
    spread /= np.linalg.norm(spread)
    topics = rng.standard_normal((total // ROWS_PER_TOPIC + 1, dimensions), np.float32)
    vectors = np.empty((total, dimensions), np.float32)
    for start in range(0, total, _AT_ONCE):
        part = vectors[start : start + _AT_ONCE]
        own = rng.standard_normal(part.shape, np.float32)
        own += 0.9 * topics[rng.integers(0, len(topics), len(part))]
        own *= spread
        own *= np.sqrt(1 - mean_cosine) / np.linalg.norm(own, axis=1, keepdims=True)
        own[:, -1] += np.sqrt(mean_cosine)
        np.matmul(own, rotation, out=part)
        part /= np.linalg.norm(part, axis=1, keepdims=True)
    return vectors[:rows], vectors[rows:]


def unstructured(rows, dimensions):
    """Unit vectors with no favoured direction, and 50 queries. No bound prunes these well."""
    vectors = np.random.default_rng(0).standard_normal((rows + 50, dimensions), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors[:rows], vectors[rows:]


def sentences(rows, words, seed=0):
    """Made-up words, as frequent as Zipf's law has those of English."""
    letters = np.random.default_rng(0).choice(list("bcdfghjklmnpqrtvwxz"), (VOCABULARY, 6))
    vocabulary = np.array(["".join(word) for word in letters], object)
    shares = 1 / np.arange(2, VOCABULARY + 2)
    drawn = np.random.default_rng(seed).choice(VOCABULARY, (rows, words), p=shares / shares.sum())
    return [" ".join(row) for row in vocabulary[drawn].tolist()]
