"""`search` is never wrongly sure."""

import asyncio
import pickle
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dwindle import (
    DecayConfig,
    DrawerIndex,
    Ranking,
    Schema,
    Tilt,
    WeightedSum,
    asearch,
    rank,
    search,
)
from support import refused
from support.index_model import NOW, as_table, at, filled, pick, random_config, random_rows

BLENDS = [
    Tilt(),
    Tilt(0),
    Tilt(0.5),
    Tilt(1),
    WeightedSum(),
    WeightedSum(1, 1, 0),
    WeightedSum(0, 1, 1),
]
METRICS = [None, "cosine", "l2", "squared_l2", "negative_inner_product"]


class Store:
    """Hits that are held best first. It notes how many are asked for."""

    def __init__(self, hits, hold=list):
        self.hits, self.hold, self.asked = hits, hold, []

    def __call__(self, n):
        self.asked.append(n)
        return self.hold(self.hits[:n])


def corpus(scores):
    return [
        {"id": id, "score": score, "created_at": at(NOW - id % 700 * 86_400 * 10**6)}
        for id, score in enumerate(scores)
    ]


def check_search(rng):
    size, k, decay = pick(rng, [0, 50, 900, 900]), pick(rng, [1, 3, 10, 60]), random_config(rng)
    scores = pick(
        rng,
        [
            rng.random(size),
            rng.normal(size=size),
            -rng.random(size),
            rng.integers(-2, 9, size) / 8,
            rng.exponential(size=size) ** 3,
        ],
    )
    if rng.random() < 0.5:
        scores, given = np.sort(scores)[::-1], {"relevance": "score"}
    else:
        scores, given = np.sort(scores), {"distance": "score", "metric": pick(rng, METRICS)}
    rows = [
        row | {"score": score}
        for row, score in zip(random_rows(rng, range(size), [1]), scores.tolist(), strict=True)
    ]
    given |= {"now": at(NOW), "blend": pick(rng, BLENDS)}
    most = pick(rng, [k, 150, 500, 1000])
    if rng.random() < 0.5:
        known, store = rows, Store(rows, as_table)
        found = search(store, k, max_fetch=most, decay=decay, **given)
    else:
        known = [row for row in rows if rng.random() < 0.8]
        store = Store(
            [{"id": row["id"], "score": row["score"]} for row in rows],
            pick(rng, [list, iter, pd.DataFrame]),
        )
        found = search(store, k, max_fetch=most, index=filled(as_table(known), decay), **given)

    assert k <= store.asked[0] <= store.asked[-1] <= most
    assert all(later >= 2 * earlier for earlier, later in pairwise(store.asked))
    assert found.exact or store.asked[-1] == most
    assert found.indices.tolist() == (found.ids or [])
    considered = known if found.exact else [row for row in known if row["id"] < most]
    expected = rank(as_table(considered), k, decay=decay, **given)
    assert (found.ids or [], found.scores.tobytes()) == (
        expected.ids or [],
        expected.scores.tobytes(),
    )
    return "unsure" if not found.exact else "all" if store.asked[-1] > size else "proved"


@pytest.mark.filterwarnings("ignore:age_from is")
def test_an_exact_answer_is_that_of_the_whole_corpus():
    outcomes = Counter(check_search(np.random.default_rng(seed)) for seed in range(600))
    assert min(outcomes[outcome] for outcome in ("unsure", "all", "proved")) > 60


def test_the_default_blend_seldom_needs_a_third_fetch(rng):
    vectors = rng.normal(size=(20_000, 64))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    for query in vectors[:20]:
        store = Store(corpus(np.sort(vectors @ query)[:-1001:-1]))
        assert search(store, relevance="score", now=at(NOW)).exact
        assert len(store.asked) <= 2


def test_a_tie_with_the_bound_proves_nothing():
    hits = [{"score": 0.5, "created_at": at(NOW)}] * 2000
    assert not search(Store(hits), relevance="score", now=at(NOW)).exact


