"""What the LangChain, LlamaIndex and Haystack adapters share: how they read hits and scores."""

import math
from types import SimpleNamespace

import haystack
import numpy as np
import pytest
from dwindle import DecayConfig, Schema, Tilt, rank
from dwindle.integrations.haystack import DecayRanker
from dwindle.integrations.langchain import DecayRetriever
from dwindle.integrations.llama_index import DecayPostprocessor
from langchain_core.documents import Document
from llama_index.core.schema import NodeWithScore, TextNode
from support import each, refused
from support.tables import EVERY_FIELD, NOW, ago, outcome, sample_rows


def langchain(hits, settings, assigned):
    found = [(Document(str(row), metadata=meta), score) for row, meta, score in hits]
    store = SimpleNamespace(similarity_search_with_score=lambda query, k: found)
    adapter = assigned(DecayRetriever(vectorstore=store, k=99, **settings))
    return [(hit.page_content, hit.metadata["dwindle_score"]) for hit in adapter.invoke("")]


def llama_index(hits, settings, assigned):
    found = [
        NodeWithScore(node=TextNode(text=str(row), metadata=meta), score=score)
        for row, meta, score in hits
    ]
    adapter = assigned(DecayPostprocessor(top_k=99, **settings))
    return [(hit.text, hit.score) for hit in adapter.postprocess_nodes(found)]


def haystack_(hits, settings, assigned):
    found = [haystack.Document(f"{row}", meta=meta, score=score) for row, meta, score in hits]
    adapter = assigned(DecayRanker(99, **settings))
    return [(hit.id, hit.score) for hit in adapter.run(found)["documents"]]


@pytest.fixture(params=[langchain, llama_index, haystack_])
def rerank(request):
    """Gives each winner's place among the hits, and its score. `later` are settings to assign."""

    def rerank(scores, metadata=None, /, later=(), **settings):
        def assigned(adapter):
            for name in later:
                setattr(adapter, name, later[name])
            return adapter

        metadata = metadata or [{"created_at": NOW}] * len(scores)
        hits = list(zip(range(len(scores)), metadata, scores, strict=True))
        found = request.param(hits, {"now": NOW} | settings, assigned)
        return {int(row): score for row, score in found}

    return rerank


def test_scores_that_rise_need_a_metric(rerank):
    for scores in ([0.25, 0.75], [0.25, 0.25, 0.75], [-0.9, -0.1]):
        with refused("metric", match=r'scores="similarity".*metric="cosine"'):
            rerank(scores)
    assert list(rerank([0.25, 0.75], metric="cosine").items()) == [(0, 0.75), (1, 0.25)]
    assert list(rerank([0.25, 0.75], scores="similarity").items()) == [(1, 0.75), (0, 0.25)]
    assert rerank([0, 3], metric="inverse") == {0: 1, 1: 0.25}


def test_scores_that_fall_refuse_a_metric(rerank):
    with refused("metric", match=r'scores="distance".*leave metric out'):
        rerank([0.75, 0.25], metric="cosine")
    assert list(rerank([0.75, 0.25]).items()) == [(0, 0.75), (1, 0.25)]
    told = rerank([0.75, 0.25], scores="distance", metric="cosine")
    assert list(told.items()) == [(1, 0.75), (0, 0.25)]


def test_scores_that_rise_and_fall_need_to_be_told(rerank):
    for metric in (None, "inverse"):
        with refused("scores", 3, match=r'scores="similarity".*scores="distance"'):
            rerank([1, 1, 3, 2], metric=metric)
    assert list(rerank([1, 3, 2], scores="similarity")) == [1, 2, 0]
    assert list(rerank([1, 3, 2], scores="distance", metric="inverse")) == [0, 2, 1]


@pytest.mark.parametrize("metric", [None, "cosine"])
@pytest.mark.parametrize("score", [0.0, 0.5, 2.0, None])
def test_equal_scores_or_none_leave_the_order_to_decay(rerank, metric, score):
    dates = [{"created_at": ago(days)} for days in (50, 1, 2000, 900)]
    assert list(rerank([score] * 4, dates, metric=metric)) == [1, 0, 3, 2]
    assert rerank([], metric=metric) == {}


@pytest.mark.parametrize(
    "settings", [{"scores": "distance"}, {"scores": "similarity", "metric": "l2"}]
)
def test_scores_and_metric_must_agree(rerank, settings):
    with refused("metric"):
        rerank([], **settings)
    with refused("metric"):
        rerank([0.25, 0.75], later=settings)


def test_a_time_with_no_zone_needs_tz(rerank):
    naive, tokyo = [{"created_at": "2026-06-01 09:00"}], Schema(tz="Asia/Tokyo")
    with refused("now", match="tz="):
        rerank([], now="2026-08-30 09:00")
    with refused("created_at", 0, match="tz="):
        rerank([1.0], naive)
    assert rerank([1.0], naive, now="2026-08-30 09:00", schema=tokyo, blend=Tilt(1)) == {0: 0.5}


def test_hits_that_all_lack_a_date_are_skipped_once_it_is_named(rerank):
    undated = [{"source": "a"}, {"source": "b"}]
    with refused("created_at", match="created_at="):
        rerank([0.9, 0.8], undated, schema=Schema(missing="skip"))
    assert rerank([0.9, 0.8], undated, schema=Schema(created_at="created_at", missing="skip")) == {}


def test_a_hit_whose_metadata_are_all_null_is_no_blank_line(rerank):
    with refused("created_at", 1):
        rerank(
            [0.9, 0.8], [{"created_at": NOW, "source": "a"}, {"created_at": None, "source": None}]
        )


def changed(row, **cells):
    return lambda rows: [cell | cells if at == row else cell for at, cell in enumerate(rows)]


def renamed(old, new):
    return lambda rows: [{new if key == old else key: row[key] for key in row} for row in rows]


HITS = {
    "alike": list,
    "sparse": lambda rows: [{k: v for k, v in row.items() if v is not None} for row in rows],
    "nested": lambda rows: [{"created_at": NOW, "meta": row} for row in rows],
    "another spelling": renamed("expires_at", "ExpiresAt"),
    "a look-alike": renamed("expires_at", "valid_to"),
    "a look-alike that may not matter": renamed("domain", "category"),
    "a missing value": changed(7, importance=None),
    "a bad value": changed(9, importance=7),
    "both": lambda rows: changed(9, importance=7)(changed(7, created_at=None)(rows)),
}
SCHEMAS = [
    Schema(),
    Schema(missing="skip"),
    Schema(root="meta"),
    Schema(expires_at="valid_to", pinned=False),
    Schema(importance="meta.importance"),
]


@each("change", HITS)
def test_hits_are_ranked_or_refused_as_by_rank(rerank, change):
    rows, scores = change(sample_rows(20)), np.linspace(0.9, -0.1, 20).tolist()
    for schema in SCHEMAS:
        for decay in (DecayConfig(), EVERY_FIELD):
            settings = {"schema": schema, "decay": decay, "blend": Tilt(0.8), "now": NOW}

            def ranked(settings=settings):
                return [(hit[0], hit[2]) for hit in rank(rows, 99, relevance=scores, **settings)]

            def reranked(settings=settings):
                return list(rerank(scores, rows, **settings).items())

            assert outcome(reranked) == outcome(ranked)


@pytest.mark.parametrize("score", [None, math.nan])
def test_a_missing_score_is_refused_or_skipped(rerank, score):
    with refused("relevance", 0):
        rerank([score, 0.9, 0.5])
    assert list(rerank([score, 0.9, 0.5], schema=Schema(missing="skip"))) == [1, 2]
