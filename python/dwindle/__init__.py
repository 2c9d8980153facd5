"""Score and rank things whose worth fades with time."""

from . import _startup
from ._confidence import ConfidenceConfig, HookAction
from ._decay import DecayConfig
from ._discount import DiscountConfig
from ._errors import FormatError, InputError, NaiveTimeWarning
from ._native import VERSION as _VERSION
from ._native import get_num_threads, set_num_threads, simd_level
from ._ranking import Hit, Ranking
from ._sources import RecordSource

__version__: str = _VERSION

__all__ = [
    "ConfidenceConfig",
    "DecayConfig",
    "DiscountConfig",
    "FormatError",
    "Hit",
    "HookAction",
    "InputError",
    "NaiveTimeWarning",
    "Ranking",
    "RecordSource",
    "get_num_threads",
    "set_num_threads",
    "simd_level",
]

_startup.start(globals()[name] for name in __all__)
