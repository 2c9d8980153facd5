"""Calls so small that overhead is everything."""

import subprocess
import sys
from datetime import UTC, datetime
from functools import partial
from math import log2
from statistics import median

import numpy as np
import pytest

import dwindle
from harness import contenders, data
from harness.answers import same_values
from harness.data import DAY, HALF_LIFE, NOW
from harness.labels import OURS

PYTHON = "plain Python"


# Conditional expressions, because calls to min and max are slower.
def effective_importance(base, age, boost):
    value = base * 2.0 ** (-age / 90.0) + (boost if boost < 0.3 else 0.3)
    return 0.05 if value < 0.05 else 1.0 if value > 1.0 else value


def confidence(source, confirmations, contributors, age, has_ref):
    value = (0.8, 0.7, 0.6, 0.5, 0.1)[source] * log2(confirmations + 2) * 2.0 ** (-age / 90.0)
    value *= (1 if contributors < 1 else 3 if contributors > 3 else contributors) / 3
    value *= 1.5 if has_ref else 1.0
    return 1.0 if value > 1.0 else value


def subjective_value(amount, delay, rate):
    return amount / (1.0 + rate * delay)


SCALARS = {
    "exponential": (effective_importance, (0.8, 30.0, 0.1)),
    "confidence": (confidence, (2, 3, 2, 30.0, True)),
    "discount": (subjective_value, (100.0, 30.0, 0.05)),
}


@pytest.mark.parametrize("job", SCALARS)
def bench_scalar(race, job):
    """One number"""
    plain, arguments = SCALARS[job]
    field = {OURS: partial(contenders.kernel(job), *arguments), PYTHON: partial(plain, *arguments)}
    race(f"one call of {plain.__name__}", field, same_values)


def search_hits(rows):
    """Each hit's id, importance, Unix time and similarity."""
    table = data.table(rows, "s")
    similarity = np.random.default_rng(1).random(rows)
    columns = table["importance"], table["created_at"].astype(float), similarity
    return list(zip(range(rows), *(column.tolist() for column in columns), strict=True))


@pytest.mark.headline
def bench_dict_hits(race):
    """Re-ranking dicts"""
    now = datetime.fromtimestamp(NOW, UTC)
    hits = [
        {
            "id": id,
            "importance": importance,
            "created_at": datetime.fromtimestamp(created, UTC).isoformat(),
            "similarity": similarity,
        }
        for id, importance, created, similarity in search_hits(100)
    ]

    def score(hit):
        seconds = (now - datetime.fromisoformat(hit["created_at"])).total_seconds()
        value = hit["importance"] * 2.0 ** (seconds * rate)
        return hit["similarity"] * (0.95 + 0.05 * (value if value > 0.05 else 0.05))

    def agree(ours, theirs):
        assert ours.ids == [hit["id"] for hit in theirs]

    rate = -1 / (HALF_LIFE * DAY)
    field = {
        OURS: lambda: dwindle.rank(hits, 10, now=now, relevance="similarity"),
        PYTHON: lambda: sorted(hits, key=score, reverse=True)[:10],
    }
    race("top 10 of 100 dicts with ISO times", field, agree)


KEPT_EACH_HOUR = 0.5 ** (1 / (24 * HALF_LIFE))
PLAIN_SUM = dwindle.WeightedSum(relevance=1, recency=1, importance=0)


def langchain(hits):
    from langchain_classic.retrievers import TimeWeightedVectorStoreRetriever
    from langchain_core.documents import Document

    def documents():
        shift = datetime.now().timestamp() - NOW  # LangChain reads the clock itself
        return [
            Document("", metadata={"buffer_idx": id, "last_accessed_at": at + shift})
            for id, _, at, _ in hits
        ]

    # It stamps the winners in its memory stream. A second set takes that, so each call is the same.
    found, similarity = documents(), [hit[-1] for hit in hits]
    for document in found:
        at = document.metadata["last_accessed_at"]
        document.metadata["last_accessed_at"] = datetime.fromtimestamp(at)
    retriever = TimeWeightedVectorStoreRetriever.model_construct(
        memory_stream=documents(), decay_rate=1 - KEPT_EACH_HOUR, k=4
    )
    scored = dict(enumerate(zip(found, similarity, strict=True)))
    schema = dwindle.Schema(created_at="last_accessed_at", tz=datetime.now().astimezone().tzinfo)

    def ours():
        rows = [document.metadata for document in found]
        best = dwindle.rank(rows, 4, relevance=similarity, blend=PLAIN_SUM, schema=schema)
        return [found[position] for position in best.indices.tolist()]

    return ours, partial(retriever._get_rescored_docs, scored)


def llama_index(hits):
    from llama_index.core.postprocessor import TimeWeightedPostprocessor
    from llama_index.core.schema import NodeWithScore, TextNode

    from dwindle.integrations.llama_index import DecayPostprocessor

    nodes = [
        NodeWithScore(node=TextNode(metadata={"buffer_idx": id, "created_at": at}), score=score)
        for id, _, at, score in sorted(hits, key=lambda hit: -hit[-1])
    ]
    ours = DecayPostprocessor(top_k=4, blend=PLAIN_SUM, now=NOW)
    theirs = TimeWeightedPostprocessor(
        top_k=4,
        time_decay=1 - KEPT_EACH_HOUR,
        last_accessed_key="created_at",
        time_access_refresh=False,
        now=NOW,
    )
    return partial(ours.postprocess_nodes, nodes), partial(theirs.postprocess_nodes, nodes)


FRAMEWORKS = {"LangChain": langchain, "LlamaIndex": llama_index}


@pytest.mark.parametrize("rows", [10, 100, 1000])
@pytest.mark.parametrize("framework", FRAMEWORKS)
def bench_rerankers(race, framework, rows):
    """The frameworks' time-weighted rerankers

    Similarity plus recency, from the framework's own objects, without the vector search.
    LangChain's rescoring step runs against `rank`, and LlamaIndex's postprocessor against
    `DecayPostprocessor`.
    """

    def agree(*answers):
        ours, theirs = ([hit.metadata["buffer_idx"] for hit in answer] for answer in answers)
        assert ours == theirs

    ours, theirs = FRAMEWORKS[framework](search_hits(rows))
    race(f"top 4 of {rows:,} {framework} hits", {OURS: ours, "the framework": theirs}, agree)


IMPORTS = """
from time import perf_counter as clock
start = clock(); import numpy; between = clock(); import dwindle
print(between - start, clock() - between)
"""


def bench_import(race):
    """Importing

    What `import dwindle` adds once NumPy is loaded, in new processes.
    """

    def imports():
        outputs = [subprocess.check_output([sys.executable, "-c", IMPORTS]) for _ in range(15)]
        return zip(*(map(float, output.split()) for output in outputs), strict=True)

    numpy, ours = map(median, race.once(imports))
    race.record("import", {OURS: ours, "NumPy": numpy})
