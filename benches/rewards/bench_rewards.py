"""`RewardTracker`, beside loops over a list of rewards whose values are already worked out."""

import heapq
from collections import Counter
from functools import partial
from operator import attrgetter
from statistics import median

import numpy as np
import pytest

import dwindle
from harness.data import MILLION
from harness.labels import OURS, count
from harness.race import timed
from peers import with_scipy

PYTHON, THOUSAND, LOOP = "plain Python", "dwindle, 1k rewards", "a loop of single calls"


def filled(rows):
    """A tracker in which no reward is worth little enough to prune, and its rewards."""
    tracker = dwindle.RewardTracker(dwindle.DiscountConfig(prune_below=0.05))
    fields = np.random.default_rng(0).uniform([10, 1, 0], [100, 100, 0.8], (rows, 3)).tolist()
    return tracker, [
        tracker.create_reward("task", amount, delay, discount_rate=rate)
        for amount, delay, rate in fields
    ]


@pytest.fixture(scope="module")
def million():
    return filled(MILLION)


def most_valuable(rewards):
    return heapq.nlargest(5, rewards, key=attrgetter("subjective_value"))


def patience_report(rewards):
    rate = sum(map(attrgetter("discount_rate"), rewards)) / len(rewards)
    value = sum(map(attrgetter("subjective_value"), rewards)) / len(rewards)
    labels = Counter(map(attrgetter("impulsivity_label"), rewards))
    return dwindle.rewards.PatienceReport(len(rewards), *map(pytest.approx, (rate, value)), labels)


def update(rewards):
    pruned = [reward for reward in rewards if reward.subjective_value < 0.05]
    return dwindle.rewards.Upkeep([], pruned, len(rewards) - len(pruned))


@pytest.mark.parametrize("loop", [most_valuable, patience_report, update])
def bench_tracker(race, million, loop):
    """The reward tracker

    The Python loops read values that are already worked out. `update` removes nothing.
    """

    def agree(ours, theirs):
        assert ours == theirs

    tracker, rewards = million
    field = {OURS: getattr(tracker, loop.__name__), PYTHON: lambda: loop(rewards)}
    race(f"{loop.__name__}, {count(MILLION)} rewards", field, agree)


def bench_tracker_writes(race, million):
    """The reward tracker: single writes

    Rewards are created 200 at a time, and as many deleted at random.
    """
    trackers = {OURS: million[0], THOUSAND: filled(1000)[0]}
    ids = {who: list(tracker) for who, tracker in trackers.items()}
    times = {write: {who: [] for who in trackers} for write in ("create", "delete")}
    rng = np.random.default_rng(1)

    def turn(who):
        tracker, held, new = trackers[who], ids[who], []
        places = rng.choice(len(held), 200, replace=False).tolist()
        doomed = iter([held[place].encode().decode() for place in places])  # as if just received
        times["create"][who].append(
            timed(lambda: new.append(tracker.create_reward("goal", 9, 9)), 200)
        )
        times["delete"][who].append(timed(lambda: tracker.__delitem__(next(doomed)), 200))
        for place, reward in zip(places, new, strict=True):
            held[place] = reward.id

    race.once(lambda: [turn(who) for _ in range(50) for who in trackers])
    for write, turns in times.items():
        seconds = {who: median(turns[who]) for who in turns}
        race.record(f"{write} one of {count(MILLION)} rewards", seconds)


@pytest.mark.parametrize("job", ["create", "read"])
def bench_tracker_bulk(race, job):
    """The reward tracker: in bulk"""
    rng = np.random.default_rng(2)
    table = {
        "label": [f"task {row}" for row in range(MILLION)],
        "amount": rng.uniform(10, 100, MILLION),
        "delay": rng.uniform(1, 100, MILLION),
        "domain": rng.choice(["health", "career", "money"], MILLION).tolist(),
    }
    rows = list(zip(*(np.asarray(column).tolist() for column in table.values()), strict=True))

    def in_bulk():
        tracker = dwindle.RewardTracker()
        tracker.create_rewards(table)
        return tracker

    def singly():
        tracker = dwindle.RewardTracker()
        for label, amount, delay, domain in rows:
            tracker.create_reward(label, amount, delay, domain=domain)
        return tracker

    def same_report(ours, theirs):
        assert ours.patience_report() == theirs.patience_report()

    def same_rewards(ours, theirs):
        assert ours["subjective_value"].tolist() == [reward.subjective_value for reward in theirs]

    field, agree = {OURS: in_bulk, LOOP: singly}, same_report
    if job == "read":
        tracker, agree = in_bulk(), same_rewards
        field = {OURS: tracker.to_columns, LOOP: lambda: [tracker[id] for id in tracker]}
    race(f"{job} {count(MILLION)} rewards", field, agree)


@pytest.mark.parametrize("choices", [27, 100_000])
def bench_fit_rate(race, choices):
    """Fitting a discount rate, with its interval"""
    rng = np.random.default_rng(3)
    later, delay = rng.uniform(25, 85, choices), rng.uniform(7, 186, choices)
    sooner = later * rng.uniform(0.1, 0.98, choices)
    chose_later = rng.logistic(size=choices) < 0.15 * (later / (1 + 0.02 * delay) - sooner)
    given = sooner, later, delay, chose_later

    def agree(ours, theirs):
        assert (ours.rate, ours.low, ours.high) == pytest.approx(theirs, rel=1e-3)

    fit_rate = dwindle.DiscountConfig().fit_rate
    field = {OURS: partial(fit_rate, *given), "SciPy": partial(with_scipy.fit_rate, *given)}
    race(f"fit_rate on {choices:,} choices", field, agree)
