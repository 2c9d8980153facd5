"""`RewardTracker`, beside loops over a list of rewards whose values are already worked out."""

import heapq
from collections import Counter
from operator import attrgetter
from statistics import median

import numpy as np
import pytest

import dwindle
from data import MILLION
from harness import timed
from labels import OURS, count

PYTHON, THOUSAND = "plain Python", "dwindle, 1k rewards"


def filled(rows):
    """A tracker in which no reward is worth little enough to prune, and its rewards."""
    tracker = dwindle.RewardTracker()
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
    race(f"{loop.__name__}, {count(MILLION)} rewards", field, agree).faster(PYTHON, 20)


def bench_tracker_writes(race, million):
    """The reward tracker: single writes

    Rewards are created 200 at a time, and as many deleted at random. "The same" at both sizes is
    taken as within a half.
    """
    trackers = {OURS: million[0], THOUSAND: filled(1000)[0]}
    ids = {who: list(tracker) for who, tracker in trackers.items()}
    times = {write: {who: [] for who in trackers} for write in ("create", "delete")}
    rng = np.random.default_rng(1)

    def turn(who):
        tracker, held, new = trackers[who], ids[who], []
        places = rng.choice(len(held), 200, replace=False).tolist()
        doomed = iter([held[place].encode().decode() for place in places])  # as if just received
        times["create"][who].append(timed(lambda: new.append(tracker.create_reward("", 9, 9)), 200))
        times["delete"][who].append(timed(lambda: tracker.__delitem__(next(doomed)), 200))
        for place, reward in zip(places, new, strict=True):
            held[place] = reward.id

    race.once(lambda: [turn(who) for _ in range(50) for who in trackers])
    for write, turns in times.items():
        seconds = {who: median(turns[who]) for who in turns}
        race.record(f"{write} one of {count(MILLION)} rewards", seconds).within(THOUSAND, 1.5)
