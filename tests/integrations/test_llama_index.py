"""`DecayPostprocessor` inside a real LlamaIndex retriever and query engine."""

import asyncio
import copy
import math
import pickle
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import cloudpickle
import numpy as np
import pytest
from dwindle import DecayConfig, InputError, Schema, Tilt, WeightedSum
from dwindle.integrations.llama_index import DecayPostprocessor
from llama_index.core import VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.span_handlers import SimpleSpanHandler
from llama_index.core.llms import MockLLM
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters
from support import refused

NOW = datetime(2026, 6, 1, tzinfo=UTC)
BEST = ["12", "10", "40", "70"]


def at_angle(degrees):
    return [math.cos(math.radians(float(degrees))), math.sin(math.radians(float(degrees)))]


class Angles(BaseEmbedding):
    def _get_query_embedding(self, query):
        return at_angle(query)

    async def _aget_query_embedding(self, query):
        return at_angle(query)

    _get_text_embedding = _get_query_embedding


def note(angle, days, user="ann", **more):
    metadata = {"created_at": (NOW - timedelta(days)).isoformat(), "user": user, **more}
    return TextNode(text=str(angle), embedding=at_angle(angle), metadata=metadata)


def scored(scores, ages):
    return [
        NodeWithScore(node=note(row, days), score=score)
        for row, (score, days) in enumerate(zip(scores, ages, strict=True))
    ]


def texts(nodes):
    return [node.text for node in nodes]


def only(user):
    return MetadataFilters(filters=[MetadataFilter(key="user", value=user)])


@pytest.fixture(scope="module")
def index():
    nodes = [note(10, 900), note(12, 0), note(40, 90), note(70, 0), note(150, 0)]
    nodes += [note(11, 0, expires_at="2026-05-01"), note(1, 0, "bob")]
    return VectorStoreIndex(nodes, embed_model=Angles())


def test_reranks_what_a_retriever_found_and_leaves_it_unchanged(index):
    found = index.as_retriever(similarity_top_k=20, filters=only("ann")).retrieve("0")
    before = copy.deepcopy(found)
    best = DecayPostprocessor(now=NOW).postprocess_nodes(found)
    assert texts(best) == BEST
    expected = [
        at_angle(angle)[0] * (0.95 + 0.05 * importance)
        for angle, importance in [(12, 1), (10, 0.05), (40, 0.5), (70, 1)]
    ]
    assert [node.score for node in best] == pytest.approx(expected, abs=1e-6)
    assert found == before


@pytest.mark.parametrize(("user", "expected"), [("ann", BEST), ("bob", ["1"]), ("nobody", [])])
def test_in_a_query_engine(index, user, expected):
    engine = index.as_query_engine(
        llm=MockLLM(),
        similarity_top_k=20,
        filters=only(user),
        node_postprocessors=[DecayPostprocessor(now=NOW)],
    )
    assert texts(engine.query("0").source_nodes) == expected
    assert texts(asyncio.run(engine.aquery("0")).source_nodes) == expected


def test_nodes_that_all_lack_a_score_rank_by_effective_importance():
    best = DecayPostprocessor(now=NOW).postprocess_nodes(scored([None] * 3, [180, 0, 90]))
    assert [(node.text, node.score) for node in best] == [("1", 1.0), ("2", 0.5), ("0", 0.25)]


def test_zero_is_a_score():
    best = DecayPostprocessor(now=NOW).postprocess_nodes(scored([0.0, 0.0], [90, 0]))
    assert [(node.text, node.score) for node in best] == [("1", 0.0), ("0", 0.0)]


@pytest.mark.parametrize("lacking", ["relevance", "created_at"])
def test_a_node_with_no_score_or_date_is_refused_or_skipped(lacking):
    nodes = scored([0.9, None if lacking == "relevance" else 0.7, 0.5], [0, 0, 0])
    nodes[1].node.metadata.pop(lacking, None)
    with pytest.raises(InputError) as caught:
        DecayPostprocessor().postprocess_nodes(nodes)
    assert (caught.value.argument, caught.value.row) == (lacking, 1)
    skipping = DecayPostprocessor(schema=Schema(missing="skip"))
    assert texts(skipping.postprocess_nodes(nodes)) == ["0", "2"]


