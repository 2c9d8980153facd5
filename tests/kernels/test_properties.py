"""Generated configs and values: the only outcomes are a right answer or a documented error."""

import contextlib
import dataclasses
import math
from datetime import UTC, datetime
from decimal import Decimal

import dwindle
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import ConfidenceConfig, DecayConfig, DiscountConfig, InputError
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support import CURVES, FORWARD, METHODS, Kernel, assert_same_bits, each, oracle
from support.tables import EVERY_FIELD, NOW, ago

LARGEST = float(np.finfo(np.float32).max)


def floats(low, high=LARGEST):
    """Any float32 in a range, with every magnitude about as likely as everyday values."""
    low, high = float(np.float32(low)), float(np.float32(high))
    spread = st.integers(-1490, 1280).map(lambda e: min(max(2 ** (e / 10), low), high))
    everyday = st.floats(max(low, min(high, 1) / 1024), min(high, 1024), width=32)
    return st.one_of(st.floats(low, high, width=32), spread.map(oracle.f32).map(float), everyday)


POSITIVE, SHARES = floats(1.5e-45), floats(0, 1)
COUNTS = st.integers(0, 20) | st.integers(0, 2**40)
VALUES = {
    "base": SHARES,
    "age_days": floats(-LARGEST),
    "accumulated_boost": floats(0),
    "half_life_days": POSITIVE | st.just(math.inf),
    "access_count": COUNTS,
    "amount": floats(0),
    "delay": floats(0),
    "rate": floats(0),
    "source": st.integers(0, 4),
    "confirmation_count": COUNTS,
    "contributor_count": COUNTS,
    "has_ref": st.booleans(),
}
CONFIGS = {
    DecayConfig: st.builds(
        DecayConfig,
        VALUES["half_life_days"],
        SHARES,
        floats(0),
        SHARES,
        exponent=floats(0.0500001, 20),
        grace_days=st.just(0) | floats(0),
    ),
    DiscountConfig: st.builds(DiscountConfig, POSITIVE),
    ConfidenceConfig: st.builds(
        ConfidenceConfig,
        VALUES["half_life_days"],
        floats(1),
        confirmation_cap=st.none() | floats(1),
        contributor_rule=st.sampled_from(["share", "bonus"]),
    ),
}


@each("kernel", FORWARD)
@given(st.data())
def test_kernels_are_accurate_over_the_whole_float32_range(kernel, data):
    config = data.draw(CONFIGS[type(kernel.config)])
    if isinstance(config, DecayConfig):
        config = dataclasses.replace(config, curve=kernel.config.curve)
    names = kernel.arguments.split()
    kernel = Kernel(config, kernel.method, kernel.arguments)
    # Each argument lies along its own axis, so that one call tries every combination.
    axes = [data.draw(st.lists(VALUES[name], min_size=2, max_size=3), label=name) for name in names]
    columns = dict(zip(names, np.meshgrid(*axes, sparse=True), strict=True))
    kernel.assert_accurate(kernel(**columns), **columns)
    numbers = {name: axis[0] for name, axis in zip(names, axes, strict=True)}
    kernel.assert_accurate(kernel(**numbers), **numbers)


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("exponent", [0.05, 1, 20])
def test_every_curve_is_accurate_and_never_rises(curve, exponent):
    config = DecayConfig(7, curve=curve, exponent=exponent)
    ages = np.sort(np.float32([*np.geomspace(1e-38, 3e38, 3000), *np.linspace(0, 70, 3000)]))
    found = config.factor(ages)
    Kernel(config, "factor", "age_days").assert_accurate(found, age_days=ages)
    assert found[0] == 1
    assert found[-1] >= 0
    assert np.diff(found).max() <= 0


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("base", [1.5, 100, 1e6])
def test_a_base_above_one_is_as_accurate(curve, base):
    kernel = Kernel(DecayConfig(7, curve=curve), "effective_importance", "base age_days")
    ages = np.float32([*np.linspace(0, 200, 5000), *np.geomspace(200, 1e9, 1000)])
    kernel.assert_accurate(kernel(base=base, age_days=ages), base=base, age_days=ages)


@given(CONFIGS[DecayConfig], st.sampled_from(CURVES), st.data())
def test_top_k_has_the_best_scores_under_any_config(config, curve, data):
    config = dataclasses.replace(config, curve=curve)
    names = ["age_days", "accumulated_boost", "half_life_days"]
    axes = [floats(-LARGEST), *(VALUES[name] for name in names)]
    grid = np.meshgrid(*(data.draw(st.lists(axis, min_size=4, max_size=6)) for axis in axes))
    columns = dict(zip(["base", *names], map(np.ravel, grid), strict=True))
    scores = config.effective_importance(**columns)
    assert ((scores >= np.float32(config.floor)) & (scores <= 1)).all()
    everything = config.top_k(**columns, k=len(scores))
    assert everything.scores.tolist() == sorted(scores.tolist(), reverse=True)
    k = data.draw(st.integers(0, 40))
    assert_same_bits(config.top_k(**columns, k=k).indices, everything.indices[:k])


