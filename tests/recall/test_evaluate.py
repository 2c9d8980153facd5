"""`evaluate` against scikit-learn, `rank`, and every order of the rows that tie."""

import math
import uuid
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from dwindle import Schema, Tilt, WeightedSum, evaluate, rank, score, tune
from sklearn.metrics import ndcg_score
from support import refused
from support.index_model import DAY, NOW, as_table, at, pick, random_config, random_rows
from support.logs import AS_THEN, NAMES, generated


def dcg(gains):
    return np.asarray(gains) @ (1 / np.log2(np.arange(len(gains)) + 2))


def measures_of(ranked, labels, k):
    """nDCG, recall and reciprocal rank, of labels in one order."""
    hits = np.asarray(ranked[:k]) > 0
    first = 1 / (1 + hits.argmax()) if hits.any() else 0
    return dcg(ranked[:k]) / dcg(np.sort(labels)[::-1][:k]), hits.sum() / (labels > 0).sum(), first


def mean_over_orders(levels, labels, k):
    """The same, for runs of labels that tie, by counting."""
    levels = [level for level in levels if len(level)]
    gains = [level.mean() for level in levels for _ in level][:k]
    hits = [(level > 0).mean() for level in levels for _ in level][:k]
    first = above = 0
    for level in levels:
        if relevant := int((level > 0).sum()):
            orders = math.comb(len(level), relevant)
            for place in range(min(len(level), k - above)):
                first += (
                    math.comb(len(level) - place - 1, relevant - 1) / orders / (above + place + 1)
                )
            break
        above += len(level)
    return dcg(gains) / dcg(np.sort(labels)[::-1][:k]), sum(hits) / (labels > 0).sum(), first


def one_query(labels, scores, **more):
    same = {"query": [1] * len(labels), "created_at": ["2026-01-01"] * len(labels)}
    return same | {"label": list(labels), "relevance": list(scores)} | more


def means(found):
    return found.ndcg, found.recall, found.mrr


@pytest.mark.parametrize("seed", range(40))
def test_each_query_is_ranked_as_rank_would(seed):
    rng = np.random.default_rng(seed)
    size, k = pick(rng, [60, 2500]), pick(rng, [1, 5, 10, 1000])
    log = pd.DataFrame(as_table(random_rows(rng, range(size), [1])))
    log["query"] = pick(rng, [str, int])(1) * rng.integers(1, pick(rng, [3, 40]), size).astype(
        object
    )
    log["label"] = rng.choice([0, 0, 0, 1, 2.5], size)
    log["value"] = pick(rng, [rng.normal(size=size), rng.integers(0, 3, size) / 2])
    options = {
        "now": at(NOW),
        "decay": random_config(rng),
        "blend": pick(rng, [Tilt(), Tilt(1), Tilt(0), WeightedSum()]),
    }
    options |= pick(
        rng,
        [
            {"relevance": "value"},
            {"distance": "value", "metric": "cosine"},
            {"distance": "value", "metric": "l2"},
        ],
    )
    options["schema"] = Schema(
        tz="UTC", last_accessed_at=None if "last_accessed_at" in log else False
    )

    expected = []
    for query, rows in log.groupby("query", sort=False):
        labels = rows["label"].to_numpy()
        if labels.any():
            # Two rows are level if only their positions separate them, so reversing swaps them.
            order = rank(rows, size, **options).indices
            reverse = len(rows) - 1 - rank(rows[::-1], size, **options).indices
            places = pd.Index(reverse).get_indexer(order)
            is_closed = np.maximum.accumulate(places) == np.arange(len(order))
            levels = np.split(labels[order], np.flatnonzero(is_closed)[:-1] + 1)
            expected.append((query, *mean_over_orders(levels, labels, k)))
    queries, *measures = zip(*expected, strict=True)
    found = evaluate(log, k, query="query", label="label", **options)
    assert (found.queries, found.per_query["query"].tolist()) == (len(queries), list(queries))
    for name, values in zip(["ndcg", "recall", "mrr"], measures, strict=True):
        np.testing.assert_allclose(found.per_query[name], values, atol=1e-7)
        assert getattr(found, name) == pytest.approx(np.mean(values))