def test_settings_reach_rank_and_survive_saving():
    postprocessor = DecayPostprocessor(
        top_k=1,
        now=NOW.isoformat(),
        decay=DecayConfig(half_life_days=10),
        blend=Tilt(1),
        schema=Schema(created_at="creation_date"),
    )
    node = TextNode(text="a", metadata={"creation_date": "2026-05-22"})
    nodes = [NodeWithScore(node=node, score=score) for score in (0.5, 0.25)]
    from_json = DecayPostprocessor.from_json(postprocessor.to_json())
    from_dict = DecayPostprocessor.from_dict(postprocessor.to_dict())
    for each in (postprocessor, pickle.loads(pickle.dumps(postprocessor)), from_dict, from_json):
        assert [best.score for best in each.postprocess_nodes(nodes)] == [0.25]


@pytest.mark.parametrize("setting", [{"top_k": -1}, {"scores": "cosine"}, {"decay": 30}])
def test_a_bad_setting_is_refused_at_once(setting):
    with pytest.raises(InputError) as caught:
        DecayPostprocessor(**setting)
    assert [caught.value.argument] == list(setting)


def dated(*scores):
    return [
        NodeWithScore(node=TextNode(metadata={"created_at": "2026-06-01"}), score=score)
        for score in scores
    ]


def test_json_holds_a_zone_and_a_time():
    schema, now = Schema(tz=ZoneInfo("Asia/Tokyo")), datetime(2026, 8, 30, tzinfo=UTC)
    saved = DecayPostprocessor(schema=schema, now=now, blend=Tilt(1), metric="cosine").to_json()
    loaded = DecayPostprocessor.from_json(saved)
    assert loaded.schema_ == schema
    assert loaded.postprocess_nodes(dated(0.0))[0].score == pytest.approx(2 ** (-90.375 / 90))


@pytest.mark.parametrize("now", [NOW, NOW.date(), NOW.timestamp(), np.datetime64("2026-06-01")])
def test_every_kind_of_setting_survives_saving(now):
    decay = DecayConfig(domain_half_lives={"law": math.inf})
    settings = {"decay": decay, "blend": WeightedSum(), "schema_": Schema(pinned=False, tz="UTC")}
    original = DecayPostprocessor(top_k=np.int64(1), now=now, **settings)
    for loaded in (
        DecayPostprocessor.from_json(original.to_json()),
        DecayPostprocessor.from_dict(original.to_dict()),
        pickle.loads(pickle.dumps(original)),
    ):
        assert {name: getattr(loaded, name) for name in settings} == settings
        assert [hit.score for hit in loaded.postprocess_nodes(dated(1, 0.5))] == [1]


def the_day():
    return NOW


def test_pickling_with_a_callable_now_leaves_the_original_working():
    def score(postprocessor):
        return postprocessor.postprocess_nodes(scored([None], [90]))[0].score

    named, local = DecayPostprocessor(now=the_day), DecayPostprocessor(now=lambda: NOW)
    with pytest.raises((pickle.PicklingError, AttributeError), match="lambda"):
        pickle.dumps(local)
    with refused("now"):
        local.to_json()
    copies = [pickle.dumps(named), cloudpickle.dumps(local)]
    for each in (named, local, copy.deepcopy(local), *map(pickle.loads, copies)):
        assert score(each) == 0.5


def test_it_is_traced_as_other_postprocessors_are(monkeypatch):
    spans = SimpleSpanHandler()
    monkeypatch.setattr(get_dispatcher(), "span_handlers", [spans])
    DecayPostprocessor().postprocess_nodes(dated(0.5))
    assert [span.id_.partition(".")[0] for span in spans.completed_spans] == ["DecayPostprocessor"]
