"""DiscountConfig's formulas."""

import math
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from dwindle import DiscountConfig
from support import oracle, refused


def test_a_rate_is_per_time_unit():
    assert DiscountConfig().value_ratio(3600, 0.05) == pytest.approx(0.0055, abs=5e-5)
    config = DiscountConfig(time_unit=1000)
    assert config.value_ratio([3600, 7200], 0.05) == pytest.approx([0.847, 0.735], abs=5e-4)
    assert config.optimal_delay(1, 0.3, 0.05) == pytest.approx(46_666.7, abs=0.05)


def test_amounts_and_rates_are_never_clamped():
    config = DiscountConfig()
    assert config.subjective_value(5000, 100, 0.00016) == pytest.approx(5000 / 1.016, rel=1e-12)
    assert config.subjective_value([5000], 1, 99).tolist() == [50]


def test_nothing_is_lost_without_delay_or_rate():
    config = DiscountConfig()
    assert config.value_ratio(0, 3e38) == config.value_ratio(3e38, 0) == 1
    assert config.subjective_value([0, 7, 3e38], 0, 3e38).tolist() == [0, 7, np.float32(3e38)]


@pytest.mark.parametrize(
    ("amount", "min_value", "rate", "expected"),
    [
        (1, 0.5, 0.25, 40),
        (0.5, 0.5, 0.25, 0),
        (0.4, 0.5, 0.25, 0),
        (0.4, 0.5, 0, 0),
        (0.5, 0.5, 0, math.inf),
        (1, 0, 0.25, math.inf),
        (0, 0, 0, math.inf),
        (float(np.float32(0.7)), 0.7, 0, math.inf),
        (float(np.float32(0.7)), 0.7, 0.25, 0),
    ],
)
def test_optimal_delay_edges(amount, min_value, rate, expected):
    config = DiscountConfig(time_unit=10)
    assert config.optimal_delay(amount, min_value, rate) == expected
    assert config.optimal_delay([amount], min_value, rate).tolist() == [expected]


def test_optimal_delay_round_trips(rng):
    config = DiscountConfig(time_unit=60)
    amount, rate = 10 ** rng.uniform(-3, 6, 500), 10 ** rng.uniform(-4, 1, 500)
    wanted = amount * rng.uniform(0.001, 1, 500)
    back = oracle.subjective_value(config, amount, config.optimal_delay(amount, wanted, rate), rate)
    np.testing.assert_allclose(back, wanted, rtol=1e-6)


def test_worth_waiting_includes_its_threshold():
    config = DiscountConfig(worth_waiting_threshold=0.25)
    assert config.worth_waiting(3, 1) is True
    assert config.worth_waiting(3.001, 1) is False
    assert config.worth_waiting(3, 1, threshold=0.26) is False
    assert config.worth_waiting(1e9, 1, threshold=0) is True
    found = config.worth_waiting([[3, 3.001]], 1)
    assert (found.dtype, found.tolist()) == (bool, [[True, False]])


def test_worth_waiting_is_the_same_for_a_number_and_an_array_holding_it(rng):
    config = DiscountConfig(time_unit=7)
    for delay, rate in rng.uniform(0, 9, (300, 2)).tolist():
        threshold = config.value_ratio(delay, rate)
        alone = config.worth_waiting(delay, rate, threshold)
        assert config.worth_waiting([delay], rate, threshold).tolist() == [alone], (delay, rate)


@pytest.mark.parametrize(
    "delay", [timedelta(hours=1), np.timedelta64(1, "h"), pd.Series([timedelta(hours=1)])]
)
def test_a_duration_is_refused_with_advice(delay):
    with refused("delay", match="plain numbers"):
        DiscountConfig().value_ratio(delay, 0.1)


def test_an_array_agrees_with_a_number_where_float32_overflows():
    config = DiscountConfig()
    assert config.optimal_delay([1e30], 1e-10, 1e5) == pytest.approx([1e35], rel=1e-6)
    assert config.optimal_delay(1e30, 1e-10, 1e5) == pytest.approx(1e35)
