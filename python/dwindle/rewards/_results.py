"""The results of a tracker's methods."""

from dataclasses import dataclass
from typing import Literal

from .._public import public_reward
from ._labels import ImpulsivityLabel, ValueLabel


@public_reward
@dataclass(frozen=True, slots=True)
class Reward:
    """A reward as it was when the tracker was asked. It does not follow later changes."""

    id: str
    label: str
    amount: float
    delay: float
    domain: str
    discount_rate: float
    subjective_value: float
    value_ratio: float
    value_label: ValueLabel
    impulsivity_label: ImpulsivityLabel
    worth_waiting: bool


@public_reward
@dataclass(frozen=True)
class Comparison:
    """Two rewards' subjective values. `preferred` is None if they agree within 1e-9 relative."""

    preferred: Reward | None
    delta: float
    value_a: float
    value_b: float


@public_reward
@dataclass(frozen=True)
class WaitingCheck:
    """Whether a reward's value ratio reaches a threshold. It is truthy if so."""

    worth_waiting: bool
    value_ratio: float
    threshold: float

    def __bool__(self) -> bool:
        return self.worth_waiting


@public_reward
@dataclass(frozen=True)
class Choice:
    """The subjective values of an amount now and one later. A tie goes to "immediate"."""

    immediate_sv: float
    delayed_sv: float
    discount_rate: float
    preferred: Literal["immediate", "delayed"]


@public_reward
@dataclass(frozen=True)
class PatienceReport:
    """Averages over all rewards (0 if there are none), and a count for each label that occurs."""

    total_rewards: int
    avg_discount_rate: float
    avg_subjective_value: float
    distribution: dict[ImpulsivityLabel, int]


@public_reward
@dataclass(frozen=True)
class Upkeep:
    """The rewards that left in one `update`, in order of creation, and how many remain."""

    matured: list[Reward]
    pruned: list[Reward]
    remaining: int
