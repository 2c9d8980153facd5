import dataclasses
import json
import math
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from fractions import Fraction

import numpy as np
import pytest
from dwindle import DiscountConfig, DomainRates, InputError, RewardTracker
from support import OUTSIDE_DATA

CASES = OUTSIDE_DATA / "reward_cases.json"
BAD_NUMBERS = [-1, -1e-320, math.nan, math.inf, 1e39, 10**400, "1", [1, 2], timedelta(1), 1j]


def labels(rewards):
    return [reward.label for reward in rewards]


def impulsivity(rate):
    bounds = {"extreme": 0.6, "very_impulsive": 0.3, "impulsive": 0.15, "moderate": 0.05}
    return next((label for label, bound in bounds.items() if rate >= bound), "patient")


def as_the_gem_answers(call, result, expected):
    if call == "most_valuable":
        return labels(result)
    if not isinstance(expected, dict):
        return result
    found = {name: getattr(result, name) for name in expected}
    if call == "compare_rewards":
        found["preferred"] = result.preferred and result.preferred.label
    if call == "update":
        found["pruned"] = len(result.pruned)
    return found


def nearly(expected):
    if isinstance(expected, dict):
        return {name: nearly(value) for name, value in expected.items()}
    return pytest.approx(expected, rel=1e-6, abs=1e-9) if isinstance(expected, float) else expected


def test_the_ruby_gems_answers():
    if not CASES.exists():
        pytest.skip("the outside data folder is absent")
    cases = json.loads(CASES.read_text())
    assert len(cases) == 141
    for case in cases:
        tracker, ids = RewardTracker(DiscountConfig(prune_below=0.05)), {}
        for step in case["steps"]:
            call, expected = step["call"], step["expect"]
            args = {k: ids[v] if k.endswith("_id") else v for k, v in step["args"].items()}
            result = getattr(tracker, call)(**args)
            if call == "create_reward":
                ids[result.label] = result.id
            assert as_the_gem_answers(call, result, expected) == nearly(expected), case["name"]


def test_a_reward_is_a_frozen_float64_snapshot():
    tracker = RewardTracker(DiscountConfig(time_unit=1000))
    reward = tracker.create_reward("review", 2**24 + 1, 3600, discount_rate=0.05)
    assert reward.subjective_value == pytest.approx((2**24 + 1) / 1.18, rel=1e-15)
    assert (reward.value_label, reward.impulsivity_label) == ("full_value", "moderate")
    assert (reward.domain, reward.worth_waiting, tracker[reward.id]) == ("general", True, reward)
    assert tracker.adjust(reward.id, delay=0).value_ratio == 1
    assert tracker.adjust(reward.id, discount_rate=0).delay == 0
    assert (reward.delay, tracker[reward.id].discount_rate) == (3600, 0)
    with pytest.raises(dataclasses.FrozenInstanceError):
        reward.delay = 1


@pytest.mark.parametrize("bound", [0.05, 0.15, 0.3, 0.6])
def test_impulsivity_labels_include_their_lower_bound(bound):
    tracker, rates = RewardTracker(), [math.nextafter(bound, 0), bound]
    found = [tracker.create_reward("a", 1, 1, discount_rate=r).impulsivity_label for r in rates]
    assert found == list(map(impulsivity, rates))
    assert tracker.patience_report().distribution == dict.fromkeys(found, 1)


def test_value_labels_include_their_lower_bound():
    tracker = RewardTracker(rates={"general": 1})
    names = ["negligible", "low_value", "moderate_value", "high_value", "full_value"]
    for step, delay in enumerate([4, 1.5, 2 / 3, 0.25]):
        assert tracker.create_reward("a", 9, delay).value_label == names[step + 1]
        assert tracker.create_reward("a", 9, delay + 1e-12).value_label == names[step]


def test_rewards_keep_the_rate_they_were_made_with():
    rates = DomainRates(default=0.2)
    tracker = RewardTracker(rates=rates)
    early = tracker.create_reward("early", 1, 1, domain="health")
    tracker.set_domain_rate("health", 0)
    assert tracker.rates is rates
    assert tracker[early.id].discount_rate == 0.2
    assert tracker.create_reward("late", 1, 1, domain="health").discount_rate == 0
    assert tracker.create_reward("own", 1, 1, discount_rate=0).discount_rate == 0


