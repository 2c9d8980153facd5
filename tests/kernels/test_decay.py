"""DecayConfig's formulas."""

import math
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import DecayConfig
from support import CURVES, assert_same_bits, each, oracle, refused

curves = pytest.mark.parametrize("curve", CURVES)


@pytest.mark.parametrize(
    ("base", "age", "boost", "expected"),
    [
        (0.8, 0, 0, 0.8),
        (0.8, 90, 0, 0.4),
        (0.1, 365, 0, 0.05),
        (0.5, 0, 0.3, 0.8),
        (0.5, 0, 1, 0.8),
    ],
)
def test_importance_published_by_trusty_common(base, age, boost, expected):
    config = DecayConfig()
    assert config.effective_importance(base, age, boost) == expected
    assert config.effective_importance([base], age, boost)[0] == np.float32(expected)


def test_boost_and_confidence_published_by_trusty_common():
    assert DecayConfig().accumulated_boost(2) == 0.1
    assert DecayConfig().effective_confidence(1.0, 90) == 0.5


def test_curve_published_by_opensearch():
    config = DecayConfig.from_scale("exponential", 10, 0.5, 5)
    assert config.factor([15, 17]) == pytest.approx([0.5, 0.4352753], abs=1e-7)


@curves
@pytest.mark.parametrize("exponent", [0.05, 0.5, 1, 20])
def test_every_curve_is_whole_until_grace_ends_and_half_one_half_life_later(curve, exponent):
    config = DecayConfig(30, curve=curve, exponent=exponent, grace_days=5)
    ages = [-1e9, -0.0, 0, 5, 35]
    assert [config.factor(age) for age in ages] == [1, 1, 1, 1, pytest.approx(0.5, abs=1e-12)]
    assert config.factor(ages).tolist() == [1, 1, 1, 1, pytest.approx(0.5, abs=1e-6)]


@curves
def test_an_infinite_half_life_never_fades(curve):
    ages = [0, 1, 3e38]
    assert DecayConfig(math.inf, curve=curve).factor(ages).tolist() == [1, 1, 1]
    assert DecayConfig(curve=curve).factor(ages, half_life_days=math.inf).tolist() == [1, 1, 1]
    assert DecayConfig(curve=curve).factor(90, half_life_days=[math.inf]).tolist() == [1]
    assert DecayConfig(math.inf, curve=curve).factor(3e38) == 1


def test_the_factor_has_no_floor_and_may_underflow_to_zero():
    found = DecayConfig(1, floor=0.5).factor([10, 126, 127, 149, 150, 1e30])
    assert found[:2].tolist() == [2.0**-10, 2.0**-126]
    assert all(0 <= value < 2.0**-126 for value in found[2:])


def test_any_finite_base_is_clamped():
    config = DecayConfig()
    bases = [-3e38, -1, 0, 7, 3e38]
    expected = [0.05, 0.05, 0.05, 1, 1]
    assert [config.effective_importance(base, 0) for base in bases] == expected
    assert_same_bits(config.effective_confidence(bases, 0), np.float32(expected))


def test_the_boost_does_not_fade():
    assert DecayConfig().effective_importance(1, 1e6, 0.25) == 0.25


def test_counts_saturate():
    config = DecayConfig(access_boost=2.0**-32, access_boost_cap=100)
    assert config.accumulated_boost(2**60) == (2**32 - 1) / 2**32
    assert config.accumulated_boost(np.uint64([2**32 - 1, 2**64 - 1])).tolist() == [1, 1]


def test_a_half_life_argument_overrides_the_config():
    config = DecayConfig(90, domain_half_lives={"news": 1})
    assert config.factor(10, half_life_days=10) == 0.5
    assert config.factor(10, half_life_days=[10, 5]).tolist() == [0.5, 0.25]


DURATIONS = {
    "timedelta": lambda hours: [timedelta(hours=h) for h in hours],
    "timedelta64[h]": lambda hours: np.array(hours, "m8[h]"),
    "timedelta64[ns]": lambda hours: np.array(hours, "m8[h]").astype("m8[ns]"),
    "timedelta64[6h]": lambda hours: np.array(hours, "m8[h]").astype("m8[6h]"),
    "big-endian": lambda hours: np.array(hours, ">m8[h]"),
    "mixed": lambda hours: [timedelta(hours=hours[0]), hours[1] / 24],
    "pandas": lambda hours: pd.Series(pd.to_timedelta(hours, unit="h")),
    "polars": lambda hours: pl.Series([timedelta(hours=h) for h in hours]),
    "arrow": lambda hours: pa.array([timedelta(hours=h) for h in hours]),
}


