"""`fit_rate` against SciPy, simulated choosers and a published questionnaire."""

import dataclasses
import math

import numpy as np
import pytest
from dwindle import DiscountConfig, DomainRates, InputError
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_expit
from support import refused

fit_rate = DiscountConfig().fit_rate

# The 27 items of Kirby, Petry and Bickel (1999): dollars today, dollars later, and days to wait.
KIRBY = [
    (34, 35, 186), (54, 55, 117), (78, 80, 162), (28, 30, 179), (47, 50, 160), (80, 85, 157),
    (22, 25, 136), (54, 60, 111), (67, 75, 119), (25, 30, 80), (49, 60, 89), (69, 85, 91),
    (19, 25, 53), (40, 55, 62), (55, 75, 61), (24, 35, 29), (34, 50, 30), (54, 80, 30),
    (14, 25, 19), (27, 50, 21), (41, 75, 20), (15, 35, 13), (25, 60, 14), (33, 80, 14),
    (11, 30, 7), (20, 55, 7), (31, 85, 7),
]  # fmt: skip
KIRBY_RATES = [0.00016, 0.0004, 0.001, 0.0025, 0.006, 0.016, 0.041, 0.1, 0.25]


def simulated(rng, count, rate, scale=50.0, front=0.0):
    later, wait = scale * rng.uniform(0.5, 1.5, count), rng.uniform(0.1, 4, count) / rate
    sooner, start = later * rng.uniform(0.1, 0.95, count), front * rng.random(count) / rate
    lead = later / (1 + rate * (start + wait)) - sooner / (1 + rate * start)
    return sooner, later, start + wait, rng.logistic(size=count) < 6 / scale * lead, start


def loss(rate, sensitivity, sooner, later, delay, chose_later, start):
    lead = later / (1 + rate * delay) - sooner / (1 + rate * start)
    return -log_expit(np.where(chose_later, 1, -1) * sensitivity * lead).sum()


@pytest.mark.parametrize("rate", [1e-5, 1e-3, 0.1, 10])
@pytest.mark.parametrize("scale", [0.05, 50, 5e6])
@pytest.mark.parametrize(("count", "front"), [(60, 0), (300, 0.5), (5000, 0)])
def test_the_maximum_and_the_interval_are_scipys(rng, rate, scale, count, front):
    choices = simulated(rng, count, rate, scale, front)
    fit = fit_rate(*choices[:4], sooner_delay=choices[4])
    best = minimize(
        lambda logs: loss(*np.exp(logs), *choices),
        np.log([rate, 6 / scale]),
        method="Nelder-Mead",
        tol=1e-9,
    )
    assert (fit.rate, fit.sensitivity) == pytest.approx(np.exp(best.x), rel=1e-4)
    for end in (fit.low, fit.high):
        profile = minimize_scalar(
            lambda log, end=end: loss(end, np.exp(log), *choices), best.x[1] + np.array([-1, 0])
        )
        assert profile.fun - best.fun == pytest.approx(3.8415 / 2, abs=2e-3)
    sooner, later, delay, chose_later, start = choices
    assert fit.consistency == np.mean(
        (later / (1 + fit.rate * delay) > sooner / (1 + fit.rate * start)) == chose_later
    )


@pytest.mark.parametrize("count", [60, 400])
def test_the_interval_holds_the_true_rate_19_times_in_20(rng, count):
    rates = 10 ** rng.uniform(-3, 0, 2000)
    fits = [fit_rate(*simulated(rng, count, rate)[:4]) for rate in rates]
    assert (
        0.93
        <= np.mean([fit.low <= rate <= fit.high for fit, rate in zip(fits, rates, strict=True)])
        <= 0.97
    )


@pytest.mark.parametrize("rank", range(1, 9))
def test_kirbys_scoring_of_a_consistent_chooser(rank):
    today, later, days = np.transpose(KIRBY)
    indifferent = (later / today - 1) / days
    fit = fit_rate(today, later, days, np.arange(27) >= 3 * rank)
    assert (fit.low, fit.high) == pytest.approx(
        (indifferent[: 3 * rank].max(), indifferent[3 * rank :].min())
    )
    assert fit.rate == pytest.approx(math.sqrt(fit.low * fit.high))
    assert fit.rate == pytest.approx(math.sqrt(KIRBY_RATES[rank - 1] * KIRBY_RATES[rank]), rel=0.03)
    assert (fit.sensitivity, fit.consistency) == (math.inf, 1)


