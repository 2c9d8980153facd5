"""Score and rank things whose worth fades with time."""

from . import _startup
from ._blends import Tilt, WeightedSum
from ._confidence import ConfidenceConfig, HookAction
from ._decay import DecayConfig
from ._discount import DiscountConfig
from ._errors import FormatError, InputError, NaiveTimeWarning
from ._index import DrawerIndex
from ._native import VERSION as _VERSION
from ._native import get_num_threads, set_num_threads, simd_level
from ._rank import rank, score
from ._ranking import Hit, Ranking
from ._schema import Schema
from ._sources import RecordSource

__version__: str = _VERSION

__all__ = [
    "ConfidenceConfig",
    "DecayConfig",
    "DiscountConfig",
    "DrawerIndex",
    "FormatError",
    "Hit",
    "HookAction",
    "InputError",
    "NaiveTimeWarning",
    "Ranking",
    "RecordSource",
    "Schema",
    "Tilt",
    "WeightedSum",
    "get_num_threads",
    "rank",
    "score",
    "set_num_threads",
    "simd_level",
]

_startup.start(globals()[name] for name in __all__)
