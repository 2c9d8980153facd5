"""`DecayRanker` in a real Haystack pipeline."""

import asyncio
import math
from dataclasses import replace
from zoneinfo import ZoneInfo

import pytest
from dwindle import DecayConfig, Schema, WeightedSum
from dwindle.integrations.haystack import DecayRanker
from haystack import Document, Pipeline
from haystack.components.retrievers import InMemoryEmbeddingRetriever
from haystack.document_stores.in_memory import InMemoryDocumentStore
from support import refused
from support.tables import NOW, ago

QUERY = {"retriever": {"query_embedding": [1.0, 0.0]}}


def note(name, angle, days, **more):
    return Document(
        content=name,
        embedding=[math.cos(angle), math.sin(angle)],
        meta={"created_at": ago(days).isoformat(), **more},
    )


def pipeline_with(ranker):
    store, pipeline = InMemoryDocumentStore(), Pipeline()
    store.write_documents(
        [
            note("stale", 0.1, 900),
            note("fresh", 0.2, 0),
            note("far", 1, 0),
            note("expired", 0, 0, expires_at="2026-05-01"),
        ]
    )
    pipeline.add_component("retriever", InMemoryEmbeddingRetriever(store))
    pipeline.add_component("ranker", ranker)
    pipeline.connect("retriever.documents", "ranker.documents")
    return pipeline


def contents(result):
    return [document.content for document in result["ranker"]["documents"]]


def test_a_pipeline_reranks():
    pipeline = pipeline_with(DecayRanker(2, now=lambda: NOW))
    assert (
        contents(pipeline.run(QUERY))
        == contents(asyncio.run(pipeline.run_async(QUERY)))
        == ["fresh", "stale"]
    )
    assert contents(pipeline.run(QUERY | {"ranker": {"top_k": 9}})) == ["fresh", "stale", "far"]
    with refused("now"):
        pipeline.get_component("ranker").to_dict()


def test_a_pipeline_is_saved_and_loaded():
    settings = {
        "decay": DecayConfig(domain_half_lives={"law": math.inf}),
        "blend": WeightedSum(),
        "schema": Schema(tz=ZoneInfo("Asia/Tokyo"), pinned=False),
        "scores": "similarity",
    }
    pipeline = pipeline_with(DecayRanker(3, now=NOW, **settings))
    loaded = Pipeline.loads(pipeline.dumps(), allowed_modules=["dwindle.integrations.haystack"])
    assert {name: getattr(loaded.get_component("ranker"), name) for name in settings} == settings
    assert contents(loaded.run(QUERY)) == contents(pipeline.run(QUERY)) == ["fresh", "far", "stale"]


def test_scores_are_distances_under_a_metric_and_the_input_stays():
    documents = [Document(meta={"created_at": NOW}, score=score) for score in (0.75, 0.25)]
    found = DecayRanker(metric="cosine", scores="distance", now=NOW).run(documents)["documents"]
    assert [(hit.id, hit.score) for hit in found] == [
        (documents[1].id, 0.75),
        (documents[0].id, 0.25),
    ]
    assert documents[1].score == 0.25
    assert replace(found[0], score=0.25) == documents[1]


def test_documents_with_no_score_or_no_date():
    ranker = DecayRanker(now=NOW)
    assert [hit.score for hit in ranker.run([note("old", 0, 90)])["documents"]] == pytest.approx(
        [0.5]
    )
    assert ranker.run([]) == {"documents": []}
    with refused("created_at", 1):
        ranker.run([note("old", 0, 90), Document(content="undated")])
