"""Rewards in bulk equal those made one at a time."""

import csv
import dataclasses

import pandas as pd
import pytest
from dwindle import RewardTracker
from support import each, refused
from support.holders import HOLDERS

RATES = {"health": 0.25}
REWARDS = [
    {
        "id": "a",
        "label": "run",
        "amount": 0.1,
        "delay": 3.0,
        "domain": "Health",
        "discount_rate": None,
    },
    {"id": "b", "label": "save", "amount": 1e6, "delay": 0.0, "domain": None, "discount_rate": 0.7},
    {
        "id": "c",
        "label": "é",
        "amount": 40.0,
        "delay": 900.0,
        "domain": "work",
        "discount_rate": None,
    },
]


@each("hold", HOLDERS)
def test_a_table_equals_single_calls(hold):
    bulk, single = RewardTracker(rates=RATES), RewardTracker(rates=RATES)
    assert bulk.create_rewards(hold(REWARDS)) == ["a", "b", "c"]
    rewards = [
        single.create_reward(**{k: v for k, v in row.items() if v is not None}) for row in REWARDS
    ]
    assert bulk.to_dict() == single.to_dict()
    assert pd.DataFrame(bulk.to_columns()).to_dict("records") == list(
        map(dataclasses.asdict, rewards)
    )
    copy = RewardTracker()
    copy.create_rewards(bulk.to_columns())
    assert [copy[id] for id in copy] == rewards


@each("hold", HOLDERS)
@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("amount", -1.0),
        ("delay", None),
        ("label", None),
        ("label", ""),
        ("label", " "),
        ("discount_rate", float("inf")),
        ("id", "a"),
        ("id", "kept"),
    ],
)
def test_a_bad_row_changes_nothing(hold, field, value):
    tracker = RewardTracker()
    tracker.create_reward("a", 1, 1, id="kept")
    before = tracker.to_dict()
    with refused(field, 2):
        tracker.create_rewards(hold([*REWARDS[:2], REWARDS[2] | {field: value}]))
    assert tracker.to_dict() == before
    assert len(tracker.create_rewards(REWARDS)) == 3


def test_ids_are_made_where_none_is_given():
    tracker = RewardTracker()
    ids = tracker.create_rewards([REWARDS[0] | {"id": None}, REWARDS[1], dict.fromkeys(REWARDS[0])])
    assert (ids[1], list(tracker), tracker.create_rewards([])) == ("b", ids, [])
    for id in ("b", 5):
        with refused("id"):
            tracker.create_reward("again", 1, 1, id=id)
    assert len(tracker) == 2


def test_columns_follow_deletions_and_adjustments():
    tracker = RewardTracker()
    assert {len(column) for column in tracker.to_columns().values()} == {0}
    tracker.create_rewards(REWARDS)
    del tracker["a"]
    assert tracker.adjust("b", amount=5).subjective_value == 5
    with refused("amount"):
        tracker.adjust("b", amount=-1, delay=9)
    columns = tracker.to_columns()
    assert (columns["id"].tolist(), columns["amount"].tolist(), columns["delay"][0]) == (
        ["b", "c"],
        [5, 40],
        0,
    )


def test_absent_and_misspelt_columns():
    with refused("amount", match="amonut"):
        RewardTracker().create_rewards([{"label": "a", "amonut": 1, "delay": 1}])
    with refused("discount_rate", match="'discount_rat'"):
        RewardTracker().create_rewards([{"label": "a", "amount": 1, "delay": 1, "discount_rat": 1}])


@pytest.mark.parametrize("blank", ["", " ", "\t\n", "\xa0"])
def test_a_blank_label_or_id_is_refused(blank):
    tracker = RewardTracker()
    with refused("id"):
        tracker.create_reward("run", 1, 1, id=blank)
    with refused("label"):
        tracker.create_reward(blank, 1, 1)
    with refused("label", 0):
        tracker.create_rewards([{"label": blank, "amount": 1, "delay": 1}])
    assert len(tracker) == 0


@each("hold", HOLDERS)
def test_a_rate_by_another_name_is_refused(hold):
    tracker = RewardTracker()
    with refused("discount_rate", match="(?i)'rate'.*rename it"):
        tracker.create_rewards(hold([{"label": "run", "amount": 1, "delay": 1, "rate": 0.5}]))
    assert len(tracker) == 0


@pytest.mark.parametrize("empty", [[], {}, {"other": []}, pd.DataFrame()], ids=range(4))
def test_no_rows_make_no_rewards(empty):
    assert RewardTracker().create_rewards(empty) == []


def test_what_is_no_row_is_blamed_on_the_calls_own_argument():
    with refused("rewards", 1, match="more cells than the header"):
        RewardTracker().create_rewards(csv.DictReader(["label,amount,delay", "a,1,1", "b,1,5,1"]))
    with refused("rewards", 1, match="named fields$"):
        RewardTracker().create_rewards([REWARDS[0], None])
