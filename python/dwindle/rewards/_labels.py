"""Words for how steeply a reward is discounted and how much of it is left."""

from bisect import bisect_right
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from .._public import public


@public
class ImpulsivityLabel(StrEnum):
    """A rate in words. Each label after the first starts at 0.05, 0.15, 0.3 and 0.6 in turn."""

    PATIENT = "patient"
    MODERATE = "moderate"
    IMPULSIVE = "impulsive"
    VERY_IMPULSIVE = "very_impulsive"
    EXTREME = "extreme"


@public
class ValueLabel(StrEnum):
    """A value ratio in words. Each label after the first starts at 0.2, 0.4, 0.6 and 0.8."""

    NEGLIGIBLE = "negligible"
    LOW_VALUE = "low_value"
    MODERATE_VALUE = "moderate_value"
    HIGH_VALUE = "high_value"
    FULL_VALUE = "full_value"


RATE_BOUNDS = [0.05, 0.15, 0.3, 0.6]
_RATIO_BOUNDS = [0.2, 0.4, 0.6, 0.8]
_BY_RATE = tuple(ImpulsivityLabel)
_BY_RATIO = tuple(ValueLabel)


def impulsivity_label(rate: float) -> ImpulsivityLabel:
    return _BY_RATE[bisect_right(RATE_BOUNDS, rate)]


def value_label(ratio: float) -> ValueLabel:
    return _BY_RATIO[bisect_right(_RATIO_BOUNDS, ratio)]


def impulsivity_labels(rates: NDArray[np.float64]) -> NDArray[np.object_]:
    return _as_text(_BY_RATE)[np.searchsorted(RATE_BOUNDS, rates, "right")]


def value_labels(ratios: NDArray[np.float64]) -> NDArray[np.object_]:
    return _as_text(_BY_RATIO)[np.searchsorted(_RATIO_BOUNDS, ratios, "right")]


def _as_text(labels: tuple[StrEnum, ...]) -> NDArray[np.object_]:
    """The labels as plain `str`s, which every dataframe takes. Each equals its enum member."""
    return np.array([label.value for label in labels], object)
