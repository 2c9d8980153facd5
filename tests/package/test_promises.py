"""What a release let users call or pickle keeps working. The files in formats/ never change."""

import dataclasses
import inspect
import math
import pickle
import pkgutil
from datetime import UTC, datetime

import dwindle
import numpy as np
import pytest
from dwindle import DecayConfig, rewards
from support import FORMATS

DECAY = DecayConfig(30, curve="power", exponent=2, domain_half_lives={"chat": 60, "law": math.inf})
SIGNATURES = (FORMATS / "signatures_v1.txt").read_text().splitlines()


@pytest.fixture(scope="module")
def released():
    return pickle.loads((FORMATS / "pickles_v1.pickle").read_bytes())


@pytest.mark.parametrize("line", SIGNATURES, ids=lambda line: line.partition("(")[0])
def test_every_call_that_bound_still_binds(line):
    name, _, parameters = line.partition("(")
    then = inspect.signature(eval(f"lambda {parameters[:-1]}: None")).parameters
    now = inspect.signature(pkgutil.resolve_name(name)).parameters
    for place, old in enumerate(then.values()):
        new = now[old.name]
        assert new.kind == old.kind
        assert old.kind == old.KEYWORD_ONLY or list(now).index(old.name) == place
        if old.default is ...:
            assert new.default is not new.empty
        elif old.default is not old.empty:
            assert new.default == old.default
    for added in (now[name] for name in now.keys() - then.keys()):
        assert (added.kind, added.default is added.empty) == (added.KEYWORD_ONLY, False)


def test_each_pickle_is_of_its_public_class_or_function(released):
    for module in (dwindle, rewards):
        for name in released.keys() & module.__all__:
            public = getattr(module, name)
            assert released[name] is public or type(released[name]) is public


def test_pickled_configs(released):
    assert released["DecayConfig"] == DECAY
    assert released["DecayConfig"].factor(30) == pytest.approx(0.5)
    assert released["ConfidenceConfig"].confidence("developer_manual", 0, 1, 30) == 0.4
    assert released["DiscountConfig"].value_ratio(2, 1) == 0.5
    assert released["Tilt"] == dwindle.Tilt(0.5)
    assert released["WeightedSum"] == dwindle.WeightedSum(1, 2, 3)
    assert released["Schema"] == dwindle.Schema(created_at="at", unit="ms", tz=UTC, missing="skip")
    assert hash(released["domain_half_lives"]) == hash(DECAY.domain_half_lives)


def test_pickled_methods(released):
    assert released["bound kernel"](60) == DECAY.factor(60)
    assert released["unbound kernel"](dwindle.DiscountConfig(), 1, 1) == 0.5
    assert released["age_days"]("2026-01-01", now="2026-01-03") == 2
    assert released["from_scale"]("exponential", 10).half_life_days == 10


def test_pickled_drawers_and_rankings(released):
    drawer, index, best = released["Drawer"], released["DrawerIndex"], released["Ranking"]
    assert drawer.effective_importance(DECAY, now="2026-03-02") == pytest.approx(0.45)
    assert (drawer.content, drawer.group, drawer.expires_at.year) == ("tea", 7, 2030)
    assert released["Triple"].effective_confidence(now="2026-04-01") == 0.4
    assert (index.decay, index.note, index["tea"].group) == (DECAY, "kept", 7)
    assert index.top(now="2026-03-02").ids == best.ids == ["trip", "tea"]
    np.testing.assert_allclose(best.scores, [0.5, 0.4], atol=1e-5)
    assert best.details["half_life_days"].tolist() == [30, 60]
    assert released["Hit"] == best[0] == (1, "trip", 0.5)
    assert "trip" in repr(best)


def test_pickled_rewards(released):
    tracker, patch = released["RewardTracker"], released["Reward"]
    assert tracker.most_valuable()[1] == patch == tracker[patch.id]
    assert tracker.rates == {"work": 1.0}
    assert released["DomainRates"].rate_for(["health", "other"]).tolist() == [0.25, 0.5]
    assert released["Comparison"] == tracker.compare_rewards(*tracker)
    assert released["Choice"] == tracker.immediate_vs_delayed(1, 4, 2, domain="work")
    assert released["PatienceReport"] == tracker.patience_report()
    assert released["WaitingCheck"] == tracker.check_worth_waiting(patch.id)
    assert [reward.id for reward in released["Upkeep"].matured] == [patch.id]


def test_pickled_records_and_errors(released):
    record, error = released["Record"], released["InputError"]
    assert dataclasses.astuple(record.score)[1:] == (1, 2, None, 0)
    assert (record.score, record.source) == (released["ConfidenceScore"], released["RecordSource"])
    assert (record.created_at, record.action) == (datetime(2026, 1, 1, tzinfo=UTC), 2)
    assert (error.argument, error.row) == ("age_days", 1)
    assert str(pickle.loads(pickle.dumps(error))).startswith("age_days at row 1 is missing")


def test_pickled_adapters():
    from dwindle.integrations import dask
    from llama_index.core.schema import NodeWithScore, TextNode

    adapters = pickle.loads((FORMATS / "pickles_v1_adapters.pickle").read_bytes())
    assert adapters["dask.rank"] is dask.rank
    [best] = adapters["DecayRetriever"].invoke("x")
    assert best.metadata["created_at"] == "2026-01-01"
    days = ["2020-01-01", "2026-01-01"]
    nodes = [NodeWithScore(node=TextNode(metadata={"created_at": day}), score=1) for day in days]
    [best] = adapters["DecayPostprocessor"].postprocess_nodes(nodes)
    assert best.metadata["created_at"] == "2026-01-01"
    assert adapters["DecayPostprocessor"].to_dict()["top_k"] == 1