@pytest.mark.parametrize("hold", [list, iter, pd.DataFrame, pa.Table.from_pylist])
def test_the_result_points_into_the_last_fetch(rng, hold):
    def shuffled(hits):
        return hold(
            [hits[place] | {"created_at": "2026-01-01"} for place in rng.permutation(len(hits))]
        )

    found = search(Store(corpus(np.linspace(1, 0, 500)), shuffled), relevance="score", explain=True)
    assert isinstance(found, Ranking)
    assert type(found.candidates) is (list if hold is iter else type(hold([])))
    rows = (
        found.candidates.to_pandas()
        if hold == pa.Table.from_pylist
        else pd.DataFrame(found.candidates)
    )
    assert (
        rows["id"][found.indices].tolist()
        == found.ids
        == found.details["id"].tolist()
        == list(range(10))
    )
    again = pickle.loads(pickle.dumps(found))
    assert (again.exact, again.ids, len(again.candidates)) == (True, found.ids, 100)


def test_asearch_awaits():
    store = Store(corpus(np.linspace(1, 0.9, 700)))

    async def fetch(n):
        return store(n)

    found = asyncio.run(asearch(fetch, relevance="score", now=at(NOW)))
    assert found.to_dict() == search(store, relevance="score", now=at(NOW)).to_dict()
    with refused("fetch", match="asearch"):
        search(fetch, relevance="score")
    with refused("fetch", match="dwindle.search"):
        asyncio.run(asearch(store, relevance="score"))


def test_several_fetches_warn_once():
    store = Store([hit | {"expires": None} for hit in corpus([0.5] * 2000)])
    with pytest.warns(SchemaWarning) as caught:
        search(store, relevance="score")
    assert (len(store.asked), len(caught)) == (3, 1)


@pytest.mark.parametrize("index", [None, filled(corpus([0] * 3))])
def test_hits_that_only_get_better_are_of_the_other_kind(index):
    with refused("relevance", match="distance="):
        search(Store(corpus([0.1, 0.2, 0.3])), relevance="score", index=index)
    with refused("distance", match="relevance="):
        search(Store(corpus([0.3, 0.2, 0.1])), distance="score", index=index)
    assert len(search(Store(corpus([0.1, 0.2])), relevance="score", index=index)) == 2


@pytest.mark.parametrize("index", [None, filled(corpus([0] * 3))])
def test_a_hit_with_no_score(index):
    store = Store(corpus([0.9, None, 0.7]))
    with refused("relevance", 1):
        search(store, relevance="score", index=index)
    found = search(store, relevance="score", index=index, schema=Schema(missing="skip"))
    assert (found.ids, found.indices.tolist(), found.skipped) == ([0, 2], [0, 2], 1)


@pytest.mark.parametrize(
    ("given", "argument"),
    [
        ({"relevance": None}, "relevance"),
        ({"relevance": [1]}, "relevance"),
        ({"distance": "d"}, "distance"),
        ({"metric": "cosine"}, "metric"),
        ({"k": 20, "max_fetch": 19}, "max_fetch"),
        ({"k": -1}, "k"),
        ({"index": DrawerIndex(), "decay": DecayConfig()}, "decay"),
        ({"index": []}, "index"),
        ({"now": "soon"}, "now"),
    ],
    ids=str,
)
def test_a_bad_argument_fails_before_any_fetch(given, argument):
    with refused(argument):
        search(pytest.fail, **{"relevance": "score"} | given)


def test_an_error_from_fetch_passes_through():
    with pytest.raises(ZeroDivisionError):
        search(lambda n: n / 0, relevance="score")


def test_no_hits_are_no_ids():
    found = search(lambda n: [], relevance="score")
    assert (found.ids, found.exact) == ([], True)


def test_a_bad_id_is_reported_at_its_place_among_the_hits():
    hits = [{"id": 1, "score": None}, {"id": 1, "score": 0.5}, {"id": 2.5, "score": 0.4}]
    with refused("ids", 2):
        search(
            lambda n: hits, relevance="score", index=DrawerIndex(), schema=Schema(missing="skip")
        )
