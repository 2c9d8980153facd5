"""How relevance and decay combine into one score."""

from dataclasses import dataclass
from typing import TypeAlias

from .._config import Config, instance, number
from .._public import public


@public
@dataclass(frozen=True)
class Tilt(Config):
    """Scale relevance `r` by effective importance `e`: `r * (1 - weight + weight * e)`.

    The default lets decay settle near ties and no more; `Tilt(1)` is the plain product.
    """

    weight: float = 0.05

    def __post_init__(self) -> None:
        self._settle(weight=number("weight", self.weight, 0, 1))


@public
@dataclass(frozen=True)
class WeightedSum(Config):
    """Add up relevance, the curve's factor and base importance. There is no boost and no floor."""

    relevance: float = 0.5
    recency: float = 0.3
    importance: float = 0.2

    def __post_init__(self) -> None:
        self._settle(
            relevance=number("relevance", self.relevance),
            recency=number("recency", self.recency),
            importance=number("importance", self.importance),
        )


Blend: TypeAlias = Tilt | WeightedSum


def weights_of(blend: Blend) -> tuple[float, ...]:
    """A blend as the native module takes it."""
    if isinstance(blend, Tilt):
        return (blend.weight,)
    instance("blend", blend, Tilt, WeightedSum)
    return blend.relevance, blend.recency, blend.importance