def test_ties_are_within_a_billionth():
    tracker = RewardTracker()
    a, b, c = (tracker.create_reward("a", 1e-20 * x, 0) for x in (1, 1 + 9e-10, 1 + 2e-9))
    assert tracker.compare_rewards(a.id, b.id).preferred is None
    assert tracker.compare_rewards(a.id, c.id).preferred == c
    assert tracker.compare_rewards(c.id, a.id).preferred == c
    assert tracker.compare_rewards(a.id, c.id).delta == c.amount - a.amount
    assert tracker.immediate_vs_delayed(0, 0, 5).preferred == "immediate"
    assert tracker.immediate_vs_delayed(1, 2 + 1e-9, 10).preferred == "immediate"
    assert tracker.immediate_vs_delayed(1, 2 + 1e-8, 10).preferred == "delayed"


def test_worth_waiting_tests_the_ratio_and_not_the_amount():
    tracker = RewardTracker(DiscountConfig(worth_waiting_threshold=0.5))
    small, large = tracker.create_reward("a", 0.01, 10), tracker.create_reward("a", 1e6, 10.0001)
    assert (small.worth_waiting, large.worth_waiting) == (True, False)
    assert dataclasses.astuple(tracker.check_worth_waiting(small.id)) == (True, 0.5, 0.5)
    assert not tracker.check_worth_waiting(large.id)
    assert tracker.check_worth_waiting(large.id, 0)
    with pytest.raises(InputError, match="threshold"):
        tracker.check_worth_waiting(small.id, 1.5)


@pytest.mark.parametrize("time_unit", [1, 3600])
def test_worth_waiting_has_one_answer_which_is_yes_at_the_optimal_delay(rng, time_unit):
    cases = [
        (0.3, 0.1),
        *zip(rng.uniform(0.01, 0.99, 200), 10 ** rng.uniform(-4, 1, 200), strict=True),
    ]
    for threshold, rate in cases:
        config = DiscountConfig(time_unit, threshold)
        optimal = [
            config.optimal_delay(1, threshold, rate),
            *config.optimal_delay([1], threshold, rate),
        ]
        # Around the delay at which the allowance for rounding runs out.
        near = optimal[0] * (1 + rng.uniform(0.7e-6, 1.3e-6, 9) / (1 - threshold))
        delays, tracker = [*map(float, optimal), optimal[0] * 1.001, *near], RewardTracker(config)
        rewards = [tracker.create_reward("a", 1, delay, discount_rate=rate) for delay in delays]
        answers = [config.worth_waiting(delay, rate) for delay in delays]
        assert answers[:3] == [True, True, False]
        assert config.worth_waiting(delays, rate).tolist() == answers
        assert [reward.worth_waiting for reward in rewards] == answers
        assert [bool(tracker.check_worth_waiting(id)) for id in tracker] == answers
        assert tracker.to_columns()["worth_waiting"].tolist() == answers


def test_optimal_delay():
    tracker = RewardTracker(DiscountConfig(time_unit=1000))
    fading, lasting = (tracker.create_reward("a", 1, 5, discount_rate=r).id for r in (0.05, 0))
    assert tracker.optimal_delay(fading, 0.3) == pytest.approx(140_000 / 3, rel=1e-14)
    assert tracker.optimal_delay(fading) == pytest.approx(20_000, rel=1e-14)
    assert tracker.optimal_delay(fading, 0) == tracker.optimal_delay(lasting, 1) == math.inf
    assert tracker.optimal_delay(fading, 2) == tracker.optimal_delay(lasting, 1 + 1e-12) == 0


def test_reversal_is_where_exact_values_cross():
    rng, tracker, flips = random.Random(2), RewardTracker(DiscountConfig(time_unit=3)), 0

    def value(reward, time):
        wait = (Fraction(reward.delay) - Fraction(time)) / 3
        return Fraction(reward.amount) / (1 + Fraction(reward.discount_rate) * wait)

    for _ in range(1000):
        a, b = (
            tracker.create_reward(
                "a", rng.uniform(1, 9), rng.uniform(0, 50), discount_rate=rng.choice([0, 0.3, 2])
            )
            for _ in "ab"
        )
        time = tracker.preference_reversal(a.id, b.id)
        assert tracker.preference_reversal(b.id, a.id) == time
        moments = (0, min(a.delay, b.delay)) if time is None else (time - 1e-9, time + 1e-9)
        before, after = (value(a, moment) > value(b, moment) for moment in moments)
        assert (before != after) == (time is not None)
        assert time is None or 0 < time < min(a.delay, b.delay)
        flips += time is not None
    assert flips > 100


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((50, 4), (100, 9)),  # tied now
        ((50, 10), (100, 11)),  # tied only as the first falls due
        ((50, 0), (100, 5)),  # due already
        ((50, 10), (50, 15)),
        ((0, 10), (0, 15)),
    ],
)
def test_no_reversal(a, b):
    tracker = RewardTracker(rates={"general": 1})
    ids = [tracker.create_reward("a", *terms).id for terms in (a, b)]
    assert tracker.preference_reversal(*ids) is None


