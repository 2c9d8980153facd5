import copy
import json
import math
import pickle
import random

import pytest
from dwindle import DiscountConfig, DomainRates, FormatError, RewardTracker
from support import FORMATS

SAVED = FORMATS / "tracker_v1.json"


def saved():
    return json.loads(SAVED.read_text(encoding="utf-8"))


def test_version_1_opens():
    tracker = RewardTracker.from_dict(saved())
    assert tracker.config == DiscountConfig(3600, 0.4, 0.01)
    assert tracker.rates == DomainRates({"health": 0.25}, default=0.5)
    found = [(tracker[key].label, tracker[key].subjective_value) for key in tracker]
    assert found == [("review", 50), ("散歩", 4)]
    assert tracker.to_dict() == saved()


@pytest.mark.parametrize(
    "round_trip",
    [
        lambda t: RewardTracker.from_dict(json.loads(json.dumps(t.to_dict(), allow_nan=False))),
        lambda t: pickle.loads(pickle.dumps(t)),
        copy.deepcopy,
    ],
)
def test_a_round_trip_loses_nothing(round_trip):
    rng = random.Random(4)
    tracker = RewardTracker(DiscountConfig(7, 0.1, 0), DomainRates({"\0": 5e-324}, default=1 / 3))
    for _ in range(2000):
        words = rng.choices(["", "\0", "\ud800", "🙂", '"'], k=2)
        tracker.create_reward(words[0] or "a", rng.choice([1, rng.random()]), 0.1, domain=words[1])
    for key in rng.sample(list(tracker), 500):
        del tracker[key]
    other = round_trip(tracker)
    assert (other.config, other.rates) == (tracker.config, tracker.rates)
    assert [other[key] for key in other] == [tracker[key] for key in tracker]
    assert other.most_valuable(2000) == tracker.most_valuable(2000)
    assert other.patience_report() == tracker.patience_report()
    assert other.create_reward("a", 1, 1).id != tracker.create_reward("a", 1, 1).id


@pytest.mark.parametrize("bad", [None, [], "text", {}, {"format_version": 1}, {1: 2}])
def test_other_things_are_format_errors(bad):
    with pytest.raises(FormatError):
        RewardTracker.from_dict(bad)


def test_a_newer_version_says_to_upgrade():
    with pytest.raises(FormatError, match=r"version 2.*upgrade"):
        RewardTracker.from_dict({"format_version": 2, "shape": "unknown"})


def test_a_repeated_id_is_a_format_error():
    damaged = saved()
    damaged["rewards"].append(damaged["rewards"][0])
    with pytest.raises(FormatError, match=r"row 2 .* repeats"):
        RewardTracker.from_dict(damaged)


@pytest.mark.parametrize(
    "part", [lambda d: d, lambda d: d["config"], lambda d: d["rewards"][1]], ids=range(3)
)
def test_every_field_is_checked(part):
    for key, good in part(saved()).items():
        other_kind = 1 if isinstance(good, str) else "1"
        for bad in (None, True, -1, math.nan, 10**400, [[]], {"a": {}}, other_kind):
            damaged = saved()
            part(damaged)[key] = bad
            with pytest.raises(FormatError):
                RewardTracker.from_dict(damaged)
        damaged = saved()
        del part(damaged)[key]
        with pytest.raises(FormatError):
            RewardTracker.from_dict(damaged)
    damaged = saved()
    part(damaged)["extra"] = 1
    with pytest.raises(FormatError):
        RewardTracker.from_dict(damaged)


@pytest.mark.parametrize("blank", ["", " "])
def test_a_blank_label_that_is_already_stored_still_opens(blank):
    stored = saved()
    stored["rewards"][0]["label"] = blank
    tracker = pickle.loads(pickle.dumps(RewardTracker.from_dict(stored)))
    assert tracker.to_dict() == stored
    assert tracker.adjust(next(iter(tracker)), delay=1).label == blank


def test_a_stored_tracker_prunes_as_it_did():
    stored = saved()
    stored["rewards"][0]["amount"] = 0.005
    assert [reward.label for reward in RewardTracker.from_dict(stored).update().pruned] == [
        "review"
    ]