@each("durations", DURATIONS)
def test_durations_are_taken_wherever_days_are(durations):
    config = DecayConfig(1.5)
    assert config.factor(durations([36, 72])).tolist() == [0.5, 0.25]
    assert config.factor(durations([36, 72])[0]) == 0.5
    assert config.factor(3, half_life_days=durations([36, 72])).tolist() == [0.25, 0.5]
    days = durations([36, 72])[0]
    assert DecayConfig(days, grace_days=days, domain_half_lives={"a": days}) == DecayConfig(
        1.5, grace_days=1.5, domain_half_lives={"a": 1.5}
    )
    assert DecayConfig.from_scale("linear", days, 0.5, days) == DecayConfig(
        1.5, curve="linear", grace_days=1.5
    )


def test_durations_that_are_no_number_of_days_are_refused():
    with refused("age_days"):
        DecayConfig().factor(np.array([1], "m8[M]"))
    with refused("age_days", 1):
        DecayConfig().factor(np.array([1, "NaT"], "m8[D]"))
    with refused("base"):
        DecayConfig().effective_importance(timedelta(1), 1)


@curves
def test_age_at_round_trips(rng, curve):
    config = DecayConfig(30, curve=curve, exponent=0.6, grace_days=4)
    base, boost = rng.uniform(0.3, 0.7, 500), rng.uniform(0, 0.25, 500)
    threshold = boost + base * rng.uniform(0.2, 0.99, 500)
    half_lives = rng.uniform(1, 400, 500)
    ages = config.age_at(threshold, base, boost, half_life_days=half_lives)
    back = oracle.effective_importance(config, base, ages, boost, half_lives)
    np.testing.assert_allclose(back, threshold, atol=1e-5)
    age = config.age_at(0.3, 0.8, 0.1)
    assert config.effective_importance(0.8, age, 0.1) == pytest.approx(0.3, abs=1e-12)


@pytest.mark.parametrize(
    ("config", "threshold", "base", "boost", "expected"),
    [
        (DecayConfig(), 0.4, 0.8, 0, 90),
        (DecayConfig(grace_days=7), 0.4, 0.8, 0, 97),
        (DecayConfig(grace_days=7), 0.8, 0.8, 0, 0),
        (DecayConfig(), 0.9, 0.8, 0, 0),
        (DecayConfig(), 1, 5, 0, 0),
        (DecayConfig(), 0.05, -1, 0, 0),
        (DecayConfig(), 0.05, 0.8, 0, 360),
        (DecayConfig(), 0.04, 0.8, 0, math.inf),
        (DecayConfig(), 0.04, 0.01, 0, math.inf),
        (DecayConfig(), 0.25, 0.5, 0.25, math.inf),
        (DecayConfig(), 0.55, 0.5, 9, 90),
        (DecayConfig(), 0.2, -0.05, 0.3, math.inf),
        (DecayConfig(floor=0), 0, 0.5, 0, math.inf),
        (DecayConfig(floor=0, curve="linear"), 0, 0.5, 0, 180),
        (DecayConfig(curve="linear"), 0.25, 0.5, 0.25, 180),
        (DecayConfig(math.inf), 0.4, 0.8, 0, math.inf),
        (DecayConfig(math.inf), 0.8, 0.8, 0, 0),
        (DecayConfig(), float(np.float32(0.7)), 0.7, 0, 0),
        (DecayConfig(floor=0.7), float(np.float32(0.7)), 0.1, 0, 0),
    ],
)
def test_age_at_edges(config, threshold, base, boost, expected):
    assert config.age_at(threshold, base, boost) == pytest.approx(expected)
    assert config.age_at([threshold], base, boost)[0] == pytest.approx(expected)


@curves
@pytest.mark.parametrize("factor", [0.001, 0.33, 0.5, 0.99])
def test_from_scale_reaches_the_factor_at_the_scale(curve, factor):
    config = DecayConfig.from_scale(curve, 10, factor, 5, floor=0.2, exponent=3)
    assert (config.curve, config.grace_days, config.floor, config.exponent) == (curve, 5, 0.2, 3)
    assert oracle.factor(config, 15, narrow=oracle.exact) == pytest.approx(factor, rel=1e-6)


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("factor", 0),
        ("factor", 1),
        ("factor", math.nan),
        ("scale_days", 0),
        ("offset_days", -1),
        ("curve", "exp"),
        ("half_life_days", 3),
    ],
)
def test_from_scale_refuses(argument, value):
    with refused(argument):
        DecayConfig.from_scale(**{"curve": "linear", "scale_days": 10, argument: value})


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_pandas_duration_in_any_unit(unit):
    span = pd.Timedelta(days=90).as_unit(unit)
    assert DecayConfig().factor(span) == DecayConfig().factor([span])[0] == 0.5
    assert DecayConfig(span).half_life_days == 90
