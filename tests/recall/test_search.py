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
from support.index_model import DAY, NOW, as_table, at, filled, pick, random_config, random_rows

BLENDS = [
    Tilt(),
    Tilt(0),
    Tilt(0.5),
    Tilt(1),
    WeightedSum(),
    WeightedSum(1, 1, 0),
    WeightedSum(0, 1, 1),
]
METRICS = ["inverse", "cosine", "l2", "squared_l2", "negative_inner_product"]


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
        given = {"distance": "score", "metric": pick(rng, METRICS)}
        scores = np.sort(abs(scores) if given["metric"] == "inverse" else scores)
    rows = [
        row | {"score": score}
        for row, score in zip(random_rows(rng, range(size), [1]), scores.tolist(), strict=True)
    ]
    given |= {"now": at(NOW), "blend": pick(rng, BLENDS)}
    if rows and "last_accessed_at" not in rows[0]:
        given["schema"] = Schema(last_accessed_at=False)
    most, cap = pick(rng, [k, 150, 500, 1000]), pick(rng, [None, None, 40, 99, 300])
    limits = {"max_fetch": most, "exhaustive": cap is None and rng.random() < 0.7}
    if rng.random() < 0.5:
        known, store = rows, Store(rows[:cap], as_table)
        found = search(store, k, decay=decay, **limits, **given)
    else:
        known = [row for row in rows if rng.random() < 0.8]
        store = Store(
            [{"id": row["id"], "score": row["score"]} for row in rows[:cap]],
            pick(rng, [list, iter, pd.DataFrame]),
        )
        found = search(store, k, index=filled(as_table(known), decay), **limits, **given)

    assert k <= store.asked[0] <= store.asked[-1] <= most
    assert all(later >= 2 * earlier for earlier, later in pairwise(store.asked))
    assert found.exact or store.asked[-1] == most or store.asked[-2] >= len(store.hits)
    assert found.indices.tolist() == (found.ids or [])
    considered = (
        known if found.exact else [row for row in known if row["id"] < min(most, cap or most)]
    )
    expected = rank(as_table(considered), k, decay=decay, **given)
    assert (found.ids or [], found.scores.tobytes()) == (
        expected.ids or [],
        expected.scores.tobytes(),
    )
    return "unsure" if not found.exact else "all" if store.asked[-1] > size else "proved"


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
def test_the_result_points_into_the_answer_that_it_ranked(rng, hold):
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


@pytest.mark.parametrize("index", [None, filled(corpus([0] * 3))])
def test_hits_that_only_get_better_are_of_the_other_kind(index):
    with refused("relevance", match="distance="):
        search(Store(corpus([0.1, 0.2, 0.3])), relevance="score", index=index)
    with refused("distance", match="relevance="):
        search(Store(corpus([0.3, 0.2, 0.1])), distance="score", metric="cosine", index=index)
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
        ({"relevance": None, "distance": "d"}, "metric"),
        ({"exhaustive": "yes"}, "exhaustive"),
        ({"group": "ann"}, "group"),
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


@pytest.mark.parametrize("nothing", [[], {"id": [], "meta": []}, pd.DataFrame()], ids=range(3))
@pytest.mark.parametrize("exhaustive", [False, True])
def test_no_hits_are_no_ids_and_prove_nothing_by_themselves(nothing, exhaustive):
    found = search(lambda n: nothing, relevance="score", exhaustive=exhaustive)
    assert (found.ids, found.exact) == ([], exhaustive)


def awaited(fetch, *k, **options):
    async def fetch_later(n):
        return fetch(n)

    return asyncio.run(asearch(fetch_later, *k, **options))


either = pytest.mark.parametrize("find", [search, awaited])
CLOSE = [
    {"id": id, "score": 0.9 - id / 10**5, "created_at": at(NOW - (id != 150) * 900 * DAY)}
    for id in range(200)
]
"""So close that only the last fetch could settle it. The one new drawer, 150, is the best."""
OPTIONS = {"relevance": "score", "now": at(NOW)}


@either
@pytest.mark.parametrize("cap", [40, 99, 100])
def test_a_store_that_stops_early_proves_nothing(find, cap):
    store = Store(CLOSE[:cap])
    found = find(store, 1, **OPTIONS)
    assert (found.ids, found.exact, len(found.candidates)) == ([0], False, cap)
    assert store.asked == [100, 300]
    assert "not proven exact" in repr(found)


@either
def test_it_widens_past_an_answer_that_is_one_short(find):
    found = find(lambda n: CLOSE[1:n], 1, **OPTIONS)
    assert (found.ids, found.exact) == ([150], True)


