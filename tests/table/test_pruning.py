"""A long top-k drops most rows on a rough bound. It must lose no winner and miss no bad value."""

import dwindle
import numpy as np
import pytest
from dwindle import ConfidenceConfig, DecayConfig, DiscountConfig, InputError, Schema

ROWS = 40_000
NOW = np.datetime64("2026-01-01", "us")
CURVES = ["exponential", "hyperbolic", "gaussian", "linear", "power"]

each = pytest.mark.parametrize


def drawers(rng, days=730, unit="us"):
    """Some are dated in the future."""
    micros = (rng.uniform(-0.002, 1, ROWS) * days * 86_400e6).astype("m8[us]")
    return {
        "importance": rng.random(ROWS) * 0.7,
        "created_at": (NOW - micros).astype(f"M8[{unit}]"),
        "access_count": rng.geometric(0.5, ROWS) - 1,
    }


def assert_heads_the_whole_ranking(table, **options):
    """Asked for every row, a ranking never has a threshold to prune by."""
    whole = dwindle.rank(table, ROWS, **options)
    for k in 1, 40:
        best = dwindle.rank(table, k, **options)
        assert best.indices.tolist() == whole.indices[:k].tolist()
        assert best.scores.tobytes() == whole.scores[:k].tobytes()
        assert best.skipped == whole.skipped


@each("unit", ["s", "ms", "us", "ns"])
@each("half_life", [1e-4, 1, 90, np.inf])
@each("curve", CURVES)
def test_no_winner_is_lost(rng, curve, half_life, unit):
    decay = DecayConfig(half_life, curve=curve, exponent=0.3)
    table = drawers(rng, days=min(8 * half_life, 730), unit=unit)
    assert_heads_the_whole_ranking(table, now=NOW, decay=decay)


@each("now", ["0500-01-01", "1700-01-01", "2025-06-01", "2100-01-01", "2261-01-01", "9999-01-01"])
@each("unit", ["s", "ns"])
def test_any_now_and_any_span_of_years(rng, now, unit):
    for days in 730, 100_000:
        decay = DecayConfig(50_000, curve="hyperbolic")
        assert_heads_the_whole_ranking(drawers(rng, days, unit), now=now, decay=decay)


def test_every_optional_column(rng):
    table = drawers(rng)
    rarely = lambda share: rng.random(ROWS) < share  # noqa: E731
    never = np.datetime64("NaT")
    table["importance"][rarely(0.0002)] = np.nan
    table["created_at"][rarely(0.0002)] = never
    table["access_count"][rarely(0.0002)] = 2**40
    table |= {
        "last_accessed_at": np.where(rarely(0.1), drawers(rng)["created_at"], never),
        "expires_at": np.where(rarely(0.5), drawers(rng)["created_at"] + 3 * 10**13, never),
        "pinned": rarely(0.001),
        "domain": np.where(rarely(0.01), "slow", "other"),
    }
    for age_from in "created_at", "last_accessed_at":
        decay = DecayConfig(10, domain_half_lives={"slow": 2000}, age_from=age_from)
        schema = Schema(missing="skip")
        assert_heads_the_whole_ranking(
            table, now=NOW, decay=decay, schema=schema, where=rarely(0.7)
        )


@each(
    ("field", "bad"),
    [
        ("importance", np.array(-0.5)),
        ("importance", np.array(np.nan)),
        ("access_count", np.array(-1)),
        ("access_count", np.array(-(2**32))),
        ("access_count", np.array(0.5)),
        ("created_at", np.array("NaT", "M8[us]")),
        ("created_at", np.array(-(2**62), "M8[us]")),
        ("created_at", np.array(2**62, "M8[us]")),
        ("expires_at", np.array(-(2**62), "M8[us]")),
        ("pinned", np.array(2)),
    ],
)
def test_a_bad_value_is_found_in_a_row_that_cannot_win(rng, field, bad):
    for row in rng.integers(0, ROWS, 8).tolist():
        table = drawers(rng)
        table |= {"pinned": np.zeros(ROWS, int), "expires_at": np.full(ROWS, NOW)}
        table["importance"][row] = 0
        table[field] = table[field].astype(bad.dtype)
        table[field][row] = bad
        with pytest.raises(InputError) as caught:
            dwindle.rank(table, 1, now=NOW)
        assert (caught.value.argument, caught.value.row) == (field, row)


@each("dtype", [np.float32, np.float64, np.int64])
def test_the_kernels_lose_no_winner(rng, dtype):
    def column(top):
        return (rng.random(ROWS) * top).astype(dtype)

    def counts(top):
        return rng.integers(0, top, ROWS).astype(dtype)

    jobs = [
        (DecayConfig().top_k, [column(9), column(730) - 2, column(2)]),
        (DiscountConfig().top_k, [column(100), column(730), column(3)]),
        (ConfidenceConfig().top_k, [counts(5), counts(99), counts(5), column(730), counts(2)]),
    ]
    for top_k, columns in jobs:
        assert (
            top_k(*columns, k=40).indices.tolist() == top_k(*columns, k=ROWS).indices[:40].tolist()
        )
