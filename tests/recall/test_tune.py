"""The honesty of `tune`."""

import sys
import uuid

import numpy as np
import pandas as pd
import pytest
from dwindle import DecayConfig, Tilt, WeightedSum, evaluate, tune
from scipy import stats
from support.logs import AS_THEN, NAMES, generated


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
        import os, signal, sys, threading, time, numpy as np, dwindle
        # A clock that runs fast makes any work long.
        clock = time.monotonic
        time.monotonic = lambda: 1000 * clock()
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


@pytest.mark.parametrize("name", [int, str, lambda n: uuid.UUID(int=n)], ids=["int", "str", "UUID"])
@pytest.mark.parametrize("measure", ["ndcg", "mrr"])
def test_the_order_of_rows_changes_nothing(rng, name, measure):
    log = generated(rng, 43).round({"relevance": 1})
    log = log.assign(query=log["query"].map(name), created_at=log["created_at"].dt.floor("30D"))

    def tuned(log):
        found = vars(tune(log, 3, **AS_THEN, measure=measure))
        return found | {"trials": found["trials"]["value"].tolist()}

    assert tuned(log) == tuned(log[::-1]) == tuned(log.sample(frac=1, random_state=rng))


def test_rows_that_come_best_first_earn_no_setting_anything(rng):
    log = generated(rng, 40).assign(relevance=0.5, created_at="2026-01-01")
    tuned = tune(log.sort_values("label", ascending=False), 3, **AS_THEN, measure="recall")
    assert [tuned.before, tuned.after, tuned.relevance_only] == pytest.approx([0.1] * 3)
    assert not tuned.improved


def test_relevance_alone_has_no_help_from_age_or_position(rng):
    log = generated(rng, 20, Tilt(1)).assign(relevance=0.5)
    tuned = tune(log.sort_values("label", ascending=False), 3, **AS_THEN, measure="recall")
    assert tuned.relevance_only == pytest.approx(0.1)
    assert tuned.before > 0.4
