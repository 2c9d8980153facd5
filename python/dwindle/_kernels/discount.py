"""Hyperbolic discounting."""

from dataclasses import dataclass

from .. import _native
from .._config import Config
from .._inputs.checks import FLOAT32_TINY, number
from .._public import public, public_reward


@public_reward
@dataclass(frozen=True)
class RateFit:
    """A discount rate estimated from choices.

    `low` and `high` are its 95% profile-likelihood interval. `sensitivity` is how sharply choices
    follow the difference in value, and `consistency` the share of them that the rate predicts.
    """

    rate: float
    low: float
    high: float
    sensitivity: float
    consistency: float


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
    prune_below: float = 0.0

    def __post_init__(self) -> None:
        threshold = number("worth_waiting_threshold", self.worth_waiting_threshold, 0, 1)
        self._settle(
            time_unit=number("time_unit", self.time_unit, FLOAT32_TINY),
            worth_waiting_threshold=threshold,
            prune_below=number("prune_below", self.prune_below),
        )
        self._configure()

    def fit_rate(
        self,
        sooner_amount: object,
        later_amount: object,
        later_delay: object,
        chose_later: object,
        *,
        sooner_delay: object = 0.0,
    ) -> RateFit:
        """The rate, per `time_unit`, that best explains choices of a sooner or a later amount.

        The model is `P(later) = logistic(sensitivity * (later value - sooner value))`. Where some
        rates predict every choice, the interval is their range and the rate its geometric mean.

        >>> fit = DiscountConfig().fit_rate([50, 80], 100, 10, [True, False])
        >>> round(fit.low, 3), round(fit.rate, 3), round(fit.high, 3)
        (0.025, 0.05, 0.1)
        """
        return RateFit(
            **self._fit_rate(sooner_amount, later_amount, later_delay, chose_later, sooner_delay)
        )
