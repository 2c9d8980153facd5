"""Score and rank things whose worth fades with time."""

from . import _startup
from ._blends import Tilt, WeightedSum
from ._confidence import ConfidenceConfig, HookAction
from ._decay import DecayConfig
from ._discount import DiscountConfig
from ._drawers import Drawer, Triple, sort_triples
from ._errors import FormatError, InputError, NaiveTimeWarning
from ._index import DrawerIndex
from ._labels import ImpulsivityLabel, ValueLabel
from ._native import VERSION as _VERSION
from ._native import get_num_threads, set_num_threads, simd_level
from ._rank import rank, score
from ._ranking import Hit, Ranking
from ._rates import DomainRates
from ._records import ConfidenceScore, Record
from ._schema import Schema
from ._sources import RecordSource
from ._store import ConfidenceStore
from .rewards import Reward, RewardTracker

__version__: str = _VERSION

__all__ = [
    "ConfidenceConfig",
    "ConfidenceScore",
    "ConfidenceStore",
    "DecayConfig",
    "DiscountConfig",
    "DomainRates",
    "Drawer",
    "DrawerIndex",
    "FormatError",
    "Hit",
    "HookAction",
    "ImpulsivityLabel",
    "InputError",
    "NaiveTimeWarning",
    "Ranking",
    "Record",
    "RecordSource",
    "Reward",
    "RewardTracker",
    "Schema",
    "Tilt",
    "Triple",
    "ValueLabel",
    "WeightedSum",
    "get_num_threads",
    "rank",
    "score",
    "set_num_threads",
    "simd_level",
    "sort_triples",
]

_startup.start(globals()[name] for name in __all__)
