"""Hyperbolic discounting."""

from dataclasses import dataclass

from .. import _native
from .._config import FLOAT32_TINY, Config, number
from .._public import public


@public
@dataclass(frozen=True)
class DiscountConfig(Config, _native.DiscountKernels):
    """How a reward loses value with delay, and the kernels that compute it.

    A rate is per `time_unit` of delay, so delays in seconds with a rate per hour need
    `time_unit=3600`. A reward is worth waiting for if it keeps `worth_waiting_threshold` of its
    amount, and a tracker's upkeep prunes those whose value is under `prune_below`.

    >>> DiscountConfig(time_unit=3600).value_ratio(7200, 0.5)
    0.5
    """

    time_unit: float = 1.0
    worth_waiting_threshold: float = 0.3
    prune_below: float = 0.05

    def __post_init__(self) -> None:
        threshold = number("worth_waiting_threshold", self.worth_waiting_threshold, 0, 1)
        self._settle(
            time_unit=number("time_unit", self.time_unit, FLOAT32_TINY),
            worth_waiting_threshold=threshold,
            prune_below=number("prune_below", self.prune_below),
        )
        self._configure()
