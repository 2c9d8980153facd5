"""`evaluate` against scikit-learn and `rank`, and the honesty of `tune`."""

import sys

import numpy as np
import pandas as pd
import pytest
from dwindle import DecayConfig, Schema, Tilt, WeightedSum, evaluate, rank, score, tune
from scipy import stats
from sklearn.metrics import ndcg_score
from support import refused
from support.index_model import DAY, NOW, as_table, at, pick, random_config, random_rows

NAMES = {"query": "query", "label": "label", "relevance": "relevance"}
AS_THEN = NAMES | {"asked_at": "asked_at"}


def generated(rng, queries, truth=Tilt(0.5)):  # noqa: B008
    """Thirty candidates for each query. The best by `truth`, with noise, are relevant."""
    rows = 30 * queries
    log = pd.DataFrame({"query": np.arange(rows) // 30, "relevance": rng.uniform(0.5, 1, rows)})
    log["asked_at"] = pd.to_datetime(NOW, unit="us", utc=True)
    log["created_at"] = log["asked_at"] - pd.to_timedelta(rng.exponential(40, rows), "D")
    worth = score(log, now=at(NOW), relevance="relevance", decay=DecayConfig(14), blend=truth)
    log["label"] = (
        pd.Series(worth + rng.normal(0, 0.03, rows)).groupby(log["query"]).rank(ascending=False)
        <= 3
    )
    return log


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
        rng, [{"relevance": "value"}, {"distance": "value"}, {"distance": "value", "metric": "l2"}]
    )
    options["schema"] = Schema() if "last_accessed_at" in log else Schema(last_accessed_at=False)

    expected = []
    for query, rows in log.groupby("query", sort=False):
        labels = rows["label"].to_numpy()
        if labels.any():
            gains = labels[rank(rows, k, **options).indices]
            dcg, ideal = (
                found @ (1 / np.log2(np.arange(len(found)) + 2))
                for found in (gains, np.sort(labels)[::-1][:k])
            )
            first = 1 / (1 + np.argmax(gains > 0)) if gains.any() else 0
            expected.append((query, dcg / ideal, (gains > 0).sum() / (labels > 0).sum(), first))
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
        ("label", -1),
        ("label", None),
        ("query", None),
        ("relevance", None),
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


@pytest.mark.parametrize("measure", ["ndcg", "recall", "mrr"])
def test_tune_finds_the_settings_behind_the_labels(rng, measure, set_threads):
    log, given = generated(rng, 300), DecayConfig(floor=0.01)
    tuned = tune(log, 3, **AS_THEN, decay=given, blend=WeightedSum(1, 0, 0), measure=measure)
    assert tuned.improved
    assert 7 <= tuned.decay.half_life_days <= 30
    assert (tuned.decay.floor, 0.3 <= tuned.blend.weight <= 0.7) == (0.01, True)
    assert tuned.before == pytest.approx(tuned.relevance_only)
    assert np.mean(tuned.gain_interval) == pytest.approx(tuned.after - tuned.before)
    trials = pd.DataFrame(tuned.trials)
    for trial in trials.sample(5, random_state=0).itertuples():
        settings = {
            "decay": DecayConfig(trial.half_life_days, floor=0.01),
            "blend": Tilt(trial.weight),
        }
        assert getattr(evaluate(log, 3, **AS_THEN, **settings), measure) == pytest.approx(
            trial.value
        )
    set_threads(1)
    assert repr(
        tune(log, 3, **AS_THEN, decay=given, blend=WeightedSum(1, 0, 0), measure=measure)
    ) == repr(tuned)
    assert measure in tuned.plot().axes[0].get_title()


def test_the_interval_is_students():
    pair = [("2024-01-01", 0.9), ("2026-01-01", 0.7)]
    log = [
        {"query": q, "created_at": at, "relevance": value, "label": (value < 0.8) == (q >= 3)}
        for q in range(20)
        for at, value in pair
    ]
    gains = [-1] * 3 + [1] * 17
    expected = stats.ttest_1samp(gains, 0).confidence_interval()
    assert tune(log, 1, **NAMES, now="2026-01-02").gain_interval == pytest.approx(
        expected, abs=1e-3
    )


def test_noise_keeps_the_given_settings(rng):
    runs = [tune(generated(rng, 40, Tilt(0)), **AS_THEN) for _ in range(20)]
    assert sum(run.improved for run in runs) <= 2
    assert {(run.decay, run.blend) for run in runs if not run.improved} == {(DecayConfig(), Tilt())}


@pytest.mark.parametrize(("name", "figure"), [("commit_queries", 0.465), ("changing_facts", 0.944)])
def test_real_queries(outside_data, name, figure):
    tuned = tune(pd.read_csv(outside_data / f"{name}.csv.gz"), **AS_THEN)
    assert tuned.improved
    assert tuned.after >= figure - 0.01


def test_real_queries_with_their_times_shuffled(outside_data, rng):
    log = pd.read_csv(outside_data / "commit_queries.csv.gz").sort_values(
        "query", kind="stable", ignore_index=True
    )

    def improves():
        order = np.lexsort((rng.random(len(log)), log["query"]))
        moved = {
            name: log[name].array[order]
            for name in ("created_at", "last_accessed_at", "access_count")
        }
        return tune(log.assign(**moved), **AS_THEN).improved

    assert sum(improves() for _ in range(20)) <= 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs signal timers and a terminal")
def test_long_work_shows_progress_and_stops_at_ctrl_c(run_python):
    script = """
        import os, signal, sys, threading, numpy as np, dwindle
        from dwindle._recall import tune
        tune._QUIET_SECONDS = 0
        rows, (screen, terminal) = np.arange(2_000_000), os.openpty()
        log = dict(query=rows // 100, label=rows % 9 == 0, relevance=rows % 7)
        log["created_at"] = 1.7e9 + rows
        sys.stderr = open(terminal, "w")
        def watch():
            print(os.read(screen, 100).split()[0].decode())
            signal.raise_signal(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=watch, daemon=True).start()
        try:
            dwindle.tune(log, query="query", label="label", relevance="relevance")
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_python(script).stdout.split() == ["Tuning:", "stopped"]


@pytest.mark.parametrize("days", [90, 100])
def test_what_the_log_cannot_judge_stays_as_given(rng, days):
    log = generated(rng, 200).assign(domain="work", access_count=0, last_accessed_at=None)
    decay = DecayConfig(days, domain_half_lives={"work": 14}, age_from="last_accessed_at")
    tuned = tune(log, **AS_THEN, decay=decay)
    assert tuned.improved
    assert tuned.decay == decay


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