@pytest.mark.parametrize("k", [3, 10, 30])
def test_ndcg_is_that_of_scikit_learn(rng, k):
    log = generated(rng, 50).assign(label=rng.integers(0, 4, 1500))
    scores = score(log, now=at(NOW), relevance="relevance").reshape(50, 30)
    expected = ndcg_score(log["label"].to_numpy().reshape(50, 30), scores, k=k)
    assert evaluate(log, k, **AS_THEN).ndcg == pytest.approx(expected)


def test_each_query_has_its_own_now():
    def row(query, label, relevance, created, asked, **more):
        return {
            "query": query,
            "label": label,
            "relevance": relevance,
            "created_at": at(NOW + created * DAY),
            "asked_at": at(NOW + asked * DAY),
            **more,
        }

    log = [
        row("a", 0, 0.9, 5, 0),
        row("a", 1, 0.5, 0, 0),
        row("b", 1, 0.9, 5, 0),
        row("b", 0, 0.5, 0, 0),
    ]
    log += [
        row("c", True, 0.9, 0, 9, expires_at=at(NOW + DAY)),
        row("d", "true", 0.9, 0, 0, expires_at=at(NOW + DAY)),
    ]
    found = evaluate(log, **AS_THEN)
    assert (found.per_query["query"].tolist(), found.per_query["mrr"].tolist()) == (
        list("acd"),
        [1, 0, 1],
    )
    assert "3 queries" in repr(found)
    with refused("asked_at", 6):
        evaluate([*log, row("a", 0, 0.5, 0, 1)], **AS_THEN)
    leaking = [*log, row("a", 0, 0.5, 0, 0, last_accessed_at=at(NOW + DAY))]
    with refused("last_accessed_at", 6, r"Schema\(last_accessed_at=False, access_count=False\)"):
        evaluate(leaking, **AS_THEN)
    assert (
        evaluate(
            leaking, **AS_THEN, schema=Schema(last_accessed_at=False, access_count=False)
        ).queries
        == 3
    )


def test_bad_logs(rng):
    log = generated(rng, 20)
    for column, value in [
        ("label", np.inf),
        ("label", None),
        ("query", None),
        ("relevance", np.inf),
        ("created_at", None),
        ("asked_at", None),
    ]:
        spoilt = log.astype({column: object})
        spoilt.loc[44, column] = value
        with refused(column, 44):
            evaluate(spoilt, **AS_THEN)
    with refused("label"):
        evaluate(log.assign(label=0), **NAMES)
    with refused("candidates", match="20"):
        tune(log[30:], **NAMES)
    with refused("measure"):
        tune(log, **NAMES, measure="map")
    with refused("k"):
        evaluate(log, 0, **NAMES)


def test_a_null_label_is_refused_unless_its_row_came_later(rng):
    log = generated(rng, 3).astype({"label": object})
    log.loc[4, "label"] = None
    with refused("label", 4, match="False or 0"):
        evaluate(log, **AS_THEN)
    log.loc[4, "created_at"] = log.loc[4, "asked_at"] + pd.Timedelta(days=1)
    assert evaluate(log, **AS_THEN).ndcg == evaluate(log.drop(4), **AS_THEN).ndcg


def test_queries_named_by_64_bit_hashes_come_back_whole():
    names = [2**63 + 1, 2**63 + 3, 1]
    log = [{"query": name, "label": 1, "relevance": 1, "created_at": at(NOW)} for name in names]
    assert evaluate(log, **NAMES).per_query["query"].tolist() == names