TIMES = st.datetimes(timezones=st.just(UTC)) | st.floats(-5, 400).map(ago)
ROWS = st.fixed_dictionaries(
    {
        "importance": SHARES,
        "created_at": TIMES,
        "last_accessed_at": st.none() | TIMES,
        "access_count": st.none() | COUNTS,
        "domain": st.sampled_from([None, "news", "law"]),
        "pinned": st.none() | st.booleans(),
        "expires_at": st.none() | TIMES,
        "relevance": st.floats(-1, 1, width=32),
        "wanted": st.booleans(),
    }
)
BLENDS = st.builds(dwindle.Tilt, SHARES) | st.builds(dwindle.WeightedSum, *[floats(0, 1 / 3)] * 3)


@given(st.lists(ROWS, min_size=1, max_size=20), CONFIGS[DecayConfig], BLENDS, st.data())
def test_rank_is_the_head_of_the_scores_that_pass_its_cuts(rows, decay, blend, data):
    decay = dataclasses.replace(
        decay,
        curve=data.draw(st.sampled_from(CURVES)),
        grace_days=0,
        domain_half_lives={"news": data.draw(VALUES["half_life_days"])},
        age_from=data.draw(st.sampled_from(["created_at", "last_accessed_at"])),
    )
    settings = {"now": NOW, "decay": decay, "relevance": "relevance", "blend": blend}
    scores = dwindle.score(rows, **settings)
    expected = oracle.explain(rows, NOW, decay, blend)["score"]
    np.testing.assert_allclose(scores, expected, 0, 1e-5 if decay.curve == "power" else 1e-6)
    k, least = (
        data.draw(st.integers(0, 9)),
        data.draw(st.sampled_from([-9, *np.nan_to_num(scores)])),
    )
    everything = dwindle.rank(rows, len(rows), **settings)
    passed = [hit for hit in everything if hit.score >= least and rows[hit.position]["wanted"]]
    assert everything.scores.tolist() == sorted(scores[~np.isnan(scores)], reverse=True)
    assert list(dwindle.rank(rows, k, where="wanted", min_score=least, **settings)) == passed[:k]


class Planted(Exception):
    """What the caller's own broken code raises. It may pass through the library."""


class BrokenArray:
    def __array__(self, dtype=None, copy=None):
        raise Planted


class LyingArray:
    def __array__(self, dtype=None, copy=None):
        return "no array"


class BrokenEverything:
    def fail(self, *args):
        raise Planted

    __repr__ = __float__ = __index__ = __len__ = __iter__ = __bool__ = fail


def failing_generator():
    yield {"created_at": "2026-01-01"}
    raise Planted


def nested_in_itself():
    items = []
    items.append(items)
    return items


ODDITIES = {
    **{
        ascii(value)[:24]: lambda value=value: value
        for value in [
            *(None, True, -1, 2**63, 2**64, -(10**400), 1e308, 5e-324, math.nan, 1j, ...),
            *("", "\0", "\ud800", "٣", "1e999", "é" * 999, b"1", bytearray(b"1"), Decimal("sNaN")),
            *([], [[]], [[1], 2], [None], ["\ud800"], [2**64], {}, {1: 2}, {1}, range(2), int),
            *(datetime.min, datetime.max.replace(tzinfo=UTC), pd.NaT, pd.NA, np.ma.masked),
            *(np.timedelta64(1, "Y"), np.datetime64(2**62, "Y"), np.void(b"1"), slice(1)),
        ]
    },
    "huge integer": lambda: 10**5000,
    "list of huge integers": lambda: [10**5000] * 2,
    "broken __array__": BrokenArray,
    "lying __array__": LyingArray,
    "broken everything": BrokenEverything,
    "list of broken things": lambda: [BrokenEverything(), BrokenArray()],
    "failing generator": failing_generator,
    "nested in itself": nested_in_itself,
    "32 dimensions": lambda: np.ones((1,) * 32),
    "most dimensions": lambda: np.ones((1,) * (64 if np.__version__ >= "2" else 32)),
    "empty grid": lambda: np.ones((0, 3)),
    "structured": lambda: np.ones(2, "f4,f4"),
    "masked structured": lambda: np.ma.masked_all(2, "f4,f4"),
    "bytes array": lambda: np.array([b"\xff", b"1"]),
    "empty text array": lambda: np.array([], str),
    "0-d object": lambda: np.array(None),
    "0-d text": lambda: np.array("x"),
    "pandas frame": lambda: pd.DataFrame({"a": [1, 2]}),
    "pandas periods": lambda: pd.period_range("2026", periods=2),
    "pandas intervals": lambda: pd.interval_range(0, 2),
    "pandas multi-index": lambda: pd.MultiIndex.from_tuples([(1, 2), (3, 4)]),
    "pandas empty categories": lambda: pd.Categorical([None, None]),
    "polars frame": lambda: pl.DataFrame({"a": [1, 2]}),
    "polars lazy frame": lambda: pl.LazyFrame({"a": [1, 2]}),
    "polars expression": lambda: pl.col("a"),
    "polars lists": lambda: pl.Series([[1], [2]]),
    "polars nulls": lambda: pl.Series([None, None]),
    "arrow structs": lambda: pa.array([{"a": 1}, None]),
    "arrow nulls": lambda: pa.nulls(2),
    "arrow far times": lambda: pa.array([2**62, 0], pa.timestamp("s")),
    "arrow far scalar": lambda: pa.scalar(2**62, pa.timestamp("s")),
    "arrow table": lambda: pa.table({"a": [1, 2]}),
}

