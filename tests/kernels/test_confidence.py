"""ConfidenceConfig's formula and gate."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import ConfidenceConfig, HookAction, RecordSource
from support import assert_same_bits, each, oracle, refused

CONFIG = ConfidenceConfig()


@pytest.mark.parametrize(
    ("contributors", "age", "expected"), [(1, 0, 0.2667), (3, 0, 0.8), (3, 180, 0.2)]
)
def test_values_published_by_mati(contributors, age, expected):
    expected = pytest.approx(expected, abs=5e-5)
    assert CONFIG.confidence(RecordSource.DEVELOPER_MANUAL, 0, contributors, age) == expected
    assert CONFIG.confidence([0], 0, contributors, age)[0] == expected


@pytest.mark.parametrize(
    ("name", "code", "base"),
    [
        ("DEVELOPER_MANUAL", 0, 0.8),
        ("IMPORT", 1, 0.7),
        ("CLAUDE_ENRICH", 2, 0.6),
        ("SESSION_HOOK", 3, 0.5),
        ("STATIC_ANALYSIS", 4, 0.1),
    ],
)
def test_a_source_is_a_member_a_code_or_a_name_in_any_case(name, code, base):
    forms = [RecordSource[name], code, name, name.lower(), name.title().replace("_", "")]
    assert RecordSource[name] == code
    assert [CONFIG.confidence(form, 0, 3, 0) for form in forms] == [base] * 5
    assert_same_bits(CONFIG.confidence(forms, 0, 3, 0), np.float32([base] * 5))


@each(
    "container",
    {
        "numpy": np.array,
        "pandas": pd.Series,
        "categorical": pd.Categorical,
        "polars": pl.Series,
        "polars categorical": lambda names: pl.Series(names, dtype=pl.Categorical),
        "arrow dictionary": lambda names: pa.array(names).dictionary_encode(),
    },
)
def test_a_column_of_source_names(container):
    found = CONFIG.confidence(container(["import", "SessionHook", "import"]), 0, 3, 0)
    assert_same_bits(found, np.float32([0.7, 0.5, 0.7]))
    with refused("source", 1, match="developer_manual"):
        CONFIG.confidence(container(["import", "rumour"]), 0, 3, 0)


def test_a_lone_author_is_counted_as_one():
    bonus = ConfidenceConfig(contributor_rule="bonus")
    counts = [0, 1, 2, 3, 2**40]
    assert CONFIG.confidence(2, 0, counts, 0) == pytest.approx([0.2, 0.2, 0.4, 0.6, 0.6])
    assert bonus.confidence(3, 0, counts, 0) == pytest.approx([0.5, 0.5, 0.55, 0.6, 0.6])


def test_confirmations_are_capped_and_saturate():
    assert ConfidenceConfig(confirmation_cap=2).confidence(4, 1000, 3, 0) == pytest.approx(0.2)
    assert CONFIG.confidence(4, 2**62, 3, 360) == pytest.approx(0.2)
    assert CONFIG.confidence(4, [2**62], 3, 360)[0] == pytest.approx(0.2)


def test_six_confirmations_by_one_author_reach_the_deny_threshold_exactly():
    score = CONFIG.confidence(RecordSource.CLAUDE_ENRICH, 6, 1, 0)
    assert score == 0.6
    assert CONFIG.gate(score, confirmed=True) is HookAction.DENY


def test_gate_codes():
    assert {action.name: int(action) for action in HookAction} == {
        "ALLOW": 0,
        "ATTACH": 1,
        "DENY": 2,
    }
    assert CONFIG.gate(1.0) is HookAction.ATTACH
    assert CONFIG.gate(0.7, [True, False]).tolist() == [2, 1]


@pytest.mark.parametrize("confirmed", [False, True])
@pytest.mark.parametrize("config", [CONFIG, ConfidenceConfig(90, 1.5, 0.7, 0.7)])
def test_the_gate_compares_in_float32(config, confirmed):
    edges = [config.attach_threshold, config.deny_threshold]
    steps = [-1e-7, -3e-8, -1e-12, 0, 1e-12, 1e-7]
    values = [0, 1, *(edge + step for edge in edges for step in steps)]
    expected = oracle.gate(config, values, confirmed).astype(np.uint8)
    assert_same_bits(config.gate(values, confirmed), expected)
    assert [config.gate(value, confirmed) for value in values] == expected.tolist()


def test_the_gate_refuses_nulls():
    with refused("confidence", 1):
        CONFIG.gate([0.5, np.nan])
    with refused("confirmed", 1):
        CONFIG.gate(0.5, [True, None])