@either
@pytest.mark.parametrize("exhaustive", [False, True])
@pytest.mark.parametrize("later", [0, 30])
def test_the_longest_answer_is_ranked_and_a_shorter_one_proves_nothing(find, exhaustive, later):
    first = CLOSE[:100]
    found = find(lambda n: first if n <= 100 else CLOSE[:later], exhaustive=exhaustive, **OPTIONS)
    assert (found.ids, found.exact) == (list(range(10)), False)
    assert found.candidates is first


@either
def test_exhaustive_makes_a_short_answer_proof_but_not_a_full_one(find):
    store = Store(CLOSE[:40])
    assert (find(store, exhaustive=True, **OPTIONS).exact, store.asked) == (True, [100])
    assert not find(Store(CLOSE), exhaustive=True, max_fetch=100, **OPTIONS).exact


def test_the_bound_can_hold_on_a_short_answer():
    store = Store(corpus(np.linspace(1, 0, 40)))
    assert (search(store, 3, **OPTIONS).exact, store.asked) == (True, [100])


@either
def test_fetching_every_drawer_of_the_index_is_proof(find):
    store = Store(CLOSE[:40])
    assert (find(store, index=filled(CLOSE[:40]), **OPTIONS).exact, store.asked) == (True, [100])
    # Neither repeats nor unknown ids stand in for the one that is lacking.
    store = Store([CLOSE[0], *CLOSE[:40]])
    assert not find(store, index=filled([*CLOSE[:39], CLOSE[150]]), **OPTIONS).exact


@either
def test_group_keeps_to_one_tenants_drawers(find):
    index = filled([hit | {"group": "ann" if hit["id"] in (3, 5) else "bob"} for hit in CLOSE])
    found = find(Store(CLOSE[:40]), index=index, group="ann", **OPTIONS)
    assert (found.ids, found.indices.tolist(), found.exact) == ([3, 5], [3, 5], True)
    assert found.skipped == 38
    found = find(Store(CLOSE[:40]), 4, index=index, group="bob", **OPTIONS)
    assert (found.ids, found.exact) == ([0, 1, 2, 4], False)
    assert find(Store(CLOSE[:40]), index=index, group="nobody", **OPTIONS).ids == []


@either
@pytest.mark.parametrize("hold", [list, pd.DataFrame, pa.Table.from_pylist])
@pytest.mark.parametrize("has_index", [False, True])
def test_a_drawer_comes_once_at_its_best_score(find, hold, has_index):
    scores = zip("aabbcd", [0.8, 0.9, 0.7, 0.6, 0.5, 0.4], strict=True)
    hits = [{"id": id, "score": score, "created_at": "2026-06-01"} for id, score in scores]
    index = filled(list({hit["id"]: hit for hit in hits}.values())) if has_index else None
    found = find(Store(hits, hold), 3, index=index, explain=True, **OPTIONS)
    assert (found.ids, found.indices.tolist()) == (list("abc"), [1, 2, 4])
    assert (
        found.scores.tolist() == found.details["score"].tolist() == pytest.approx([0.9, 0.7, 0.5])
    )


@pytest.mark.parametrize(
    ("ids", "days", "kept"),
    [
        ([1, 1], ["2026-01-01", "2026-01-02"], 2),
        ([1, 1], ["2026-01-01", 1_767_225_600], 1),
        ([1, "1"], ["2026-01-01"] * 2, 2),
        ([None, None], ["2026-01-01"] * 2, 2),
        ([np.nan, np.nan], ["2026-01-01"] * 2, 2),
        ([b"a", b"a"], ["2026-01-01"] * 2, 1),
        ([[1], [1]], ["2026-01-01"] * 2, 1),
    ],
    ids=str,
)
def test_with_no_index_a_drawer_is_an_id_and_a_creation_time(ids, days, kept):
    hits = {"id": ids, "created_at": days, "score": [1, 1]}
    assert len(search(lambda n: hits, **OPTIONS)) == kept


def test_repeats_do_not_count_towards_the_k_that_a_proof_needs():
    hits = [CLOSE[150] | {"score": 1 - n / 1000} for n in range(150)] + [CLOSE[0] | {"score": 0.5}]
    assert search(Store(hits), 2, **OPTIONS).ids == [150, 0]


def test_a_bad_id_is_reported_at_its_place_among_the_hits():
    hits = [{"id": 1, "score": None}, {"id": 1, "score": 0.5}, {"id": 2.5, "score": 0.4}]
    with refused("ids", 2):
        search(
            lambda n: hits, relevance="score", index=DrawerIndex(), schema=Schema(missing="skip")
        )
