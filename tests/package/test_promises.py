"""What a release let users pickle still opens. The files in formats/ never change."""

import dataclasses
import math
import pickle
from datetime import UTC, datetime

import dwindle
import numpy as np
import pytest
from dwindle import DecayConfig, rewards
from support import FORMATS
from support.samples import nested

DECAY = DecayConfig(30, curve="power", exponent=2, domain_half_lives={"chat": 60, "law": math.inf})


@pytest.fixture(scope="module")
def released():
    return pickle.loads((FORMATS / "pickles_v1.pickle").read_bytes())


@pytest.fixture(scope="module")
def of_0_2():
    return pickle.loads((FORMATS / "pickles_v2.pickle").read_bytes())


def test_the_exports():
    names = """ALL ConfidenceConfig ConfidenceScore ConfidenceStore DecayConfig DiscountConfig
        DomainRates Drawer DrawerIndex DrawerStore Evaluation FormatError GroupView Hit HookAction
        ImpulsivityLabel InputError Page Ranking RecallResult Record RecordSource Reward
        RewardTracker Schema SearchResult Tilt Triple Tuning ValueLabel WeightedSum asearch evaluate
        get_num_threads rank score search set_num_threads simd_level sort_triples tune"""
    assert dwindle.__all__ == names.split()
    public = {name for name in dir(dwindle) if not name.startswith("_")}
    assert public - {"rewards", "integrations"} == set(dwindle.__all__)
    assert [name for name in dwindle.__all__ if not callable(getattr(dwindle, name))] == ["ALL"]
    assert not [name for name in ("SchemaWarning", "NaiveTimeWarning") if hasattr(dwindle, name)]


def test_each_pickle_is_of_its_public_class(released):
    for module in (dwindle, rewards):
        for name in released.keys() & module.__all__:
            public = getattr(module, name)
            assert type(released[name]) is public


def test_pickled_configs(released):
    assert released["DecayConfig"] == DECAY
    assert released["DecayConfig"].factor(30) == pytest.approx(0.5)
    assert released["ConfidenceConfig"].confidence("developer_manual", 0, 1, 30) == 0.4
    assert released["DiscountConfig"].value_ratio(2, 1) == 0.5
    assert released["Tilt"] == dwindle.Tilt(0.5)
    assert released["WeightedSum"] == dwindle.WeightedSum(1, 2, 3)
    assert released["Schema"] == dwindle.Schema(created_at="at", unit="ms", tz=UTC, missing="skip")
    assert hash(released["domain_half_lives"]) == hash(DECAY.domain_half_lives)


def test_pickled_results_of_search_and_tuning(released):
    found, tuned = released["SearchResult"], released["Tuning"]
    assert (found.ids, found.exact, len(found.candidates)) == (["new"], True, 2)
    assert (released["Evaluation"].queries, released["Evaluation"].mrr) == (20, 0.5)
    assert (tuned.before, tuned.after, tuned.improved) == (0, 1, True)
    assert "ndcg" in repr(tuned)
    assert released["RateFit"].rate == pytest.approx(0.05)


def test_pickled_results_can_be_shown_and_pickled_again(released):
    for name in ("SearchResult", "Evaluation", "Tuning", "RateFit", "Ranking"):
        assert repr(pickle.loads(pickle.dumps(released[name]))) == repr(released[name])
    assert repr(released["SearchResult"]).startswith("Ranking of 1, exact")
    assert released["SearchResult"].to_dict()["id"] == ["new"]


def test_a_pickled_drawer_has_nothing_of_what_a_store_keeps(released):
    drawer = released["Drawer"]
    assert drawer.metadata is drawer.vector is drawer.fact_key is drawer.episode is None
    assert dataclasses.replace(drawer) == drawer != dataclasses.replace(drawer, vector=[1])
    assert "tea" in repr(drawer)


def test_a_pickled_config_keeps_the_prune_below_that_it_had(released):
    assert released["DiscountConfig"].prune_below == 0.05
    assert released["RewardTracker"].config.prune_below == 0.05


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


def test_pickled_whole_drawers_have_no_episode(of_0_2):
    fields = {"group": "ann", "metadata": {"said": ["é", 1, None]}, "vector": [0.5, -1, 2]}
    fields |= {"id": "lima", "created_at": "2026-03-01", "fact_key": "city"}
    expected = dwindle.Drawer("I live in Lima", 0.75, **fields)
    store = dwindle.DrawerStore(":memory:")
    store.add(of_0_2["Drawer"])
    assert store["lima"] == of_0_2["Drawer"] == expected
    assert of_0_2["Drawer"].to_dict() == expected.to_dict()
    assert of_0_2["deep Drawer"].metadata == nested(150)

    found = of_0_2["RecallResult"]
    assert (type(found), found.ids, found.drawers) == (dwindle.RecallResult, ["lima"], [expected])
    assert found.to_dict()["content"] == ["I live in Lima"]
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)


def test_a_saved_schema_has_no_episode_and_no_rest(of_0_2):
    names = {"content": "note", "vector": False, "fact_key": "slot", "root": "payload"}
    expected = dwindle.Schema(tz="Asia/Tokyo", **names)
    assert of_0_2["Schema"] == dwindle.Schema.from_dict(of_0_2["Schema.to_dict"]) == expected


def test_a_pickled_index_keeps_a_group_with_white_space(of_0_2):
    index = of_0_2["DrawerIndex"]
    index.add(dwindle.Drawer(id=2, group=" ann"))
    assert (index.decay, index.groups()) == (DecayConfig(7), {" ann": 2})


def test_pickled_adapters():
    from llama_index.core.schema import NodeWithScore, TextNode

    adapters = pickle.loads((FORMATS / "pickles_v1_adapters.pickle").read_bytes())

    [best] = adapters["DecayRetriever"].invoke("x")
    assert best.metadata["created_at"] == "2026-01-01"
    days = ["2020-01-01", "2026-01-01"]
    nodes = [NodeWithScore(node=TextNode(metadata={"created_at": day}), score=1) for day in days]
    [best] = adapters["DecayPostprocessor"].postprocess_nodes(nodes)
    assert best.metadata["created_at"] == "2026-01-01"
    assert adapters["DecayPostprocessor"].to_dict()["top_k"] == 1
