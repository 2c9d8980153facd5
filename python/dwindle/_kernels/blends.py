"""How relevance and decay combine into one score."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from .._config import Config
from .._inputs.checks import number
from .._public import public


@public
@dataclass(frozen=True)
class Tilt(Config):
    """Scale relevance `r` by effective importance `e`: `r * (1 - weight + weight * e)`.

    The default lets decay settle near ties and no more; `Tilt(1)` is the plain product.
    """

    _kind = "tilt"

    weight: float = 0.05

    def __post_init__(self) -> None:
        self._settle(weight=number("weight", self.weight, 0, 1))


@public
@dataclass(frozen=True)
class WeightedSum(Config):
    """Add up relevance, the curve's factor and base importance. There is no boost and no floor."""

    _kind = "weighted_sum"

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
Metric: TypeAlias = Literal["cosine", "l2", "squared_l2", "negative_inner_product", "inverse"]


def blend_from_dict(saved: Mapping[str, Any]) -> Blend:
    """A blend of either kind. A dict with no "kind" is a `Tilt` if it has a "weight"."""
    is_tilt = saved.get("kind", "tilt" if "weight" in saved else None) == "tilt"
    return (Tilt if is_tilt else WeightedSum).from_dict(saved)