def test_upkeep_matures_first_and_prunes_strictly():
    tracker = RewardTracker(DiscountConfig(prune_below=0.05))
    for terms in [("due", 1, 0), ("tiny", 0.001, 2), ("edge", 0.1, 10), ("far", 1, 3600)]:
        tracker.create_reward(*terms)
    assert tracker.update(min_value=0).remaining == 4
    upkeep = tracker.update(3, min_value=0)
    assert [(r.label, r.delay, r.value_ratio) for r in upkeep.matured] == [
        ("due", 0, 1),
        ("tiny", 0, 1),
    ]
    tracker.adjust(next(iter(tracker)), delay=10)
    upkeep = tracker.update()
    assert (upkeep.matured, labels(upkeep.pruned), upkeep.remaining) == ([], ["far"], 1)


def test_an_empty_tracker():
    tracker = RewardTracker()
    assert dataclasses.astuple(tracker.patience_report()) == (0, 0, 0, {})
    assert dataclasses.astuple(tracker.update(1)) == ([], [], 0)
    assert tracker.most_valuable() == list(tracker) == []


@pytest.mark.parametrize("seed", range(4))
def test_any_history_matches_a_plain_dict(seed):
    rng, tracker, model = random.Random(seed), RewardTracker(), {}
    # Whole numbers tie often, and fractions never.
    draw = rng.randint if seed % 2 else rng.uniform

    def value(key):
        amount, delay, rate, _ = model[key]
        return amount / (1 + rate * delay)

    for _ in range(25):
        for _ in range(rng.randrange(400)):
            terms = [draw(0, 5), draw(0, 30), draw(0, 4) / 4, rng.choice("aaaaab")]
            reward = tracker.create_reward("a", *terms[:2], discount_rate=terms[2], domain=terms[3])
            model[reward.id] = terms
        for key in rng.sample(list(model), len(model) // 10):
            if rng.random() < 0.5:
                del tracker[key], model[key]
            else:
                model[key][1:3] = draw(0, 30), draw(0, 4) / 4
                tracker.adjust(key, delay=model[key][1], discount_rate=model[key][2])

        elapsed, least = rng.choice([0, 1]), rng.choice([0, 0.125])
        for terms in model.values():
            terms[1] = max(0, terms[1] - elapsed)
        matured = [key for key in model if elapsed and model[key][1] == 0]
        pruned = [key for key in model if value(key) < least and key not in matured]
        upkeep = tracker.update(elapsed, min_value=least)
        assert [reward.id for reward in upkeep.matured] == matured
        assert [reward.id for reward in upkeep.pruned] == pruned
        for key in matured + pruned:
            del model[key]
        assert (list(tracker), upkeep.remaining) == (list(model), len(model))

        ranked = sorted(model, key=lambda key: (-value(key), model[key][1]))
        for domain in (None, "b", "unused"):
            limit = rng.choice([0, 1, 5, 600, 10**30])
            wanted = [key for key in ranked if domain in (None, model[key][3])][:limit]
            assert [r.id for r in tracker.most_valuable(limit, domain=domain)] == wanted

        report, rates = tracker.patience_report(), [terms[2] for terms in model.values()]
        assert report.avg_discount_rate == math.fsum(rates) / len(model)
        assert report.avg_subjective_value == math.fsum(map(value, model)) / len(model)
        assert report.distribution == Counter(map(impulsivity, rates))


def test_a_million_rewards_and_none_dropped():
    rng, tracker = np.random.default_rng(3), RewardTracker()
    amounts, delays = rng.uniform(1, 100, (2, 10**6))
    terms = zip(amounts.tolist(), delays.tolist(), strict=True)
    ids = [tracker.create_reward("a", amount, delay).id for amount, delay in terms]
    assert tracker.update(0.5).remaining == 10**6
    assert list(tracker) == ids
    values = amounts / (1 + 0.1 * (delays - 0.5))
    best = [ids[i] for i in np.argsort(-values)[:100]]
    assert [reward.id for reward in tracker.most_valuable(100)] == best
    assert tracker.patience_report().avg_subjective_value == pytest.approx(values.mean(), rel=1e-12)


def test_threads_share_a_tracker():
    tracker = RewardTracker()
    for _ in range(40_000):  # enough for passes to release the GIL
        tracker.create_reward("a", 1, 1000)

    def work(_):
        for _ in range(50):
            reward = tracker.create_reward("a", 1, 1000)
            tracker.update(1, min_value=0)
            tracker.most_valuable()
            del tracker[reward.id]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert (len(tracker), tracker[next(iter(tracker))].delay) == (40_000, 800)


@pytest.mark.parametrize("time_unit", [1.5e-45, 1, 3e38])
def test_extreme_values_give_finite_answers(time_unit):
    tracker, sizes = RewardTracker(DiscountConfig(time_unit)), [-0.0, 5e-324, 1, 3.4e38]
    terms = [(a, d, r) for a in sizes for d in sizes for r in sizes]
    rewards = [tracker.create_reward("a", a, d, discount_rate=r) for a, d, r in terms]
    for reward in rewards:
        wait = Fraction(reward.discount_rate) * Fraction(reward.delay) / Fraction(time_unit)
        wanted = float(Fraction(reward.amount) / (1 + wait))
        assert reward.subjective_value == pytest.approx(wanted, rel=1e-15, abs=1e-320)
        assert tracker.optimal_delay(reward.id, 5e-324) >= 0
        for other in rewards:
            time = tracker.preference_reversal(reward.id, other.id)
            assert time is None or 0 <= time <= reward.delay
    ranked = sorted(rewards, key=lambda reward: (-reward.subjective_value, reward.delay))
    assert tracker.most_valuable(99) == ranked
    assert math.isfinite(tracker.patience_report().avg_subjective_value)


@pytest.mark.parametrize("bad", BAD_NUMBERS, ids=lambda bad: repr(bad)[:20])
def test_bad_numbers_are_named_and_change_nothing(bad):
    tracker = RewardTracker()
    key = tracker.create_reward("kept", 1, 1).id
    before = tracker.to_dict()
    calls = [
        (tracker.create_reward, {"label": "a"}, ["amount", "delay", "discount_rate"]),
        (tracker.adjust, {"reward_id": key}, ["delay", "discount_rate"]),
        (tracker.check_worth_waiting, {"reward_id": key}, ["threshold"]),
        (tracker.immediate_vs_delayed, {}, ["immediate_amount", "delayed_amount", "delay"]),
        (tracker.optimal_delay, {"reward_id": key}, ["min_value"]),
        (tracker.set_domain_rate, {"domain": "a"}, ["rate"]),
        (tracker.update, {}, ["elapsed", "min_value"]),
    ]
    for call, fixed, names in calls:
        for name in names:
            with pytest.raises(InputError) as refused:
                call(**fixed | dict.fromkeys(names, 0.5) | {name: bad})
            assert (refused.value.argument, refused.value.row) == (name, None)
    assert tracker.to_dict() == before


def test_wrong_types_are_named():
    tracker = RewardTracker()
    calls = [
        ("config", lambda: RewardTracker({})),
        ("rates", lambda: RewardTracker(rates=0.1)),
        ("label", lambda: tracker.create_reward(1, 1, 1)),
        ("domain", lambda: tracker.create_reward("a", 1, 1, domain=["a"])),
        ("domain", lambda: tracker.create_reward("a", 1, 1, domain=None, discount_rate=1)),
        ("domain", lambda: tracker.immediate_vs_delayed(1, 1, 1, domain=["a"])),
        ("domain", lambda: tracker.most_valuable(domain=1)),
        *[("limit", lambda n=n: tracker.most_valuable(n)) for n in (-1, 1.5, None, True)],
    ]
    for name, call in calls:
        with pytest.raises(InputError) as refused:
            call()
        assert refused.value.argument == name
    assert not tracker


@pytest.mark.parametrize("unknown", ["nothing", "\ud800", 0, None, [], ("a", "b")])
def test_unknown_ids_are_key_errors(unknown):
    tracker = RewardTracker()
    known = tracker.create_reward("a", 1, 1).id
    assert (known in tracker, unknown in tracker) == (True, False)
    for call in (
        tracker.__getitem__,
        tracker.__delitem__,
        tracker.adjust,
        tracker.check_worth_waiting,
        tracker.optimal_delay,
        lambda key: tracker.compare_rewards(known, key),
        lambda key: tracker.preference_reversal(key, known),
    ):
        with pytest.raises(KeyError) as refused:
            call(unknown)
        assert refused.value.args == (unknown,)
    assert list(tracker) == [known]
