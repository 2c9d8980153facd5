"""A tenant's memories, with text and vectors, and queries for them."""

import itertools
from contextlib import contextmanager

import numpy as np

import dwindle
from harness import corpus, data
from harness.answers import same_values
from harness.data import NOW

K = 10
BLENDS = {"default": dwindle.Tilt(), "Tilt(1)": dwindle.Tilt(1)}


class Memories:
    """With no `mean_cosine`, the vectors have no structure: each number is drawn on its own."""

    def __init__(self, rows, dimensions=384, mean_cosine=0.09, groups=1):
        if mean_cosine is None:
            self.vectors, self.queries = corpus.unstructured(rows, dimensions)
        else:
            self.vectors, self.queries = corpus.embeddings(rows, dimensions, mean_cosine)
        self.groups = np.random.default_rng(1).integers(0, groups, rows)
        self.table = data.table(rows) | {"id": np.arange(rows), "group": self.groups}
        self.texts = corpus.sentences(rows, 15)
        self.questions = corpus.sentences(50, 10, seed=1)
        self.importance = dwindle.score(self.table, now=NOW)

    def whole(self):
        return self.table | {"vector": self.vectors, "content": self.texts}

    @contextmanager
    def stored(self, path, **more_columns):
        with dwindle.DrawerStore(path) as store:
            store.add(self.whole() | more_columns)
            yield store
        path.unlink()


def in_rotation(search, *queries):
    """`search` of each query in turn."""
    arguments = itertools.cycle(zip(*queries, strict=True))
    return lambda: search(*next(arguments))


def best_of(scores):
    best = np.argpartition(scores, -K)[-K:]
    return np.sort(scores[best])[::-1]


def usual_cosine(query, sum_of_vectors, count):
    """What dwindle measures each cosine from."""
    return np.float32(min(0.9, query @ sum_of_vectors / (count + 8)))


def same_scores(ours, theirs):
    same_values(ours.scores, theirs)
