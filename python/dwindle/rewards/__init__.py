"""A tracker of delayed rewards, and the results that it gives."""

from .._kernels.discount import RateFit
from ._results import Choice, Comparison, PatienceReport, Reward, Upkeep, WaitingCheck
from ._tracker import RewardTracker

__all__ = [
    "Choice",
    "Comparison",
    "PatienceReport",
    "RateFit",
    "Reward",
    "RewardTracker",
    "Upkeep",
    "WaitingCheck",
]
