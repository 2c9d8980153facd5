"""Assertions, and one description of each kernel method for the tests that apply to them all."""

import re
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from dwindle import ConfidenceConfig, DecayConfig, DiscountConfig, InputError, Schema

from support import oracle

TESTS = Path(__file__).parent.parent
FORMATS = TESTS / "formats"
OUTSIDE_DATA = TESTS.parent.parent / "shared" / "data"

CURVES = ["exponential", "hyperbolic", "gaussian", "linear", "power"]
SMALLEST_NORMAL = 2.0**-126
THREADED_ROWS = 450_001


def each(name, cases):
    """Parametrise over a dict's values, named by its keys."""
    return pytest.mark.parametrize(name, cases.values(), ids=cases.keys())


@contextmanager
def refused(argument, row=None, match=None):
    """Expect an InputError about `argument` at `row`, whose message names both."""
    with pytest.raises(InputError, match=match) as caught:
        yield caught
    error = caught.value
    assert (error.argument, error.row) == (argument, row), error
    assert argument in str(error)
    assert row is None or str(row) in str(error)


def advised(caught):
    """Each `Schema` that a refusal spells out in full."""
    found = re.findall(r"Schema\([^)]*\)", str(caught.value))
    return [eval(code, {"Schema": Schema}) for code in found if "..." not in code]


def assert_same_bits(actual, expected):
    assert actual.dtype == expected.dtype
    assert actual.shape == expected.shape
    assert actual.tobytes() == expected.tobytes(), (actual, expected)


_DRAWS = {
    "base": lambda rng, n: rng.uniform(-0.1, 1.2, n),
    "age_days": lambda rng, n: rng.uniform(-5, 400, n),
    "accumulated_boost": lambda rng, n: rng.uniform(0, 0.4, n),
    "half_life_days": lambda rng, n: rng.uniform(1, 300, n),
    "threshold": lambda rng, n: rng.uniform(0, 1, n),
    "access_count": lambda rng, n: rng.integers(0, 9, n),
    "amount": lambda rng, n: rng.uniform(0, 1000, n),
    "min_value": lambda rng, n: rng.uniform(0, 500, n),
    "delay": lambda rng, n: rng.uniform(0, 5000, n),
    "rate": lambda rng, n: rng.uniform(0, 0.25, n),
    "source": lambda rng, n: rng.integers(0, 5, n),
    "confirmation_count": lambda rng, n: rng.integers(0, 40, n),
    "contributor_count": lambda rng, n: rng.integers(0, 6, n),
    "has_ref": lambda rng, n: rng.integers(0, 2, n),
}


@dataclass
class Kernel:
    config: object
    method: str
    arguments: str

    def __call__(self, **arguments):
        return getattr(self.config, self.method)(**arguments)

    def draw(self, rng, rows):
        """Valid float32 columns, by argument name."""
        return {name: _DRAWS[name](rng, rows).astype(np.float32) for name in self.arguments.split()}

    def expected(self, **arguments):
        return getattr(oracle, self.method)(self.config, **arguments)

    def assert_accurate(self, actual, **arguments):
        rtol, atol = 0, 1e-5 if getattr(self.config, "curve", "") == "power" else 1e-6
        if self.method == "subjective_value":
            rtol, atol = 1e-6, SMALLEST_NORMAL
        np.testing.assert_allclose(actual, self.expected(**arguments), rtol, atol, equal_nan=False)


_IMPORTANCE = "base age_days accumulated_boost"
_RECORD = "source confirmation_count contributor_count age_days has_ref"

RANKED = {
    "importance": Kernel(DecayConfig(), "effective_importance", _IMPORTANCE),
    **{
        curve: Kernel(
            DecayConfig(curve=curve, exponent=0.7, grace_days=3),
            "effective_importance",
            f"{_IMPORTANCE} half_life_days",
        )
        for curve in CURVES
    },
    "subjective_value": Kernel(DiscountConfig(60), "subjective_value", "amount delay rate"),
    "confidence": Kernel(ConfidenceConfig(), "confidence", _RECORD),
    "bonus_confidence": Kernel(
        ConfidenceConfig(30, 1.2, confirmation_cap=2, contributor_rule="bonus"),
        "confidence",
        _RECORD,
    ),
}
"""The kernels whose config's `top_k` takes the same arguments."""

FORWARD = RANKED | {
    "factor": Kernel(DecayConfig(30), "factor", "age_days"),
    "effective_confidence": Kernel(DecayConfig(), "effective_confidence", "base age_days"),
    "accumulated_boost": Kernel(DecayConfig(), "accumulated_boost", "access_count"),
    "value_ratio": Kernel(DiscountConfig(), "value_ratio", "delay rate"),
}
"""The kernels that the oracle has. The two inverses are judged by their round trips."""

KERNELS = FORWARD | {
    "age_at": Kernel(DecayConfig(), "age_at", "threshold base accumulated_boost half_life_days"),
    "optimal_delay": Kernel(DiscountConfig(), "optimal_delay", "amount min_value rate"),
}

METHODS = {kernel.method: kernel for kernel in KERNELS.values()}
"""One kernel for each method, for rules that no setting affects."""