@pytest.mark.parametrize("labels", [[10, 5, 1, 0, 0], [0, 0, 1, 5, 10]])
def test_rows_that_all_tie(labels):
    assert evaluate(one_query(labels, [0.5] * 5), **NAMES).ndcg == pytest.approx(0.690979, abs=1e-6)


@pytest.mark.parametrize("seed", range(30))
def test_ties_count_as_the_mean_over_every_order(seed):
    rng = np.random.default_rng(seed)
    labels, scores = np.append(rng.choice([0, 0, 1, 3], 5), 2), rng.integers(0, 3, 6)
    k = int(rng.integers(1, 8))
    orders = [
        list(order) for order in permutations(range(6)) if (np.diff(scores[list(order)]) <= 0).all()
    ]
    expected = np.mean([measures_of(labels[order], labels, k) for order in orders], axis=0)
    assert means(evaluate(one_query(labels, scores), k, **NAMES)) == pytest.approx(expected)


@pytest.mark.parametrize("share", [0.05, 0.6])
def test_the_order_of_rows_changes_no_bit(rng, share):
    log = generated(rng, 40).round({"relevance": 1})
    log["query"] //= 4
    log["created_at"] = log["created_at"].dt.floor("60D")
    log["label"] = rng.random(1200) * (rng.random(1200) < share)
    found = [evaluate(log.sample(frac=1, random_state=rng), 25, **AS_THEN) for _ in range(5)]
    assert len(set(map(means, found))) == 1


def test_a_label_below_zero_counts_as_zero():
    log = one_query([-2, 1, -0.5, 2], [4, 3, 2, 1])
    assert means(evaluate(log, **NAMES)) == means(evaluate(log | {"label": [0, 1, 0, 2]}, **NAMES))
    with refused("label", match="no row as relevant"):
        evaluate(log | {"label": [-2] * 4}, **NAMES)


@pytest.mark.parametrize("hold", [dict, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("missing", ["raise", "skip"])
@pytest.mark.parametrize(
    "scores", [{"relevance": "relevance"}, {"distance": "relevance", "metric": "inverse"}]
)
def test_a_row_with_no_score_is_never_ranked_and_is_a_miss_if_relevant(hold, missing, scores):
    log = one_query([1, 0, 1, 3], [None, None, 0.5, None], query=[1, 1, 1, 2])
    log |= {"created_at": [None, "2026-01-01", "2026-01-01", None], "importance": [None, 1, 1, 1]}
    found = evaluate(
        hold(log), query="query", label="label", schema=Schema(missing=missing), **scores
    )
    assert found.per_query["ndcg"].tolist() == pytest.approx([1 / dcg([1, 1]), 0])
    assert (found.per_query["recall"].tolist(), found.per_query["mrr"].tolist()) == (
        [0.5, 0],
        [1, 0],
    )


@pytest.mark.parametrize(
    "name",
    [
        int,
        str,
        lambda n: uuid.UUID(int=n),
        lambda n: bytes([n]),
        lambda n: ("doc", n),
        lambda n: [n],
    ],
    ids=["int", "str", "UUID", "bytes", "tuple", "list"],
)
@pytest.mark.parametrize(
    "hold", [dict, pd.DataFrame, lambda log: pd.DataFrame(log).to_dict("records")]
)
def test_an_id_twice_in_one_query_is_refused(name, hold):
    ids = pd.Series([name(1), name(2), name(1), None, None, name(2)], dtype=object)
    log = one_query([1] * 6, range(6), id=ids, query=[1, 1, 2, 1, 1, 2])
    assert evaluate(hold(log), **NAMES).queries == 2
    for call in (evaluate, tune):
        with refused("id", 5, match="twice"):
            call(hold(log | {"query": [1, 1, 2, 1, 1, 1]}), **NAMES)


def test_bytes_that_polars_holds_are_ids_too():
    with refused("id", 1, match="twice"):
        evaluate(pl.DataFrame(one_query([1, 1], [2, 1], id=[b"a", b"a"])), **NAMES)