HOSTILE = st.one_of(
    st.recursive(
        st.none() | st.integers() | st.floats() | st.text() | st.datetimes() | st.timedeltas(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
        max_leaves=5,
    ),
    arrays.arrays(
        arrays.scalar_dtypes() | arrays.unicode_string_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0, max_side=2),
    ),
)

TABLE = {
    "id": ["a", "b"],
    "importance": [0.5, 1],
    "created_at": ["2026-01-01"] * 2,
    "last_accessed_at": ["2026-01-02"] * 2,
    "access_count": [0, 1],
    "domain": ["news", "law"],
    "pinned": [False, True],
    "expires_at": [None, "2100-01-01"],
}


def rank_columns(**columns):
    return dwindle.rank(columns, decay=EVERY_FIELD, explain=True)


def rank_row(**row):
    return dwindle.rank([row], decay=EVERY_FIELD, explain=True)


def defaults(kind):
    return kind, {field.name: field.default for field in dataclasses.fields(kind)}


def calls():
    """Each public callable, with valid values for all its arguments."""
    rng = np.random.default_rng(0)
    cut = {"k": 1, "where": None}
    yield from ((kernel, kernel.draw(rng, 2) | {"out": None}) for kernel in METHODS.values())
    for name in ("effective_importance", "subjective_value", "confidence"):
        yield METHODS[name].config.top_k, METHODS[name].draw(rng, 2) | cut
    yield DiscountConfig().worth_waiting, {"delay": 1, "rate": 1, "threshold": None}
    yield ConfidenceConfig().gate, {"confidence": 1, "confirmed": True}
    yield DecayConfig.age_days, {"created_at": "2026-01-01", "now": None, "unit": None, "tz": None}
    yield (
        DecayConfig.from_scale,
        {"curve": "power", "scale_days": 1, "factor": 0.1, "offset_days": 0},
    )
    yield from map(defaults, [DecayConfig, DiscountConfig, ConfidenceConfig])
    yield from map(defaults, [dwindle.Schema, dwindle.Tilt, dwindle.WeightedSum])
    settings = {"decay": EVERY_FIELD, "blend": dwindle.Tilt(), "schema": dwindle.Schema()}
    settings |= {"drawers": TABLE, "now": None, "relevance": None, "distance": None}
    yield dwindle.score, settings
    yield dwindle.rank, settings | cut | {"min_score": None, "explain": False}
    yield rank_columns, TABLE
    yield rank_row, {name: column[0] for name, column in TABLE.items()}


CALLS = {
    getattr(call, "method", None) or call.__qualname__: (call, valid) for call, valid in calls()
}


def survives(call, valid, name, value):
    with contextlib.suppress(InputError, Planted):
        result = call(**valid | {name: value})
        if isinstance(result, dwindle.Ranking):
            assert not np.isnan(result.scores).any()
            repr(result)
        elif isinstance(result, float | np.ndarray) and call is not dwindle.score:
            assert np.all(result >= 0)


@each("target", CALLS)
def test_odd_objects_get_an_answer_or_an_input_error(target):
    call, valid = target
    call(**valid)
    faults = []
    for name in valid:
        for label, make in ODDITIES.items():
            try:
                survives(call, valid, name, make())
            except Exception as error:
                faults.append(f"{name}={label}: {error!r:.120}")
    assert not faults, "\n".join(faults)


@each("target", CALLS)
@given(st.data(), HOSTILE)
def test_generated_values_get_an_answer_or_an_input_error(target, data, value):
    call, valid = target
    survives(call, valid, data.draw(st.sampled_from(list(valid))), value)
