"""A distance stands in for relevance, by the metric that the caller names."""

import math
import re

import numpy as np
import pytest
from dwindle import DecayConfig, Tilt, WeightedSum, evaluate, rank, score, search, tune
from support import oracle, refused
from support.index_model import filled
from support.tables import NOW, OLD, assert_ranked_as, sample_rows

METRICS = ["cosine", "l2", "squared_l2", "negative_inner_product", "inverse"]
BELOW_ZERO = [OLD | {"id": "far", "d": -0.1}, OLD | {"id": "near", "d": -0.9}]


@pytest.mark.parametrize("metric", METRICS)
def test_each_metric_agrees_with_the_oracle(metric):
    rows = [row | {"distance": abs(row["relevance"]) * 2} for row in sample_rows(700)]
    best = rank(rows, 99, now=NOW, distance="distance", metric=metric, blend=WeightedSum())
    assert_ranked_as(best, oracle.explain(rows, NOW, DecayConfig(), WeightedSum(), metric), 99)


@pytest.mark.parametrize(
    ("metric", "distance_of"),
    [
        ("cosine", lambda a, b: 1 - a @ b),
        ("l2", lambda a, b: np.linalg.norm(a - b, axis=1)),
        ("squared_l2", lambda a, b: ((a - b) ** 2).sum(axis=1)),
        ("negative_inner_product", lambda a, b: -a @ b),
    ],
)
def test_a_metric_gives_the_ranking_of_the_similarities(rng, metric, distance_of):
    vectors = rng.normal(size=(5001, 4))
    query, *_ = vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    table = {"id": np.arange(5001), "created_at": NOW.timestamp() - rng.uniform(0, 3e7, 5001)}
    given = {"distance": distance_of(vectors, query), "metric": metric, "now": NOW}
    expected = {"relevance": vectors @ query, "now": NOW}
    np.testing.assert_allclose(score(table, **given), score(table, **expected), atol=1e-6)
    assert rank(table, **given).ids == rank(table, **expected).ids
    assert filled(table).rerank(table["id"], **given).ids == rank(table, **expected).ids


def test_inverse_allows_for_rounding_below_zero():
    options = {"metric": "inverse", "blend": Tilt(0), "explain": True}
    best = rank([OLD] * 3, distance=[3, -1e-6, 1], **options)
    assert (best.indices.tolist(), best.scores.tolist()) == ([1, 2, 0], [1, 0.5, 0.25])
    assert best.details["relevance"].tolist() == [1, 0.5, 0.25]


CALLS = {
    "rank": rank,
    "score": score,
    "search": lambda rows, **given: search(lambda n: rows, **given),
    "evaluate": lambda rows, **given: evaluate(rows, query="id", label="importance", **given),
    "tune": lambda rows, **given: tune(rows, query="id", label="importance", **given),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_distance_needs_a_metric_that_can_hold_it(call):
    rows = [row | {"importance": 1} for row in BELOW_ZERO]
    with refused("metric", match="required") as caught:
        call(rows, distance="d")
    assert re.findall(r"'(\w+)'", str(caught.value)) == METRICS
    with refused("distance", 0, match="negative_inner_product"):
        call(rows, distance="d", metric="inverse")


def test_distances_below_zero_keep_their_order_under_their_own_metric():
    assert rank(BELOW_ZERO, distance="d", metric="negative_inner_product").ids == ["near", "far"]


def test_a_distance_below_zero_is_found_in_a_row_that_cannot_win(rng):
    distances = rng.random(50_000)
    distances[43_210] = -0.1
    table = {"created_at": np.full(50_000, 1.7e9), "importance": (distances > 0).astype(float)}
    with refused("distance", 43_210):
        rank(table, 1, distance=distances, metric="inverse", blend=Tilt(1))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("bad", [None, math.inf])
def test_a_distance_must_be_a_number(metric, bad):
    with refused("distance", 1):
        rank([OLD] * 3, distance=[1, bad, 3], metric=metric)


@pytest.mark.parametrize(
    "bad",
    [
        {"metric": "cosine"},
        {"metric": "cosine", "relevance": "d"},
        {"metric": "L2", "distance": "d"},
    ],
    ids=str,
)
def test_a_metric_must_be_known_and_have_distances(bad):
    with refused("metric"):
        rank(BELOW_ZERO, **bad)