def test_always_choosing_one_way_bounds_the_rate_on_one_side():
    assert dataclasses.astuple(fit_rate([50, 80], 100, 10, True))[:3] == pytest.approx(
        (0.025, 0, 0.025)
    )
    assert dataclasses.astuple(fit_rate([50, 80], 100, 10, False))[:3] == pytest.approx(
        (0.1, 0.1, math.inf)
    )


def test_the_rate_is_per_time_unit(rng):
    sooner, later, days, chose_later, _ = simulated(rng, 100, 0.02)
    in_seconds = DiscountConfig(86_400).fit_rate(sooner, later, days * 86_400, chose_later)
    assert dataclasses.astuple(in_seconds) == pytest.approx(
        dataclasses.astuple(fit_rate(sooner, later, days, chose_later))
    )


@pytest.mark.parametrize(
    "choices",
    [([], [], [], []), (50, 100, 0, True), (100, 50, 10, False), (50, 100, 10, [True, False])],
    ids=str,
)
def test_choices_that_say_nothing(choices):
    with refused("chose_later"):
        fit_rate(*choices)


def test_bad_choices():
    with refused("sooner_amount", 1, match="a gain and a loss"):
        fit_rate([5, -1], 100, 10, True)
    with refused("sooner_amount", 1, match="a gain and a loss"):
        fit_rate([-5, 1], -100, 10, True)
    with refused("later_amount", 1):
        fit_rate(-5, [-10, -math.inf], 10, True)
    with refused("chose_later", 1):
        fit_rate(50, 100, 10, [1, 2])
    with refused("later_delay", 1):
        fit_rate(50, 100, [10, 1], True, sooner_delay=5)
    with refused("later_amount"):
        fit_rate([1, 2], [1, 2, 3], 10, True)


def test_amounts_in_the_wrong_order_are_refused():
    with refused("later_amount", match="sooner_amount first"):
        fit_rate(100, [40, 60, 80, 90], 30, [True, True, True, False])


def test_choices_between_losses():
    fit = fit_rate([-50, -80], -100, 10, [False, True])
    assert dataclasses.astuple(fit) == pytest.approx((0.05, 0.025, 0.1, math.inf, 1))
    with refused("later_amount", match="sooner_amount first"):
        fit_rate(-100, [-40, -60, -80, -90], 30, [True, True, False, False])


@pytest.mark.parametrize("share", [0.5, 1])
def test_losses_mirror_gains(rng, share):
    """To refuse to wait for a gain is to put off the same loss."""
    sooner, later, delay, chose_later, start = simulated(rng, 300, 0.02, front=0.5)
    is_loss = rng.random(300) < share
    sign = np.where(is_loss, -1, 1)
    mirrored = fit_rate(
        sign * sooner, sign * later, delay, chose_later ^ is_loss, sooner_delay=start
    )
    expected = fit_rate(sooner, later, delay, chose_later, sooner_delay=start)
    assert dataclasses.astuple(mirrored) == pytest.approx(dataclasses.astuple(expected))


def test_a_fitted_rate_is_always_one_that_a_tracker_takes(rng):
    unbounded = 0
    for _ in range(400):
        count, sign = rng.integers(1, 30), rng.choice([-1, 1])
        sooner, later = sign * rng.integers(0, 100, count), sign * 100
        delay = 10 ** rng.uniform(-40 if rng.random() < 0.1 else 0, 2, count)
        try:
            fit = fit_rate(sooner, later, delay, (rng.random(count) < 0.1) == (sign > 0))
        except InputError as error:
            assert "says nothing" in str(error)  # noqa: PT017
            continue
        assert DomainRates({"a": fit.rate})["a"] == fit.rate
        unbounded += (fit.rate, fit.high) == (fit.low, math.inf) and fit.sensitivity < math.inf
    assert unbounded > 10
