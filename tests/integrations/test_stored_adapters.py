"""Adapters that release 0.1 stored load with the meaning that they had."""

import json
import pickle

import pyarrow as pa
import pytest
from dwindle import Schema
from dwindle.integrations.haystack import DecayRanker
from dwindle.integrations.llama_index import DecayPostprocessor
from haystack import Document
from llama_index.core.schema import NodeWithScore, TextNode
from support import FORMATS, refused

SAVED = json.loads((FORMATS / "adapters_v1.json").read_text())
# One half-life before the samples' `now`, which is noon with no zone, if that is read as UTC.
META = {"created_at": "2026-03-03T12:00Z"}
TILT = pytest.approx(0.975, abs=1e-6)


@pytest.fixture(scope="module")
def pickled():
    return pickle.loads((FORMATS / "pickles_v1_adapters.pickle").read_bytes())


def scores_from(postprocessor, *scores):
    nodes = [NodeWithScore(node=TextNode(metadata=META), score=score) for score in scores]
    return [hit.score for hit in postprocessor.postprocess_nodes(nodes)]


def test_a_postprocessor_with_a_naive_now_and_distances_of_no_metric(pickled):
    saved = SAVED["DecayPostprocessor"]
    loaded = DecayPostprocessor.from_json(json.dumps(saved))
    saved_again = DecayPostprocessor.from_json(loaded.to_json())
    for postprocessor in (loaded, saved_again, pickled["naive now, distances"]):
        assert postprocessor.metric == "inverse"
        best, other = scores_from(postprocessor, 3, 0)
        assert (best, 4 * other) == (TILT, TILT)


def test_a_ranker_with_a_naive_now(pickled):
    loaded = DecayRanker.from_dict(SAVED["DecayRanker"])
    for ranker in (loaded, DecayRanker.from_dict(loaded.to_dict()), pickled["DecayRanker"]):
        assert ranker.scores == "auto"
        assert ranker.run([Document(meta=META, score=1)])["documents"][0].score == TILT


def test_a_reranker_with_a_naive_now(pickled):
    rows = pa.Table.from_pylist([META | {"_score": 1.0}])
    assert pickled["DecayReranker"].rerank_fts("", rows)["_relevance_score"].to_pylist() == [TILT]


def test_a_stored_naive_now_is_in_the_schemas_zone_if_that_has_one():
    saved = SAVED["DecayPostprocessor"] | {"now": "2026-06-01 21:00"}
    saved["schema_"] = saved["schema_"] | {"tz": "Asia/Tokyo"}
    assert scores_from(DecayPostprocessor.from_dict(saved), 0) == [TILT]


def test_settings_that_replace_stored_ones_get_no_such_allowance():
    saved = SAVED["DecayPostprocessor"]
    with refused("now", match="tz="):
        DecayPostprocessor.from_dict(saved, now="2026-06-01 12:00")
    with refused("metric"):
        DecayPostprocessor.from_dict(saved | {"scores": "auto"}, scores="distance")
    replaced = DecayPostprocessor.from_dict(saved, scores="similarity", schema=Schema(tz="UTC"))
    assert scores_from(replaced, 1) == [TILT]


def test_a_postprocessor_whose_configs_have_no_version():
    saved = json.loads((FORMATS / "postprocessor_v1.json").read_text())
    loaded = DecayPostprocessor.from_dict(saved)
    assert (loaded.top_k, loaded.decay.half_life_days, loaded.decay.curve) == (1, 30, "power")
    assert scores_from(loaded, 0.5, 0.25) == [0.5]
